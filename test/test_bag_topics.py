"""Which topics `replay` takes, in which containers, and what it says of those it cannot use."""

from contextlib import suppress

import numpy as np
import pytest
import wire
from bagfiles import START_NS, row, write_mcap, write_ros1
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mirror_seg_core import MirrorSegError
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.topics import Topics, scan_topics
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.receiver import RGBD_TYPE

RGB, MM = np.full((12, 16, 3), (9, 99, 199), np.uint8), np.full((12, 16), 1500, np.uint16)
COLOUR, DEPTH, INFO = wire.raw(RGB, "rgb8"), wire.raw(MM, "16UC1"), wire.camera_info(16, 12, 14)
JPEG, H264 = wire.LOSSY_COLOUR["jpeg"](RGB), wire.compressed(b"\0\0\0\1g", "h264")
JPEG_DEPTH = wire.compressed(JPEG[1]["data"], "16UC1; jpeg compressed mono8")
PACKED_DEPTH, MONO16 = wire.DEPTH["compressedDepth"](MM), wire.raw(MM, "mono16")

# The topics of each bag; the two that are to be chosen come first.
BAGS = {
    "every transport": {
        "/c/color/image_raw/zstd": wire.zstd(COLOUR),
        "/c/depth/image_raw/compressedDepth": PACKED_DEPTH,
        "/c/color/image_raw/compressed": JPEG,
        "/c/color/image_raw/compressedDepth": wire.compressed(b"", "rgb8; compressedDepth"),
        "/c/depth/image_raw/compressed": JPEG_DEPTH,
    },
    "video beside JPEG, colourised beside true depth": {
        "/c/color/image/compressed": JPEG,
        "/c/depth/image/compressed": wire.DEPTH["png"](MM),
        "/c/color/image/h264": H264,
        "/c/depth/image": COLOUR,
    },
    "Azure Kinect": {
        "/rgb/image_raw": COLOUR,
        "/depth_to_rgb/image_raw": DEPTH,
        "/ir/image_raw": MONO16,
        "/depth/image_raw": (DEPTH, "depth_link"),
        "/rgb_to_depth/image_raw": (wire.raw(RGB[:, :12], "rgb8"), "other_link"),
    },
    "Kinect v2": {
        "/kinect2/qhd/image_color_rect": wire.raw(RGB.repeat(2, 0).repeat(2, 1), "bgr8"),
        "/kinect2/qhd/image_depth_rect": wire.raw(MM.repeat(2, 0).repeat(2, 1), "16UC1"),
        "/kinect2/qhd/image_color": COLOUR,
        "/kinect2/qhd/image_mono_rect": wire.raw(RGB[..., 0], "mono8"),
        "/kinect2/sd/image_color_rect": COLOUR,
        "/kinect2/sd/image_depth": DEPTH,
        "/kinect2/sd/image_ir": DEPTH,
    },
    "ZED": {
        "/zed/zed_node/rgb/image_rect_color": COLOUR,
        "/zed/zed_node/depth/depth_registered": wire.DEPTH["32FC1"](MM),
        "/zed/zed_node/left/image_rect_color": COLOUR,
        "/zed/zed_node/right/image_rect_color": (COLOUR, "right"),
        "/zed/zed_node/confidence/confidence_map": wire.DEPTH["32FC1"](MM),
    },
    "TurtleBot 4 with the full picture": {
        "/oakd/rgb/image_raw/compressed": JPEG,
        "/oakd/stereo/image_raw": DEPTH,
        "/oakd/rgb/preview/image_raw": wire.raw(RGB[:, :12], "bgr8"),
        "/oakd/left/image_raw": MONO16,
    },
    "Gazebo, and an infrared namespace": {
        "/ir_bot/depth_camera/color/image": COLOUR,
        "/ir_bot/depth_camera/depth_image": DEPTH,
        "/ir_bot/depth_camera/irImage": DEPTH,
    },
}


def bag_of(tmp_path, topics, **options):
    rows = [
        row(name, *(sent if isinstance(sent[0], tuple) else [sent]))
        for name, sent in topics.items()
    ]
    return write_mcap(tmp_path / "bag.mcap", rows, **options)


@pytest.mark.parametrize("name", BAGS)
def test_the_best_usable_form_is_taken_without_asking(tmp_path, name):
    topics = RecordedCamera(bag_of(tmp_path, BAGS[name])).topics
    assert [topics.colour, topics.depth] == list(BAGS[name])[:2]


@pytest.mark.parametrize(
    ("topics", "words"),
    [
        ({"/color/image": COLOUR, "/ir/image": DEPTH, "/left/image": MONO16}, "no depth image"),
        ({"/color/image": COLOUR, "/depth/image/compressed": JPEG_DEPTH}, "holds no distances"),
        ({"/color/image/compressed": H264, "/depth/image": DEPTH}, "H.264 .* raw topic"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, topics, words):
    with pytest.raises(MirrorSegError, match=words):
        RecordedCamera(bag_of(tmp_path, topics))


def test_a_message_type_that_is_not_supported_is_not_called_absent(tmp_path):
    packet = (
        "/color/image/ffmpeg",
        "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
        START_NS,
        b"1234",
    )
    with pytest.raises(MirrorSegError, match=r"FFMPEGPacket .* not supported"):
        RecordedCamera(write_mcap(tmp_path / "a.mcap", [packet, row("/depth/image", DEPTH)]))
    foreign = "/depth", "foxglove.RawImage", START_NS, b"1234"
    with pytest.raises(MirrorSegError, match=r"protobuf.* not supported"):
        RecordedCamera(write_mcap(tmp_path / "b.mcap", [foreign], "protobuf"))


def test_a_second_camera_in_the_same_frame_is_no_by_product(tmp_path):
    one = {"/camera/color/image": COLOUR, "/camera/depth/image": DEPTH}
    filtered = {"/camera/depth/image_filtered": DEPTH}
    assert RecordedCamera(bag_of(tmp_path, one | filtered)).topics.depth == "/camera/depth/image"
    with pytest.raises(MirrorSegError, match="Several topics"):
        RecordedCamera(bag_of(tmp_path, one | {f"/rear{name}": sent for name, sent in one.items()}))


def test_a_throttled_form_loses_and_unstamped_frames_all_pair(tmp_path):
    rows = [row("/color/image", COLOUR)]
    for index in range(3):
        topic, kind, time_ns, fields = row("/color/image/compressed", JPEG, index=index)
        rows.append((topic, kind, time_ns + 30_000_000, fields | {"header": wire.header(0)}))
        rows.append(row("/depth/image", DEPTH, index=index))
    assert len(list(RecordedCamera(write_mcap(tmp_path / "a.mcap", rows)))) == 3


PLAIN = {"/color/image": COLOUR, "/depth/image": DEPTH, "/depth/camera_info": INFO}
STREAMS = "/device_0/sensor_1/Color_0", "/device_0/sensor_0/Depth_0"


def composite_bag(folder):
    parts = {"rgb_camera_info": INFO, "depth_camera_info": INFO, "rgb": COLOUR, "depth": DEPTH}
    fields = {"header": ("std_msgs/msg/Header", wire.header(START_NS)), **parts}
    return write_mcap(folder / "rgbd.mcap", [("/camera/rgbd", RGBD_TYPE, START_NS, fields)])


def viewer_bag(folder):
    rows = [row(f"{stream}/info/camera_info", INFO, "") for stream in STREAMS]
    for stream, (kind, fields), x in zip(STREAMS, (COLOUR, MONO16), (0.015, 0.0), strict=True):
        shift = {"translation": {"x": x}, "rotation": {"w": 1.0}}
        rows.append((f"{stream}/tf/0", "geometry_msgs/msg/Transform", START_NS, shift))
        rows.append(row(f"{stream}/image/data", (kind, {**fields, "unit": 0.0001}), "0"))
    rows.append(row("/device_0/sensor_0/Infrared_1/image/data", DEPTH, "0"))
    (folder / "viewer.bag").unlink(missing_ok=True)
    return write_ros1(folder / "viewer.bag", rows)


CONTAINERS = [lambda folder: bag_of(folder, PLAIN, encoding="ros1"), composite_bag, viewer_bag]


@pytest.mark.parametrize("make", CONTAINERS, ids=["ROS 1 in MCAP", "composite", "Viewer"])
def test_other_containers_give_the_same_images(tmp_path, make):
    camera = RecordedCamera(make(tmp_path))
    (capture,) = camera
    assert np.array_equal(decode_rgb(capture.colour), RGB) and capture.info.width == 16
    assert np.array_equal(decode_distances(capture.depth), MM) and capture.stamp_ns == START_NS
    assert not camera.recording.damaged and not camera.problems.listed()


def test_a_viewer_bag_gives_its_unit_and_extrinsics(tmp_path):
    camera = RecordedCamera(viewer_bag(tmp_path))
    (capture,) = camera
    assert capture.depth_unit == 0.0001 and capture.depth_to_colour[0, 3] == 0.015
    assert camera.topics == Topics(
        *(f"{stream}/image/data" for stream in STREAMS),
        *(f"{stream}/info/camera_info" for stream in STREAMS[::-1]),
    )


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(CONTAINERS), st.data())
def test_a_damaged_container_is_read_or_refused(tmp_path, make, draw):
    path = make(tmp_path)
    content = bytearray(path.read_bytes())
    for index in draw.draw(st.lists(st.integers(0, len(content) - 1), max_size=3)):
        content[index] = draw.draw(st.integers(0, 255))
    path.write_bytes(content[: draw.draw(st.none() | st.integers(0, len(content)))])
    with wire.within_caps(), suppress(MirrorSegError):
        assert len(list(RecordedCamera(path))) <= 1


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["/a/lidar", "/mirror_seg/scan_repaired"], ["/a/lidar"]),
        (["/scan", "/scan_raw", "/front/scan"], ["/scan"]),
        (["/front/scan", "/rear/scan"], ["/front/scan", "/rear/scan"]),
    ],
)
def test_the_scan_topic_is_found(tmp_path, names, chosen):
    scans = dict.fromkeys(names, ("sensor_msgs/msg/LaserScan", {}))
    contents = RecordedCamera(bag_of(tmp_path, PLAIN | scans)).contents
    assert scan_topics(contents, "/depth/image", None) == chosen
