"""The output topics, each as a message type and a function that gives the message's fields.

Fields are nested dictionaries, so that rclpy and rosbags can both build messages from them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from mirror_seg_core.detection.orientation import find_upright
from mirror_seg_core.geometry.clouds import thin_points
from mirror_seg_core.messages.calibration import calibration_field, calibration_matrix
from mirror_seg_core.messages.images import (
    Message,
    image_fields,
)
from mirror_seg_core.messages.markers import MARKERS_TYPE, marker_fields
from mirror_seg_core.messages.overlay import overlay
from mirror_seg_core.messages.stream import Processed

Fields = dict[str, Any]
_FLOAT32 = 7
_XYZ = [
    {"name": name, "offset": 4 * i, "datatype": _FLOAT32, "count": 1}
    for i, name in enumerate("xyz")
]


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


def cloud_fields(header: Fields, points: np.ndarray) -> Fields:
    points = np.ascontiguousarray(points, "<f4")
    return {
        "header": header,
        "height": 1,
        "width": len(points),
        "fields": _XYZ,
        "point_step": 12,
        "row_step": points.nbytes,
        "data": points.reshape(-1).view(np.uint8),
        "is_dense": True,
    }


def _cloud(pick: Callable[[Any], np.ndarray]) -> Output:
    def fields(frame: Processed) -> Fields | None:
        if frame.intrinsics is None:
            return None
        return cloud_fields(header_fields(frame.header), pick(frame))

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
    if frame.intrinsics is None:
        return None
    return marker_fields(header_fields(frame.header), frame.result.surfaces)


def _points(frame: Processed, with_surfaces: bool) -> np.ndarray:
    """Thinned from the repaired depth; without the surfaces, that is the filtered depth."""
    pinhole, result = frame.decoded.frame, frame.pinhole_result
    assert result.repaired_depth is not None and pinhole.intrinsics
    unit = pinhole.raw_depth[1] if pinhole.raw_depth else None
    on_its_side = find_upright(pinhole.rotation, frame.pose)[0] in (90, 270)
    points, masked = thin_points(
        result.repaired_depth, result.mask, pinhole.intrinsics, unit, on_its_side
    )
    wanted = points[..., 2] > 0
    return np.compress(
        (wanted if with_surfaces else wanted & ~masked).ravel(), points.reshape(-1, 3), 0
    )


OUTPUTS = {
    # The clouds come first, since a robot waits for them.
    "obstacles": _cloud(lambda f: f.clouds.obstacles),
    "clearing": _cloud(lambda f: f.clouds.clearing),
    "points": _cloud(lambda f: _points(f, with_surfaces=True)),
    "points_filtered": _cloud(lambda f: _points(f, with_surfaces=False)),
    "camera_info": Output("sensor_msgs/msg/CameraInfo", _camera_info),
    "mask": _image(lambda f: f.result.mask.view(np.uint8) * np.uint8(255)),
    "probability": _image(lambda f: cv2.convertScaleAbs(f.result.probability, alpha=255)),
    "depth_filtered": _image(lambda f: f.result.filtered_depth),
    "depth_repaired": _image(lambda f: f.result.repaired_depth),
    "overlay": _image(lambda f: overlay(f.rgb, f.result.mask)),
    "surfaces": Output(MARKERS_TYPE, _surfaces),
}
