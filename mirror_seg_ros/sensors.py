"""Publish as a robot's drivers would, for the player, the demo and benchmarks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, LaserScan

from mirror_seg_core.bags.camera import Recorded, RecordedCamera
from mirror_seg_core.bags.clips import INPUT_TYPES
from mirror_seg_core.bags.topics import scan_topics, tf_topics
from mirror_seg_core.geometry.units import usual_unit
from mirror_seg_core.messages.calibration import calibration_matrix
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import Message, image_fields
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.transforms import transform_fields
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.tf_topics import TfPublisher


class CameraPublisher:
    def __init__(self, node: Node, name: str = "", qos: Any = 5) -> None:
        """`name` is that of one of the node's `cameras`."""
        kinds = {topic: message_class(kind) for topic, kind in INPUT_TYPES.items()}
        self.publishers = {
            topic: node.create_publisher(kind, f"{name}/{topic}".lstrip("/"), qos)
            for topic, kind in {**kinds, "color/camera_info": CameraInfo}.items()
        }

    @property
    def is_heard(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self.publishers.values())

    def publish(self, messages: dict[str, dict[str, Any]]) -> None:
        for topic, fields in messages.items():
            publisher = self.publishers[topic]
            publisher.publish(fill(publisher.msg_type(), fields))


class BagPublisher:
    """A recording's camera as raw images, with its TF and its lidar, on the node's own topics."""

    def __init__(self, node: Node, recorded: RecordedCamera, scan_topic: str | None = None) -> None:
        self.recorded, depth_topic = recorded, recorded.topics.depth or ""
        self.scan_topics = scan_topics(recorded.contents, depth_topic, scan_topic)[:1]
        self.tf_topics = tf_topics(recorded.contents, depth_topic)
        self.camera, self.tf = CameraPublisher(node), TfPublisher(node)
        self.lidar = node.create_publisher(LaserScan, "scan", 10)

    @property
    def is_heard(self) -> bool:
        others = self.lidar, self.tf.moving, self.tf.static
        return self.camera.is_heard and all(each.get_subscription_count() for each in others)

    def events(self) -> Iterator[Capture | Recorded]:
        return self.recorded.events({*self.tf_topics, *self.scan_topics})

    def publish(self, event: Capture | Recorded) -> None:
        if isinstance(event, Capture):
            if (between := event.depth_to_colour) is not None:
                event = _with_own_colour_frame(event)
                frames = event.colour.header.frame_id, event.depth.header.frame_id
                self.tf.publish([transform_fields(*frames, between, 0)], static=True)
            self.camera.publish(raw_messages(event))
        elif event.topic in self.scan_topics:
            self.lidar.publish(fill(LaserScan(), _fields(event.message)))
        else:
            self.tf.publish(_fields(event.message.transforms), event.topic.endswith("static"))


def _with_own_colour_frame(capture: Capture) -> Capture:
    """A Viewer gives both images one frame id, and stamps that need its own pairing tolerance."""
    header = capture.depth.header
    header = replace(header, frame_id=f"{header.frame_id}_color")
    return replace(capture, colour=replace(capture.colour, header=header))


def _fields(value: Any) -> Any:
    """A bag's message as nested dictionaries, in ROS 2's spelling."""
    if isinstance(value, list):
        return [_fields(item) for item in value]
    if not is_dataclass(value):
        return value
    kept = (name for name in vars(value) if name not in ("__msgtype__", "seq"))
    return {name.lower(): _fields(getattr(value, name)) for name in kept}


def _calibration(info: Message, image: Message, rectified: bool) -> dict[str, Any]:
    """Only a topic's name says that its images are rectified, and the name does not travel."""
    fields = {**_fields(info), "header": _fields(image.header)}
    if rectified and fields["d"].any():
        projection = calibration_matrix(info, "p", info.width, info.height)
        fields |= {"d": np.zeros(0), "distortion_model": "", "k": projection[:, :3].ravel()}
    return fields


def raw_messages(capture: Capture) -> dict[str, dict[str, Any]]:
    """With the capture's own headers, as raw images whatever its transport was."""
    rgb, depth = decode_rgb(capture.colour), decode_distances(capture.depth)
    if capture.depth_unit and not np.isclose(capture.depth_unit, usual_unit(depth)):
        depth = np.where(depth > 0, depth * capture.depth_unit, np.nan).astype(np.float32)
    calibrations = {
        "depth/camera_info": (capture.info, capture.depth, capture.depth_follows_p),
        "color/camera_info": (capture.colour_info, capture.colour, capture.colour_rectified),
    }
    return {
        **{topic: _calibration(*given) for topic, given in calibrations.items() if given[0]},
        "color/image": {"header": _fields(capture.colour.header), **image_fields(rgb)},
        "depth/image": {"header": _fields(capture.depth.header), **image_fields(depth)},
    }
