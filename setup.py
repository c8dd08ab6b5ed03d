from pathlib import Path

from setuptools import find_packages, setup

NAME = "mirror_seg_ros"
TIMM = "timm>=1.0.22"
# What fits the packages of Ubuntu 22.04 and 24.04 and of JetPack 6; see docs/installation.md.
ROBOT = ["numpy<2", "setuptools<80", "transformers<5"]
TRAIN = ["accelerate>=1.0", "pycocotools>=2.0.8", "tensorboard>=2.14", TIMM]
ONNX = ["onnxscript>=0.3", "torch>=2.7"]
CHECKS = ["hypothesis", "mypy", "onnxruntime", "psutil", "ruff", "scikit-learn", "uv"]
PYTEST = ["pytest", "pytest-xdist>=2.5"]
BROWSER = ["selenium>=4.20"]
SYNTH = ["mitsuba>=3.6,<3.10", "scipy>=1.8", "trimesh>=4.6"]  # 3.10 has another mesh API.


def files(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).iterdir() if path.is_file())


setup(
    name=NAME,
    version="0.4.0",
    description="Stops robots from believing mirrors: RGB-D mirror masks and repaired depth.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["mirror_seg_*"]),
    package_data={
        "": [
            "weights/*.safetensors",
            "recipes/*.yaml",
            "*.css",
            "*.html",
            "*.js",
            "*.jpg",
            "*.mcap",
            "regression/*/*",
            "rehearsal/*/*",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch")),
        (f"share/{NAME}/config", files("config")),
    ],
    # Low lower limits, so that a robot keeps its NumPy and a Jetson its torch.
    install_requires=[
        "huggingface_hub>=0.24",
        "jinja2>=3.0",
        "lz4>=4.0",
        "mcap>=1.2",
        "numpy>=1.21.5",
        "opencv-python-headless>=4.11",
        "openexr>=3.4",
        "openvino>=2025.0; platform_machine == 'x86_64'",
        "packaging>=24.2",
        "pillow>=9.1",
        "pydantic>=2.5",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "safetensors>=0.4",
        # It needs torchvision, for which pip would replace a Jetson's torch.
        f"{TIMM}; 'tegra' not in platform_release",
        "torch>=2.2",
        "tqdm>=4.60",
        "transformers>=4.45",
        "transforms3d>=0.4.2",
        "typer>=0.16",
        "zstandard>=0.20",
    ],
    extras_require={
        "robot": ROBOT,
        "papers": [TIMM],
        "train": TRAIN,
        "synth": SYNTH,
        "onnx": ONNX,
        "test": [*TRAIN, *SYNTH, *ONNX, *CHECKS, *PYTEST, *BROWSER],
    },
    entry_points={
        "console_scripts": [
            "mirror-seg = mirror_seg_core.cli.__main__:main",
            "mirror_seg_node = mirror_seg_ros.node:main",
            "mirror_seg_player = mirror_seg_ros.player:main",
        ]
    },
)
