"""The output topics, each as a message type and a function that gives the message's fields.

Fields are nested dictionaries, so that rclpy and rosbags can both build messages from them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from mirror_seg_core.mapping.costmap_clouds import Clouds
from mirror_seg_core.messages.calibration import calibration_field, calibration_matrix
from mirror_seg_core.messages.images import (
    Message,
    image_fields,
)
from mirror_seg_core.messages.stream import Processed
from mirror_seg_core.reports import pictures

Fields = dict[str, Any]
_FLOAT32, _LINE_STRIP, _DELETE_ALL = 7, 4, 3


class Output(NamedTuple):
    message_type: str
    fields: Callable[[Processed], Fields | None]
    """None when this frame has no such message."""


def header_fields(header: Message) -> Fields:
    stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
    return {"stamp": stamp, "frame_id": header.frame_id}


def _image(pick: Callable[[Processed], Any]) -> Output:
    return Output(
        "sensor_msgs/msg/Image",
        lambda f: {"header": header_fields(f.header), **image_fields(pick(f))},
    )


def _cloud(pick: Callable[[Clouds], np.ndarray]) -> Output:
    def fields(frame: Processed) -> Fields | None:
        if frame.clouds is None:
            return None
        points = np.ascontiguousarray(pick(frame.clouds), "<f4")
        return {
            "header": header_fields(frame.header),
            "height": 1,
            "width": len(points),
            "fields": [
                {"name": name, "offset": 4 * i, "datatype": _FLOAT32, "count": 1}
                for i, name in enumerate("xyz")
            ],
            "point_step": 12,
            "row_step": points.nbytes,
            "data": points.reshape(-1).view(np.uint8),
            "is_dense": True,
        }

    return Output("sensor_msgs/msg/PointCloud2", fields)


def camera_info_fields(info: Message, width: int, height: int) -> Fields:
    """A calibration without its header, rescaled if it was given for another image size."""
    return {
        "height": height,
        "width": width,
        "distortion_model": info.distortion_model,
        "d": calibration_field(info, "d"),
        "k": calibration_matrix(info, "k", width, height).ravel(),
        "r": calibration_field(info, "r"),
        "p": calibration_matrix(info, "p", width, height).ravel(),
    }


def _camera_info(frame: Processed) -> Fields | None:
    if frame.info is None:
        return None
    height, width = frame.depth.shape
    return {"header": header_fields(frame.header), **camera_info_fields(frame.info, width, height)}


def _surfaces(frame: Processed) -> Fields | None:
    """Outlines, from red for a guess to green for a well-supported plane."""
    if frame.intrinsics is None:
        return None
    common = {
        "header": header_fields(frame.header),
        "ns": "mirrors",
        "pose": {"orientation": {"w": 1.0}},
    }
    markers = [{**common, "action": _DELETE_ALL}]
    for number, surface in enumerate(frame.result.surfaces, 1):
        ring = [*surface.outline.tolist(), surface.outline[0].tolist()]
        markers.append(
            {
                **common,
                "id": number,
                "type": _LINE_STRIP,
                "scale": {"x": 0.02},
                "color": {"r": 1.0 - surface.confidence, "g": surface.confidence, "a": 1.0},
                "points": [dict(zip("xyz", corner, strict=True)) for corner in ring],
            }
        )
    return {"markers": markers}


OUTPUTS = {
    "mask": _image(lambda f: f.result.mask.view(np.uint8) * np.uint8(255)),
    "probability": _image(lambda f: cv2.convertScaleAbs(f.result.probability, alpha=255)),
    "depth_filtered": _image(lambda f: f.result.filtered_depth),
    "depth_repaired": _image(lambda f: f.result.repaired_depth),
    "camera_info": Output("sensor_msgs/msg/CameraInfo", _camera_info),
    "obstacles": _cloud(lambda clouds: clouds.obstacles),
    "clearing": _cloud(lambda clouds: clouds.clearing),
    "overlay": _image(lambda f: pictures.overlay(f.rgb, f.result.mask)),
    "surfaces": Output("visualization_msgs/msg/MarkerArray", _surfaces),
}
