import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_one_line_error, plane_depth, run_cli
from rosbags.highlevel import AnyReader

from mirror_seg_core import Intrinsics
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.synthesis import FURNITURE
from mirror_seg_core.synthesis.drives import recorded_frames
from mirror_seg_core.synthesis.generate import Settings, generate
from mirror_seg_core.synthesis.lidar import ANGLES
from mirror_seg_core.synthesis.tours import Tour

pytestmark = pytest.mark.skipif(
    not FURNITURE.is_dir(),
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


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    out = tmp_path_factory.mktemp("tours")
    process = synth(out, "--rooms", 1, "--tours", "--frames", 6, "--seed", 1)
    assert process.returncode == 0, process.stderr
    return Tour(out / "00000")


def test_a_thinned_tour_gives_stills_from_the_same_lap(tour, tmp_path):
    settings = Settings(**json.loads((tour.folder.parent / "synth.json").read_text()))
    generate(tmp_path, 1, replace(settings, every=3), FURNITURE)
    stills, whole = (sorted(each.glob("*/depth/*")) for each in (tmp_path, tour.folder.parent))
    assert [each.read_bytes() for each in stills] == [each.read_bytes() for each in whole[::3]]
    assert not (tmp_path / "00000" / "bag").exists()


def test_a_tour_has_a_bag_with_tf_and_scans(tour):
    assert len(list(RecordedCamera(tour.folder / "bag"))) == 6
    with AnyReader([tour.folder / "bag"]) as bag:
        counts = {topic: info.msgcount for topic, info in bag.topics.items()}
    assert (counts["/scan"], counts["/tf"], counts["/tf_static"]) == (6, 6, 1)


def test_the_robot_passes_every_room_without_touching_anything(tour):
    assert sum(visit["manner"] == "through" for visit in tour.truth["visits"]) == 6
    assert tour.second_lap.true_ranges.min() > 0.1


def test_odometry_drifts_and_the_localiser_corrects_it(tour):
    lap = tour.second_lap
    drifted, corrected = lap.true_poses[0] @ lap.odometry, lap.corrections @ lap.odometry
    drift, error = (np.abs(each - lap.true_poses)[:, :2, 3].max(1) for each in (drifted, corrected))
    assert np.median(error) < 0.04 < drift.max()


def test_beams_that_overshoot_have_met_a_pane_of_the_truth(tour):
    lap = tour.second_lap
    overshoot = np.isfinite(lap.ranges) & (lap.ranges > lap.true_ranges + 0.2)
    scans, beams = np.nonzero(overshoot | lap.reflected & (lap.true_ranges < 5))
    points = np.column_stack([np.cos(ANGLES), np.sin(ANGLES), 0 * ANGLES])[beams]
    poses = (lap.true_poses @ tour.lidar_mount)[scans]
    points = np.einsum("nij,nj->ni", poses[:, :3, :3], points * lap.true_ranges[scans, beams, None])
    points = points + poses[:, :3, 3]
    on_pane = np.zeros(len(points), bool)
    for corners in (np.array(pane["corners"]) for pane in tour.truth["panes"]):
        on_pane |= ((points > corners.min(0) - 0.01) & (points < corners.max(0) + 0.01)).all(1)
    assert len(points) > 1000 and on_pane.all()


def test_a_drive_has_fresh_noise_while_the_camera_stands_still(tour):
    *_, last, again = recorded_frames(tour.folder, still_frames=1)
    both = (last.depth > 0) & (again.depth > 0)
    assert (last.depth != again.depth)[both].mean() > 0.05
    assert np.median(last.depth[both] / again.depth[both]) == pytest.approx(1, abs=0.01)
