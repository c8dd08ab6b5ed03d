"""The live node takes the same unusual cameras as `replay`, with the same result."""

import cv2
import numpy as np
import pytest
import wire
from bagfiles import START_NS, row, write_ros1
from helpers import iou

rclpy = pytest.importorskip("rclpy")

from rig import Rig, clip, mask_of, running

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.messages.decoding import decode_distances
from mirror_seg_core.messages.stream import Stream
from mirror_seg_ros.sensors import BagPublisher

FRAME = clip()[2]
FOCAL = FRAME.intrinsics.fx
PARAMETERS = {
    "cameras": "[odd, viewer]",
    "odd.color_transport": "zstd",
    "odd.depth_transport": "zstd",
    "odd.frame_id": "true_optical",
    "odd.depth_unit": 0.0002,
    **{f"viewer.{name}_topic": f"{name}/image" for name in ("color", "depth")},
    "viewer.info_topic": "depth/camera_info",
}


@pytest.fixture(scope="module", autouse=True)
def node(segmenter):
    rclpy.init()
    with running("inputs", *(f"{name}:={value}" for name, value in PARAMETERS.items())):
        yield
    rclpy.shutdown()


def test_zstd_no_stamps_another_unit_a_region_and_a_wrong_frame(segmenter):
    roi = {"x_offset": 80, "y_offset": 0, "width": 320, "height": 240}
    sent = {
        "color/image": wire.zstd(wire.raw(FRAME.rgb, "rgb8")),
        "depth/image": wire.zstd(wire.raw(FRAME.depth * 5, "16UC1")),
        "depth/camera_info": wire.camera_info(400, 300, FOCAL, 239.5, 149.5, np.zeros(5), roi=roi),
    }
    topics = {name: f"odd/{name}/zstd" for name in ("color/image", "depth/image")}
    with Rig("inputs", 5, topics, dict.fromkeys(topics, wire.COMPRESSED), "odd") as rig:
        rig.time_ns = 0

        def messages():
            return {name: {"header": wire.header(0), **each[1]} for name, each in sent.items()}

        answer = rig.exchange(messages)
        rig.provoke(messages, "paired by their arrival")
    mask, repaired = mask_of(answer), decode_distances(answer["depth_repaired"])
    assert iou(mask, segmenter(FRAME.rgb, FRAME.depth).mask) > 0.9
    assert np.array_equal(repaired[~mask], FRAME.depth[~mask] * 5)
    assert answer["obstacles"].header.frame_id == "true_optical"
    assert answer["camera_info"].k[[0, 2]] == pytest.approx([FOCAL, 159.5])
    depths = np.frombuffer(answer["obstacles"].data, "<f4")[2::3]
    assert np.median(depths) == pytest.approx(np.median(repaired[mask]) * 0.0002, rel=0.05)


def test_a_viewer_bags_unregistered_depth_goes_through_tf(segmenter, tmp_path):
    wide = cv2.copyMakeBorder(FRAME.depth, 0, 0, 52, 52, cv2.BORDER_REPLICATE)
    rows = []
    for stream, image, x in (("1/Color", FRAME.rgb, 0.015), ("0/Depth", wide, 0.0)):
        folder, shift = (
            f"/device_0/sensor_{stream}_0",
            {"translation": {"x": x}, "rotation": {"w": 1}},
        )
        rows += [
            row(f"{folder}/info/camera_info", wire.camera_info(*image.shape[1::-1], FOCAL), ""),
            (f"{folder}/tf/0", "geometry_msgs/msg/Transform", START_NS, shift),
            row(f"{folder}/image/data", wire.raw(image, "rgb8" if x else "mono16"), "0"),
        ]
    camera = RecordedCamera(write_ros1(tmp_path / "viewer.bag", rows))
    (capture,) = camera
    with Rig("inputs", camera="viewer") as rig:
        player, rig.time_ns = BagPublisher(rig.node, camera), START_NS
        answer = rig.exchange(lambda: player.publish(capture) or {})
    expected = Stream(segmenter).process(capture).result.mask
    assert expected.shape == wide.shape and iou(mask_of(answer), expected) > 0.9
