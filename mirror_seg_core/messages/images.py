"""sensor_msgs/Image as NumPy views. cv_bridge is avoided because it crashes beside NumPy 2."""

from __future__ import annotations

import re
from typing import Any

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import check_size, checked_depth
from mirror_seg_core.geometry.units import as_depth

Message = Any
"""From rclpy or from rosbags, which share their field names."""

# Channels, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
_COLOUR: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    **dict.fromkeys(("bgr8", "8uc3"), (3, cv2.COLOR_BGR2RGB)),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    **dict.fromkeys(("bgra8", "8uc4"), (4, cv2.COLOR_BGRA2RGB)),
    **dict.fromkeys(("mono8", "8uc1"), (1, cv2.COLOR_GRAY2RGB)),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
# A plane of luma, then one of interleaved chroma: its size over the luma's, and the conversion.
_PLANAR = {
    "nv12": (0.5, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (0.5, cv2.COLOR_YUV2RGB_NV21),
    "nv24": (2.0, None),
}
_YUV_TO_RGB = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
"""BT.601 in video range, as in OpenCV's conversions, which lack 4:4:4."""
_SENSOR_BITS = (10, 12, 16)
DEPTH_ENCODINGS = {
    "16UC1": "u2",
    "mono16": "u2",
    "16SC1": "i2",
    "32SC1": "i4",
    "32FC1": "f4",
    "64FC1": "f8",
}
_OUTPUT = {
    ("uint8", 2): "mono8",
    ("uint8", 3): "rgb8",
    ("uint16", 2): "16UC1",
    ("float32", 2): "32FC1",
}


class FormatError(MirrorSegError):
    """A format that cannot be used, as opposed to one damaged message."""


def stamp_ns(message: Message) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def _short_buffer(message: Message) -> MirrorSegError:
    return MirrorSegError(
        f"A {message.width}x{message.height} {message.encoding} image with step {message.step} "
        f"came with {len(message.data)} bytes; fix the publisher's step and data."
    )


def _view(message: Message, element: str, channels: int) -> np.ndarray:
    """(height, width, channels) over the message's own buffer, row padding and all."""
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + element)
    pixel = dtype.itemsize * channels
    if step < width * pixel or len(message.data) < step * (height - 1) + width * pixel:
        raise _short_buffer(message)
    shape, strides = (height, width, channels), (step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, message.data, strides=strides)


def _in_8_bits(encoding: str) -> str:
    """The 8-bit encoding with the same channels."""
    return re.sub("16$", "8", encoding.lower())


def is_colour_encoding(encoding: str) -> bool:
    return _in_8_bits(encoding) in _COLOUR or encoding.lower() in _PLANAR


def _colour_format(encoding: str) -> tuple[int, int | None]:
    if _in_8_bits(encoding) not in _COLOUR:
        raise FormatError(
            f"Colour has the encoding {encoding!r}, which is not supported; publish it as RGB, "
            "BGR, mono, Bayer, YUV 4:2:2 or NV12, NV21 or NV24."
        )
    return _COLOUR[_in_8_bits(encoding)]


class BitDepth:
    """Sensors of 10 or 12 bits often leave their values unscaled, in the low bits.

    It remembers which bits one camera has used, so that a dark frame stays dark.
    """

    def __init__(self) -> None:
        self._used = 0

    def to_8_bits(self, pixels: np.ndarray) -> np.ndarray:
        pixels = np.ascontiguousarray(pixels, np.uint16)
        self._used = used = int(np.bitwise_or.reduce(pixels, axis=None)) | self._used
        bits = next(bits for bits in _SENSOR_BITS if used < 2**bits) if used & 1 else 16
        return (pixels >> (bits - 8)).astype(np.uint8)


def to_rgb(pixels: np.ndarray, encoding: str, bit_depth: BitDepth) -> np.ndarray:
    """8-bit RGB from 8- or 16-bit pixels in the channel order of this encoding."""
    conversion = _colour_format(encoding)[1]
    if pixels.itemsize == 2:
        pixels = bit_depth.to_8_bits(pixels)
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _decode_planar(message: Message) -> np.ndarray:
    chroma_share, conversion = _PLANAR[message.encoding.lower()]
    height, width, data = message.height, message.width, np.frombuffer(message.data, np.uint8)
    check_size(width, height)
    if conversion is not None and (width % 2 or height % 2):
        raise MirrorSegError("YUV 4:2:0 colour has an odd size; fix the publisher's size.")
    rows = round(height * (1 + chroma_share))
    # Publishers disagree on whether `step` counts the chroma too.
    stride = width if len(data) == rows * width else message.step
    if stride < width or len(data) < rows * stride:
        raise _short_buffer(message)
    planes = data[: rows * stride].reshape(rows, stride)
    if conversion is not None:
        return cv2.cvtColor(planes[:, :width], conversion)
    chroma = planes[height:].reshape(height, stride, 2)
    yuv = np.dstack([planes[:height, :width], chroma[:, :width]])
    return cv2.transform(yuv, np.column_stack([_YUV_TO_RGB, -_YUV_TO_RGB @ (16, 128, 128)]))


def decode_colour(message: Message, bit_depth: BitDepth) -> np.ndarray:
    if message.encoding.lower() in _PLANAR:
        return _decode_planar(message)
    channels = _colour_format(message.encoding)[0]
    if channels == 2 and message.width % 2:
        raise MirrorSegError("YUV 4:2:2 colour has an odd width; fix the publisher's width.")
    element = "u2" if message.encoding.endswith("16") else "u1"
    return to_rgb(_view(message, element, channels), message.encoding, bit_depth)


def decode_depth(message: Message) -> np.ndarray:
    """uint16 or float32, with the message's own values."""
    if message.encoding not in DEPTH_ENCODINGS and is_colour_encoding(message.encoding):
        raise FormatError(
            f"Depth has the encoding {message.encoding!r}, which holds no distances; turn the "
            "driver's colorizer off, or remap depth/image to a 16UC1 or 32FC1 topic."
        )
    if message.encoding not in DEPTH_ENCODINGS:
        raise FormatError(
            f"Depth has the encoding {message.encoding!r}, which is not supported; "
            "publish it as 16UC1 or 32FC1."
        )
    return checked_depth(as_depth(_view(message, DEPTH_ENCODINGS[message.encoding], 1)[..., 0]))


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
