import json
import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
import wire
from helpers import NYU_INTRINSICS, assert_one_line_error, run_cli
from rosbags import rosbag1, rosbag2
from rosbags.convert import convert
from rosbags.highlevel import AnyReader

from mirror_seg_core import MirrorSegError, Tracker
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.clips import INPUT_TYPES, ClipFrame
from mirror_seg_core.bags.topics import Topics
from mirror_seg_core.bags.writing import TYPES, build_message
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.outputs import OUTPUTS

PERIOD = 33_000_000
RNG = np.random.default_rng(0)
NOISE = [
    ClipFrame(
        RNG.integers(0, 255, (240, 320, 3), np.uint8),
        RNG.integers(0, 9000, (240, 320), np.uint16),
        NYU_INTRINSICS,
    )
    for _ in range(12)
]


def rows_of(frames, start=0, prefix=""):
    """(topic, type, time, fields) of a camera that sends its CameraInfo only once."""
    return [
        (f"{prefix}/{topic}", INPUT_TYPES[topic], 10**9 + k * PERIOD, fields)
        for k, frame in enumerate(frames, start)
        for topic, fields in frame.messages(10**9 + k * PERIOD).items()
        if k == 0 or "info" not in topic
    ]


def record(path, rows, storage="MCAP", compression=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        kinds = {topic: kind for topic, kind, _, _ in rows}
        connections = {
            t: writer.add_connection(t, kind, typestore=TYPES) for t, kind in kinds.items()
        }
        for topic, kind, time, fields in rows:
            writer.write(
                connections[topic], time, TYPES.serialize_cdr(build_message(kind, fields), kind)
            )
    return path


def data_file(folder):
    return next(path for path in folder.iterdir() if path.name != "metadata.yaml")


def bag_file(folder, form):
    storage, _, compression = form.partition(" ")
    if storage != "ROS1":
        return data_file(record(folder / "bag", rows_of(NOISE), storage, compression))
    source = record(folder / "source", rows_of(NOISE))
    convert(
        [source],
        folder / "camera.bag",
        "sqlite3",
        None,
        compression or None,
        "file",
        None,
        None,
        [],
        [],
        [],
        [],
    )
    with rosbag1.Reader(folder / "camera.bag") as reader:
        assert reader.message_count == 25
    return folder / "camera.bag"


def assert_frames(camera, least):
    pairs = list(camera)
    assert len(pairs) >= least
    for pair, frame in zip(pairs, NOISE, strict=False):
        assert np.array_equal(decode_rgb(pair.colour), frame.rgb) and pair.info.width == 320
        assert np.array_equal(decode_distances(pair.depth), frame.depth)


FORMS = [
    "MCAP",
    "MCAP STORAGE",
    "MCAP MESSAGE",
    "SQLITE3",
    "SQLITE3 FILE",
    "SQLITE3 MESSAGE",
    "ROS1",
    "ROS1 lz4",
    "ROS1 bz2",
]


@pytest.mark.parametrize("form", FORMS)
def test_every_container_whole_and_cut_off(tmp_path, form):
    file = bag_file(tmp_path, form)
    for path in (file, file.parent):
        camera = RecordedCamera(path)
        assert_frames(camera, 12)
        assert camera.expected == 12 and not camera.recording.damaged

    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    camera = RecordedCamera(file.parent)
    assert_frames(camera, 5)
    assert camera.recording.damaged == {file.name}


def test_messages_left_in_sqlites_log_are_read(tmp_path):
    file = data_file(record(tmp_path / "bag", rows_of(NOISE[:1]), "SQLITE3"))
    with closing(sqlite3.connect(file)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        columns = "topic_id, timestamp, data"
        recorder.execute(f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages")
        recorder.commit()
        killed = shutil.copytree(file.parent, tmp_path / "killed")
    assert len(list(RecordedCamera(killed))) == 2


def test_the_parts_of_a_split_bag_play_in_order(tmp_path):
    (tmp_path / "split").mkdir()
    for k, frame in enumerate(NOISE):
        data_file(record(tmp_path / f"p{k}", rows_of([frame], k))).rename(
            tmp_path / f"split/run_{k}.mcap"
        )
    assert_frames(RecordedCamera(tmp_path / "split"), 12)


def test_two_cameras_are_listed_and_one_can_be_chosen(tmp_path):
    bag = record(
        tmp_path / "bag", rows_of(NOISE[:1], prefix="/front") + rows_of(NOISE[:1], prefix="/rear")
    )
    with pytest.raises(
        MirrorSegError, match=r"/front/depth/image.*/rear/depth/image.*--depth-topic"
    ):
        RecordedCamera(bag)
    topics = RecordedCamera(bag, Topics(depth="rear/depth/image")).topics
    assert topics == Topics(
        "/rear/color/image", "/rear/depth/image", *["/rear/depth/camera_info"] * 2
    )


def test_registered_depth_is_picked_from_a_realsense_bag(tmp_path):
    info, colour, depth = rows_of(NOISE[:1])
    own_frame = {**depth[3], "header": wire.header(frame_id="depth_optical")}
    rows = [
        ("/camera/color/image_raw", *colour[1:]),
        (
            "/camera/color/image_raw/compressed",
            wire.COMPRESSED,
            0,
            {**wire.LOSSY_COLOUR["jpeg"](NOISE[0].rgb)[1], "header": colour[3]["header"]},
        ),
        ("/camera/color/camera_info", *info[1:]),
        ("/camera/depth/image_rect_raw", *depth[1:3], own_frame),
        ("/camera/aligned_depth_to_color/image_raw", *depth[1:]),
        ("/camera/aligned_depth_to_color/camera_info", *info[1:]),
        ("/mirror_seg/depth_repaired", *depth[1:]),
    ]
    assert RecordedCamera(record(tmp_path / "bag", rows)).topics == Topics(
        rows[0][0], rows[4][0], rows[5][0], rows[2][0]
    )


@pytest.fixture(scope="module")
def real_bag(mirror_frames, tmp_path_factory):
    """Four frames, of which the third has a short buffer, with true masks on a topic."""
    rows = rows_of(
        [ClipFrame(frame.rgb, frame.depth, NYU_INTRINSICS) for frame in mirror_frames[:1] * 4]
    )
    rows[6][3]["data"] = rows[6][3]["data"][:100]
    truth = wire.raw(mirror_frames[0].truth * np.uint8(255), "mono8")[1]
    rows += [
        ("/truth", wire.IMAGE, t, {"header": wire.header(t), **truth}) for _, _, t, _ in rows[1::2]
    ]
    return record(tmp_path_factory.mktemp("real") / "<b>bag", rows)


def test_replay_writes_what_the_pipeline_gives(real_bag, mirror_frames, segmenter, tmp_path):
    process = run_cli(
        "replay",
        real_bag,
        "--out",
        tmp_path,
        "--video",
        "--export-every",
        1,
        "--truth",
        "/truth",
        "--device",
        "cpu",
    )
    assert process.returncode == 0 and "100 bytes" in process.stderr, process.stderr
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["frames"], summary["failed"], summary["frames_with_mirror"]) == (3, 1, 3)
    assert summary["scores"]["frames"] == 3 and summary["scores"]["pooled"]["iou"] > 50

    with AnyReader([tmp_path / "bag"]) as reader:
        assert {name: t.msgcount for name, t in reader.topics.items()} == {
            f"/mirror_seg/{n}": 3 for n in OUTPUTS
        }
        messages = [
            reader.deserialize(raw, c.msgtype)
            for c, _, raw in reader.messages()
            if "repaired" in c.topic
        ]
    assert [stamp_ns(m) - 10**9 for m in messages] == [0, PERIOD, 3 * PERIOD]
    frame, tracker = mirror_frames[0], Tracker()
    for message in messages:
        expected = segmenter(
            frame.rgb, frame.depth, NYU_INTRINSICS, tracker.at(stamp_ns(message) / 1e9)
        )
        assert np.array_equal(decode_distances(message), expected.repaired_depth)

    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;bag" in page and "<b>" not in page and "Sightings: " in page
    assert cv2.VideoCapture(str(tmp_path / "overlay.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert len(find_records(tmp_path / "frames", ("background", "mirror"))) == 3

    assert_one_line_error(run_cli("replay", real_bag, "--out", tmp_path), "--overwrite")
    run_cli(
        "replay",
        real_bag,
        "--out",
        tmp_path,
        "--overwrite",
        "--truth",
        tmp_path / "frames",
        "--device",
        "cpu",
        check=True,
    )
    assert json.loads((tmp_path / "summary.json").read_text())["scores"]["pooled"]["iou"] == 100
    assert (tmp_path / "frames").is_dir()


def test_a_bag_that_gives_nothing_says_why_and_loses_nothing(tmp_path, data):
    rows = rows_of(NOISE[:3])
    for topic, _, time, fields in rows:
        fields["header"] = wire.header(time + (300_000_000 if "depth" in topic else 0))
    (tmp_path / "out").mkdir()
    (tmp_path / "out/notes.txt").write_text("earlier")
    late = record(tmp_path / "late", rows)
    assert_one_line_error(
        run_cli("replay", late, "--out", tmp_path / "out", "--overwrite"), "+300 ms"
    )
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["earlier"]

    (tmp_path / "out/bag").mkdir()
    (tmp_path / "out/bag/mine.mcap").write_text("a recording")
    assert_one_line_error(run_cli("replay", late, "--out", tmp_path / "out", "--overwrite"), "mine")
    inside = shutil.copytree(late, tmp_path / "out/bag/late")
    assert_one_line_error(
        run_cli("replay", inside, "--out", tmp_path / "out", "--overwrite"), "input"
    )
    assert_one_line_error(
        run_cli("replay", data / "spot_bags/compressedDepth.bag", "--out", tmp_path / "o"),
        "no colour",
    )
