"""Publish frames as a camera driver would, for the player, the demo and benchmarks."""

from __future__ import annotations

from typing import Any

from rclpy.node import Node

from mirror_seg_core.bags.clips import INPUT_TYPES
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import image_fields
from mirror_seg_core.messages.outputs import camera_info_fields, header_fields
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_ros.conversion import fill, message_class


class CameraPublisher:
    def __init__(self, node: Node) -> None:
        self.publishers = {
            topic: node.create_publisher(message_class(kind), topic, 5)
            for topic, kind in INPUT_TYPES.items()
        }

    @property
    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self.publishers.values())

    def publish(self, messages: dict[str, dict[str, Any]]) -> None:
        for topic, fields in messages.items():
            publisher = self.publishers[topic]
            publisher.publish(fill(publisher.msg_type(), fields))


def raw_messages(pair: Capture) -> dict[str, dict[str, Any]]:
    """A recorded pair with its own headers, as raw images whatever its transport was."""
    rgb, depth = decode_rgb(pair.colour), decode_distances(pair.depth)
    header, info = header_fields(pair.depth.header), pair.info
    calibration = info and camera_info_fields(info, info.width, info.height)
    return {
        **({"depth/camera_info": {"header": header, **calibration}} if calibration else {}),
        "color/image": {"header": header_fields(pair.colour.header), **image_fields(rgb)},
        "depth/image": {"header": header, **image_fields(depth)},
    }
