"""A camera's frames as messages on the node's input topics, and as a bag."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mirror_seg_core.bags.writing import Write, open_bag
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.messages.images import image_fields
from mirror_seg_core.messages.transforms import TF_TYPE, transform_fields

DEMO_CLIP = Path(__file__).parents[2] / "mirror_seg_ros" / "clip.mcap"
DEMO_TOUR = DEMO_CLIP.with_name("tour.mcap")
OPTICAL_FRAME = "camera_optical_frame"
INPUT_TYPES = {
    "color/image": "sensor_msgs/msg/Image",
    "depth/image": "sensor_msgs/msg/Image",
    "depth/camera_info": "sensor_msgs/msg/CameraInfo",
}


@dataclass(frozen=True)
class ClipFrame:
    """`pose` (4x4) goes from the optical frame to the world."""

    rgb: np.ndarray
    depth: np.ndarray
    intrinsics: Intrinsics
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))

    def messages(self, time_ns: int) -> dict[str, dict[str, Any]]:
        """The fields for each topic of `INPUT_TYPES`."""
        stamped, matrix = header(time_ns, OPTICAL_FRAME), self.intrinsics.matrix
        return {
            "depth/camera_info": {
                "header": stamped,
                "height": self.depth.shape[0],
                "width": self.depth.shape[1],
                "distortion_model": "plumb_bob",
                "d": np.zeros(5),
                "k": matrix.ravel(),
                "r": np.eye(3).ravel(),
                "p": np.pad(matrix, ((0, 0), (0, 1))).ravel(),
            },
            "color/image": {"header": stamped, **image_fields(self.rgb)},
            "depth/image": {"header": stamped, **image_fields(self.depth)},
        }


def header(time_ns: int, frame_id: str) -> dict[str, Any]:
    return {"stamp": {"sec": time_ns // 10**9, "nanosec": time_ns % 10**9}, "frame_id": frame_id}


def _compressed(frame: ClipFrame) -> dict[str, dict[str, Any]]:
    png = cv2.imencode(".png", frame.depth, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1]
    return {
        "/color/image/compressed": {
            "format": "rgb8; jpeg compressed bgr8",
            "data": cv2.imencode(".jpg", frame.rgb[..., ::-1])[1].ravel(),
        },
        "/depth/image/compressedDepth": {
            "format": "16UC1; compressedDepth png",
            "data": np.append(np.zeros(12, np.uint8), png),
        },
    }


def write_frame(write: Write, frame: ClipFrame, time_ns: int) -> None:
    """With compressed images, for uint16 depth."""
    info = frame.messages(time_ns)["depth/camera_info"]
    write("/depth/camera_info", INPUT_TYPES["depth/camera_info"], time_ns, info)
    for topic, fields in _compressed(frame).items():
        stamped = {"header": info["header"], **fields}
        write(topic, "sensor_msgs/msg/CompressedImage", time_ns, stamped)


def write_clip(path: Path, frames: Iterable[ClipFrame], rate_hz: float) -> None:
    with open_bag(path) as write:
        for index, frame in enumerate(frames):
            time_ns = round((1 + index / rate_hz) * 1e9)
            write_frame(write, frame, time_ns)
            transforms = {
                "transforms": [transform_fields("world", OPTICAL_FRAME, frame.pose, time_ns)]
            }
            write("/tf", TF_TYPE, time_ns, transforms)
