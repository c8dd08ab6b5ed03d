"""What a recording of RealSense's Viewer or SDK holds in place of ROS's conventions."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
from transforms3d.quaternions import quat2mat

from mirror_seg_core.bags.reading import Topic
from mirror_seg_core.messages.images import Message

TOLERANCE_S = 0.2
"""Its sensors run freely, at down to 6 Hz. Pairing still stops at half a frame."""
_IMAGE_TOPIC = re.compile(r"(?P<stream>(?P<sensor>/device_\d+/sensor_\d+)/\w+)/image/data")


def stream_folder(topic: str) -> str | None:
    """The namespace of an image topic's calibration; None if no Viewer recorded it."""
    match = _IMAGE_TOPIC.fullmatch(topic)
    return match["stream"] if match else None


def _first(topics: Mapping[str, Topic], pattern: str) -> Message | None:
    named = (topic for name, topic in topics.items() if re.fullmatch(pattern, name))
    return next((message for topic in named for message in topic.messages()), None)


def _as_unit(value: float | None) -> float | None:
    """It was stored as float32, where 0.001 is not quite 0.001."""
    return float(f"{value:.6g}") if value and 0 < value <= 1 else None


def image_unit(image: Message) -> float | None:
    """Metres for one unit of depth, where a newer SDK has appended it to the image."""
    return _as_unit(getattr(image, "depth_units", None))


def sensor_unit(topics: Mapping[str, Topic], depth_topic: str) -> float | None:
    """The same, from the sensor's options."""
    match = _IMAGE_TOPIC.fullmatch(depth_topic)
    option = match and _first(topics, f"{match['sensor']}/option/Depth[ _]Units/value")
    return _as_unit(option.data) if option else None


def depth_to_colour(topics: Mapping[str, Topic], colour: str, depth: str) -> np.ndarray | None:
    """Each stream's `tf/N` takes points from the device's reference stream to its own."""
    matrices = []
    for topic in (colour, depth):
        folder = stream_folder(topic)
        if not (transform := folder and _first(topics, rf"{folder}/tf/\d+")):
            return None
        turn, shift, matrix = transform.rotation, transform.translation, np.eye(4)
        matrix[:3, :3] = quat2mat((turn.w, turn.x, turn.y, turn.z))
        matrix[:3, 3] = shift.x, shift.y, shift.z
        matrices.append(matrix)
    same_device = colour.split("/")[1] == depth.split("/")[1]
    usable = same_device and np.isfinite(matrices).all()
    return matrices[0] @ np.linalg.inv(matrices[1]) if usable else None
