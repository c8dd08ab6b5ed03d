import os
import subprocess
import sys

from helpers import ROOT, copy_source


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
