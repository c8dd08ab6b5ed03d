"""What the install command gives on each robot platform, and what is said of bad combinations."""

import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest
import setuptools
from helpers import ROOT
from packaging.requirements import Requirement

from mirror_seg_core import MirrorSegError, compatibility
from mirror_seg_core.models import build_model, registry

# The system's packages, Python, the processor and the kernel.
PLATFORMS = {
    "humble": ("humble.txt", "3.10", "x86_64", "5.15.0-generic"),
    "jazzy": ("jazzy.txt", "3.12", "x86_64", "6.8.0-generic"),
    "jetson": ("humble.txt", "3.10", "aarch64", "5.15.148-tegra"),
}
JETSON_TORCH = "2.5.1"


def pins(text):
    return dict(line.split("==") for line in text.splitlines() if "==" in line)


def pretend_installed(monkeypatch, versions):
    def version(name):
        if name not in versions:
            raise metadata.PackageNotFoundError(name)
        return versions[name]

    monkeypatch.setattr(metadata, "version", version)
    monkeypatch.setattr(metadata, "requires", lambda _: [f"torch=={versions.get('built_for')}"])


@pytest.fixture(scope="module")
def installs(tmp_path_factory):
    """The versions before and after, on each platform. Only the index's metadata is fetched."""
    declared = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        patch.setattr(setuptools, "setup", declared.update)
        runpy.run_path("setup.py")
    wanted = [*declared["install_requires"], *declared["extras_require"]["robot"]]
    folder = tmp_path_factory.mktemp("platforms")

    def resolve(name):
        file, python, machine, kernel = PLATFORMS[name]
        system = (ROOT / "test/platforms" / file).read_text()
        system += f"torch=={JETSON_TORCH}\n" * (name == "jetson")
        # Like pip with what is installed, uv keeps the versions in its output file where it can.
        (output := folder / f"{name}.txt").write_text(system)
        here = {"platform_machine": machine, "platform_release": kernel}
        needed = [
            f"{each.name}{each.specifier}"
            for each in map(Requirement, wanted)
            if not each.marker or each.marker.evaluate(here)
        ]
        command = [sys.executable, "-m", "uv", "pip", "compile", "-", "-o", output, "--no-header"]
        command += ["--python", sys.executable, "--python-version", python, "--no-build"]
        command += ["--python-platform", f"{machine}-manylinux_2_35", "--no-annotate"]
        process = subprocess.run(command, input="\n".join(needed), capture_output=True, text=True)
        if "error sending request" in process.stderr:
            pytest.skip("the package index cannot be reached")
        assert process.returncode == 0, process.stderr
        return pins(system), pins(system) | pins(output.read_text())

    with ThreadPoolExecutor() as pool:
        return dict(zip(PLATFORMS, pool.map(resolve, PLATFORMS), strict=True))


@pytest.mark.parametrize("name", PLATFORMS)
def test_the_robot_install_fits_the_systems_packages(installs, name, monkeypatch):
    before, after = installs[name]
    assert after["numpy"] == before["numpy"]
    assert int(after["setuptools"].split(".")[0]) < 80  # As colcon requires.
    if name == "jetson":
        assert after["torch"] == JETSON_TORCH and "torchvision" not in after
    pretend_installed(monkeypatch, {key: after[key] for key in after if key != "torchvision"})
    assert compatibility.known_conflict() is None


@pytest.mark.parametrize(
    ("versions", "fix"),
    [
        ({"transformers": "4.57.6", "pillow": "9.0.1"}, "pip install 'pillow>=9.1'"),
        ({"numpy": "2.2.6", "scipy": "1.11.4"}, "pip install 'numpy<2'"),
        ({"setuptools": "79.0.1", "packaging": "21.3"}, "pip install 'packaging>=24.2'"),
        (
            {"transformers": "5.1.0", "torch": "2.5.0a0+872d972e41.nv24.08", "numpy": "2.2.6"},
            "pip install 'transformers<5' 'numpy<2'",
        ),
        ({"torch": "2.5.0", "torchvision": "0.29.1", "built_for": "2.14.1"}, "a matching one"),
        ({"torch": "2.5.0a0+nv24.08", "torchvision": "0.20.0", "built_for": "2.5.0"}, None),
    ],
)
def test_a_failure_beside_a_known_conflict_names_the_fix(versions, fix, monkeypatch):
    def fail(_):
        raise ImportError("cannot import\nname 'Inf'")

    pretend_installed(monkeypatch, versions)
    monkeypatch.setattr(registry, "import_module", fail)
    with pytest.raises(MirrorSegError if fix else ImportError, match=fix) as caught:
        build_model("realtime")
    assert not fix or "cannot import name 'Inf'" in str(caught.value)
