import json
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_one_line_error, plane_depth, run_cli

from mirror_seg_core import Intrinsics
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.datasets.layouts import find_records

pytestmark = pytest.mark.skipif(
    not Path("/usr/share/sweethome3d/furniture").is_dir(),
    reason="sweethome3d-furniture is not installed",
)


def synth(out, *arguments):
    return run_cli("synth", "--out", out, "--width", 96, "--frames", 3, *arguments)


def test_rendering_is_seeded_and_resumes(tmp_path):
    for out, rooms in (("resumed", 1), ("resumed", 2), ("whole", 2)):
        process = synth(tmp_path / out, "--rooms", rooms)
        assert process.returncode == 0, process.stderr
    resumed, whole = (
        find_records(tmp_path / out, ("background", "mirror", "glass"))
        for out in ("resumed", "whole")
    )
    assert len(whole) == 6
    for first, second in zip(resumed, whole, strict=True):
        assert [f.read_bytes() for f in first.files] == [f.read_bytes() for f in second.files]
    assert_one_line_error(synth(tmp_path / "whole", "--seed", 5), "other data")


def test_a_drive_has_true_planes_poses_and_a_bag(tmp_path):
    assert synth(tmp_path, "--rooms", 1, "--drives").returncode == 0
    folder, heights = tmp_path / "00000", []
    for record in find_records(folder, ("background", "mirror")):
        sample, meta = record.read(), json.loads((folder / f"meta/{record.name}.json").read_text())
        mask, intrinsics = (
            sample.labels > 0,
            Intrinsics.read(folder / f"intrinsics/{record.name}.txt"),
        )
        on_planes = [
            plane_depth(p["normal"], p["offset"], intrinsics, mask.shape) for p in meta["planes"]
        ]
        assert np.median(np.abs(np.array(on_planes) - sample.true_depth).min(0)[mask]) < 0.002
        assert np.median((sample.depth - sample.true_depth)[mask]) > 0.2
        rows, columns = np.indices(mask.shape)
        pose = np.array(meta["pose"])
        heights.append(
            (intrinsics.rays(columns, rows) * sample.true_depth[..., None] @ pose[2, :3]).min()
            + pose[2, 3]
        )
    assert heights[0] == pytest.approx(0, abs=0.01)
    assert len(list(RecordedCamera(folder / "bag"))) == 3
