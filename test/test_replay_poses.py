"""`replay` with TF, a lidar, a surfaces file and a detection rate."""

import json
import signal
import subprocess
import time

import numpy as np
import pytest
import wire
import yaml
from bagfiles import PERIOD_NS, START_NS, row, write_mcap
from cameras import Camera, keyed_segmenter
from helpers import CLI, assert_one_line_error, run_cli
from rosbags.highlevel import AnyReader
from scene import ANGLES, Scene, camera_at, placed

from mirror_seg_core import Tracker
from mirror_seg_core.bags import replay
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.scans import SCAN_TYPE
from mirror_seg_core.messages.stream import Stream
from mirror_seg_core.messages.transforms import TF_TYPE, transform_fields

CAMERA, FRAMES = Camera(), 24
AHEAD = int(np.abs(ANGLES).argmin())
DRAWN = "frame: odom\nsurfaces:\n  - {kind: glass, wall: [[-1, -2], [-1, 2]]}  # the lobby\n"


def base_at(index):
    return placed(-3 + 0.05 * index, -0.6 + 0.05 * index, height=0)


@pytest.fixture(scope="module")
def sensors():
    rows, angles = [], {"angle_min": ANGLES[0], "angle_increment": ANGLES[1] - ANGLES[0]}
    for index in range(FRAMES):
        pose, scan = base_at(index) @ camera_at(0), Scene().scan(base_at(index) @ placed(0))
        beams = {**angles, "range_min": 0.1, "range_max": 12.0, "ranges": scan.ranges}
        rows += [
            row("/depth/camera_info", CAMERA.info(), index=index),
            row("/color/image", wire.raw(CAMERA.picture(pose), "rgb8"), index=index),
            row("/depth/image", wire.raw(CAMERA.depth(pose), "16UC1"), index=index),
            row("/front/lidar", (SCAN_TYPE, beams), "laser", index),
        ]
    return rows


def tf_rows(delay_s=0.0):
    """Odometry between the sensors' stamps, a map that lies 10 m aside, and late static TF."""

    def tf(topic, index, *links):
        stamp = round(START_NS + index * PERIOD_NS)
        transforms = [transform_fields(*link, stamp) for link in links]
        return topic, TF_TYPE, stamp + round(1e9 * delay_s), {"transforms": transforms}

    mounts = ("base_link", "camera", camera_at(0)), ("base_link", "laser", placed(0))
    localised = "map", "odom", placed(10, height=0)
    return [tf("/tf_static", FRAMES, *mounts)] + [
        tf("/tf", index, ("odom", "base_link", base_at(index)), localised)
        for index in np.arange(-0.5, FRAMES)
    ]


def run(folder, rows, world_frame=None, map_file=None, **options):
    folder.mkdir(exist_ok=True)
    bag, options = (
        write_mcap(folder / "in.mcap", rows),
        replay.Options(map_file=map_file, **options),
    )
    stream = Stream(keyed_segmenter(), Tracker(), poses=Poses(world_frame))
    if map_file:
        stream.tracker.load(map_file)
    results = replay.claim_destination(folder / "out", bag, options, overwrite=False)
    return replay.replay(RecordedCamera(bag), stream, results, options)


def written(folder, name):
    with AnyReader([folder / "out/bag"]) as reader:
        wanted = [c for c in reader.connections if c.topic == f"/mirror_seg/{name}"]
        return [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages(wanted)]


@pytest.mark.parametrize(("delay_s", "world", "wall_x"), [(0, None, 10), (0.9, "odom", 0)])
def test_tf_places_the_mirror_and_ends_the_beams_on_it(tmp_path, sensors, delay_s, world, wall_x):
    summary = run(tmp_path, sensors + tf_rows(delay_s), world)
    assert summary["frames_with_pose"] == summary["scans"] == FRAMES and not summary["problems"]
    assert summary["world_frame"] == (world or "map")
    saved = Tracker()
    saved.load(tmp_path / "out/surfaces.yaml")
    corners = yaml.safe_load((tmp_path / "out/surfaces.yaml").read_text())["surfaces"][0]["corners"]
    assert saved.file_frame == (world or "map") and np.allclose(
        np.array(corners)[:, 0], wall_x, 0, 0.02
    )
    repaired, filtered = (written(tmp_path, name) for name in ("scan_repaired", "scan_filtered"))
    assert written(tmp_path, "surfaces")[-1].markers[-1].header.frame_id == (world or "map")
    assert len(repaired) == len(filtered) == FRAMES and np.isnan(filtered[-1].ranges[AHEAD])
    assert repaired[-1].ranges[AHEAD] == pytest.approx(-base_at(FRAMES - 1)[0, 3], abs=0.02)


def test_without_tf_scans_pass_through_and_no_map_is_written(tmp_path, sensors):
    summary = run(tmp_path, sensors[:12])
    assert summary["world_frame"] is None and summary["frames_with_mirror"] == 3
    assert not (tmp_path / "out/surfaces.yaml").exists()
    sent = [fields["ranges"] for _, kind, _, fields in sensors[:12] if kind == SCAN_TYPE]
    for name in ("scan_repaired", "scan_filtered"):
        assert np.array_equal([scan.ranges for scan in written(tmp_path, name)], sent)


def test_a_drawn_wall_applies_from_the_first_scan_and_is_kept(tmp_path, sensors):
    (tmp_path / "map.yaml").write_text(DRAWN)
    run(tmp_path, sensors[:12] + tf_rows(), map_file=tmp_path / "map.yaml")
    assert written(tmp_path, "scan_repaired")[0].ranges[AHEAD] == pytest.approx(2, abs=0.01)
    assert "# the lobby" in (tmp_path / "out/surfaces.yaml").read_text()
    assert (tmp_path / "map.yaml").read_text() == DRAWN


def test_a_detect_rate_answers_every_frame_and_repeats_exactly(tmp_path, sensors):
    summaries = [run(tmp_path / name, sensors + tf_rows(), detect_rate_hz=2.5) for name in "ab"]
    assert summaries[0]["detections"] == 6 and summaries[0]["frames_with_mirror"] == FRAMES
    first, second = (next((tmp_path / name / "out/bag").glob("*.mcap")) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_the_command_takes_a_map_and_says_once_that_tf_is_missing(tmp_path, sensors):
    (tmp_path / "map.yaml").write_text(DRAWN)
    bag = write_mcap(tmp_path / "in.mcap", sensors[:8] + tf_rows())
    options = "--map", tmp_path / "map.yaml", "--world-frame", "odom", "--detect-rate", 5
    run_cli("replay", bag, "--out", tmp_path / "out", *options, check=True)
    assert json.loads((tmp_path / "out/summary.json").read_text())["world_frame"] == "odom"
    assert written(tmp_path, "scan_repaired")[0].ranges[AHEAD] == pytest.approx(2, abs=0.01)
    bag = write_mcap(tmp_path / "plain.mcap", sensors[:3])
    process = run_cli("replay", bag, "--out", tmp_path / "plain", check=True)
    assert (process.stdout + process.stderr).count("own odometry") == 1
    (tmp_path / "map.yaml").write_text(DRAWN.replace("glass", "glas"))
    assert_one_line_error(run_cli("replay", bag, "--out", tmp_path / "bad", *options), "glas")


def test_a_stopped_replay_leaves_nothing(tmp_path):
    process = subprocess.Popen([*CLI, "replay", DEMO_CLIP, "--out", tmp_path / "out"])
    while process.poll() is None and not list(tmp_path.glob("out/*/files/bag")):
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 128 + signal.SIGTERM and not list(tmp_path.iterdir())
