import ast
import os
import subprocess
import sys

from helpers import ROOT, copy_source

LAYERS = {
    "mirror_seg_core/geometry": ("torch", "mirror_seg_core.models", "mirror_seg_core.pipeline"),
    "mirror_seg_core/models": ("mirror_seg_core.detection.engines", "mirror_seg_core.training"),
    "mirror_seg_core": ("rclpy", "sensor_msgs", "cv_bridge", "mirror_seg_ros"),
    "mirror_seg_ros": ("cv_bridge", "mirror_seg_core.training", "mirror_seg_core.synthesis"),
}


def test_imports_point_one_way():
    for folder, forbidden in LAYERS.items():
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, (ast.Import, ast.ImportFrom)):
                    name = getattr(node, "module", None) or node.names[0].name
                    assert not name.startswith(forbidden), f"{path} imports {name}"


def test_an_installed_wheel_runs_outside_the_checkout(tmp_path, small_set, segmenter):
    source, site = copy_source(tmp_path / "source"), tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source],
        check=True,
    )
    for path in ROOT.glob("mirror_seg_*/**/*.*"):
        if path.suffix != ".pyc" and "egg-info" not in str(path):
            assert (site / path.relative_to(ROOT)).exists()
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}, "check": True}
    subprocess.run([site / "bin/mirror-seg", "segment", small_set, "--out", "a"], **options)
    subprocess.run(
        [site / "bin/mirror-seg", "replay", site / "mirror_seg_ros/clip.mcap", "--out", "b"],
        **options,
    )
    assert len(list(tmp_path.glob("a/mask/*"))) == 6 and (tmp_path / "b/report.html").exists()
