"""sensor_msgs/Image as NumPy views. cv_bridge is avoided because it crashes beside NumPy 2."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import check_size, checked_depth, same_shape
from mirror_seg_core.geometry.intrinsics import Intrinsics, rescaling

Message = Any
"""From rclpy or from rosbags, which share their field names."""

# Channels, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
_COLOUR: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
_DEPTH = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_OUTPUT = {
    ("uint8", 2): "mono8",
    ("uint8", 3): "rgb8",
    ("uint16", 2): "16UC1",
    ("float32", 2): "32FC1",
}


def stamp_ns(message: Message) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _view(message: Message, element: str, channels: int) -> np.ndarray:
    """(height, width, channels) over the message's own buffer, row padding and all."""
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    pixel = dtype.itemsize * channels
    if step < width * pixel or len(message.data) < step * (height - 1) + width * pixel:
        raise MirrorSegError(
            f"A {width}x{height} {message.encoding} image with step {step} came with "
            f"{len(message.data)} bytes; fix the publisher's step and data."
        )
    shape, strides = (height, width, channels), (step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, message.data, strides=strides)


def _colour_format(encoding: str) -> tuple[int, int | None]:
    if encoding not in _COLOUR:
        raise MirrorSegError(
            f"Colour has the encoding {encoding!r}; remap color/image to a topic in "
            "rgb8, bgr8, rgba8, bgra8, mono8, YUV 4:2:2 or 8-bit Bayer."
        )
    return _COLOUR[encoding]


def to_rgb(pixels: np.ndarray, encoding: str) -> np.ndarray:
    conversion = _colour_format(encoding)[1]
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_colour(message: Message) -> np.ndarray:
    channels = _colour_format(message.encoding)[0]
    if channels == 2 and message.width % 2:
        raise MirrorSegError("YUV 4:2:2 colour has an odd width; fix the publisher's width.")
    return to_rgb(_view(message, "u1", channels), message.encoding)


def decode_depth(message: Message) -> np.ndarray:
    if message.encoding not in _DEPTH:
        raise MirrorSegError(
            f"Depth has the encoding {message.encoding!r}, which holds no distances; turn the "
            "driver's colorizer off, or remap depth/image to a 16UC1 or 32FC1 topic."
        )
    return checked_depth(_view(message, _DEPTH[message.encoding], 1)[..., 0])


def image_fields(image: np.ndarray) -> dict[str, Any]:
    """The fields of an unpadded, little-endian Image, but for its header."""
    packed = np.ascontiguousarray(image, image.dtype.newbyteorder("<"))
    return {
        "height": image.shape[0],
        "width": image.shape[1],
        "encoding": _OUTPUT[image.dtype.name, image.ndim],
        "is_bigendian": 0,
        "step": packed.nbytes // image.shape[0],
        "data": packed.reshape(-1).view(np.uint8),
    }


def calibration_field(info: Message, name: str) -> np.ndarray:
    """CameraInfo's d, k, r or p, which ROS 1 spells in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)


def calibration_matrix(info: Message, name: str, width: int, height: int) -> np.ndarray:
    """CameraInfo's k (3x3) or p (3x4), for an image of this size."""
    rescale = rescaling(width / (info.width or 1), height / (info.height or 1))
    return rescale @ calibration_field(info, name).reshape(3, -1)


def decode_intrinsics(info: Message | None, width: int, height: int) -> Intrinsics:
    """From sensor_msgs/CameraInfo, for a depth image of this size."""
    if info is None:
        raise MirrorSegError(
            "No CameraInfo has come yet; if that lasts, check the depth's info topic."
        )
    if not (info.width and info.height and same_shape((info.width, info.height), (width, height))):
        raise MirrorSegError(
            f"CameraInfo is for {info.width}x{info.height} but depth is {width}x{height}; "
            "remap depth/camera_info to the depth image's own."
        )
    (fx, _, cx), (_, fy, cy), _ = calibration_matrix(info, "k", width, height).tolist()
    return Intrinsics(fx, fy, cx, cy)
