"""sensor_msgs/CompressedImage, as the `compressed` and `compressedDepth` transports send it."""

from __future__ import annotations

import io
import re
import struct
import warnings

import cv2
import numpy as np
from PIL import Image

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import MAX_PIXELS, check_size
from mirror_seg_core.messages.images import BitDepth, FormatError, Message, to_rgb
from mirror_seg_core.messages.rvl import decode_rvl

_DEPTH_HEADER = struct.Struct("<iff")
_PICTURE_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_PICTURE_CODEC = re.compile(r"jpe?g(?!.?(xl|2000))|png|tif|webp|bmp|rvl|compresseddepth\s*$|^\s*$")
_VIDEO_CODECS = {
    "H.264": r"[hx]\.?264|avc",
    "H.265": r"[hx]\.?265|hevc",
    "AV1": r"av1",
    "VP8 or VP9": r"vp[89x]",
    "Theora": r"theora",
}
WHAT_TO_SEND = (
    "record or subscribe to the raw topic, or to `compressed` for colour and `compressedDepth` "
    "for depth"
)


def _unsupported_codec(description: str) -> str | None:
    """What to call the codec of a CompressedImage's format, if it cannot be decoded."""
    lower = description.lower()
    for name, pattern in _VIDEO_CODECS.items():
        if re.search(pattern, lower):
            return f"{name} video"
    return None if _PICTURE_CODEC.search(lower) else f"the format {description!r}"


def _decode_picture(payload: np.ndarray, what: str, description: str) -> np.ndarray:
    """The size is read first, so that a small payload cannot unpack into gigabytes."""
    corrupt = MirrorSegError(
        f"The compressed {what} payload is corrupt or cut off; check the link and the publisher."
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = Image.open(io.BytesIO(payload.data), formats=_PICTURE_FORMATS).size
    except Image.DecompressionBombError:
        size = (MAX_PIXELS, 2)
    except (OSError, ValueError) as error:
        if codec := _unsupported_codec(description):
            raise FormatError(
                f"The {what} comes as {codec}, which is not supported; {WHAT_TO_SEND}."
            ) from error
        raise corrupt from error
    check_size(*size)
    try:
        picture = cv2.imdecode(payload, cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise corrupt from error
    if picture is None:
        raise corrupt
    return picture


def decode_compressed_colour(message: Message, bit_depth: BitDepth) -> np.ndarray:
    """The format reads `<source encoding>; <codec> compressed <payload's channel order>`."""
    picture = _decode_picture(np.frombuffer(message.data, np.uint8), "colour", message.format)
    source, _, packing = message.format.partition(";")
    if picture.dtype not in (np.uint8, np.uint16) or picture.shape[2:] == (2,):
        raise FormatError(
            f"Colour has the format {message.format!r}, which is not supported; "
            "publish 8- or 16-bit colour."
        )
    if picture.ndim == 2:
        return to_rgb(picture, source if source.startswith("bayer") else "mono8", bit_depth)
    # The TIFF encoder alone leaves the channels in the source's order.
    unconverted = packing.split() == ["tiff", "compressed"] and source.startswith("rgb")
    order = "rgb" if unconverted or "compressed rgb" in packing else "bgr"
    return to_rgb(picture, order + ("a8" if picture.shape[2] == 4 else "8"), bit_depth)


def decode_compressed_depth(message: Message) -> np.ndarray:
    payload = np.frombuffer(message.data, np.uint8)
    source, _, packing = message.format.partition(";")
    if "compressedDepth" not in packing:
        return _distances(_decode_picture(payload, "depth", message.format), message)
    body = payload[_DEPTH_HEADER.size :]
    depth = decode_rvl(body) if "rvl" in packing else _decode_picture(body, "depth", message.format)
    depth = _distances(depth, message)
    if source.strip() != "32FC1":
        return depth
    # Floats are sent as inverse depth, A / z + B, with 0 for invalid.
    _, a, b = _DEPTH_HEADER.unpack_from(payload.data)
    with np.errstate(all="ignore"):
        return np.where(depth > 0, a / (depth.astype(np.float32) - b), np.float32(np.nan))


def _distances(picture: np.ndarray, message: Message) -> np.ndarray:
    if picture.ndim != 2 or picture.dtype not in (np.uint16, np.float32):
        raise FormatError(
            f"Depth in the format {message.format!r} is 8-bit or colourised, so it holds no "
            "distances; use the compressedDepth or raw transport, with the colorizer off."
        )
    return picture
