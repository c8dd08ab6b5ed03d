"""sensor_msgs/CompressedImage, as the `compressed` and `compressedDepth` transports send it."""

from __future__ import annotations

import io
import struct
import warnings

import cv2
import numpy as np
from PIL import Image

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import MAX_PIXELS, check_size
from mirror_seg_core.messages.images import Message, to_rgb
from mirror_seg_core.messages.rvl import decode_rvl

_DEPTH_HEADER = struct.Struct("<iff")


def _decode_picture(payload: np.ndarray, what: str) -> np.ndarray:
    """The size is read first, so that a small payload cannot unpack into gigabytes."""
    corrupt = MirrorSegError(
        f"The compressed {what} payload is corrupt or cut off; check the link and the publisher."
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = Image.open(io.BytesIO(payload.data), formats=("JPEG", "PNG", "TIFF")).size
    except Image.DecompressionBombError:
        size = (MAX_PIXELS, 2)
    except (OSError, ValueError) as error:
        raise corrupt from error
    check_size(*size)
    picture = cv2.imdecode(payload, cv2.IMREAD_UNCHANGED)
    if picture is None:
        raise corrupt
    return picture


def decode_compressed_colour(message: Message) -> np.ndarray:
    """The format reads `<source encoding>; <codec> compressed <payload's channel order>`."""
    picture = _decode_picture(np.frombuffer(message.data, np.uint8), "colour")
    source, _, packing = message.format.partition(";")
    if picture.dtype != np.uint8:
        raise MirrorSegError(f"Colour has the format {message.format!r}; publish 8-bit colour.")
    if picture.ndim == 2:
        return to_rgb(picture, source if source.startswith("bayer") else "mono8")
    order = "rgb" if "compressed rgb" in packing else "bgr"
    return to_rgb(picture, order + ("a8" if picture.shape[2] == 4 else "8"))


def decode_compressed_depth(message: Message) -> np.ndarray:
    payload = np.frombuffer(message.data, np.uint8)
    source, _, packing = message.format.partition(";")
    if "compressedDepth" not in packing:
        return _distances(_decode_picture(payload, "depth"), message)
    body = payload[_DEPTH_HEADER.size :]
    depth = decode_rvl(body) if "rvl" in packing else _decode_picture(body, "depth")
    depth = _distances(depth, message)
    if source.strip() != "32FC1":
        return depth
    # Floats are sent as inverse depth, A / z + B, with 0 for invalid.
    _, a, b = _DEPTH_HEADER.unpack_from(payload.data)
    with np.errstate(all="ignore"):
        return np.where(depth > 0, a / (depth.astype(np.float32) - b), np.float32(np.nan))


def _distances(picture: np.ndarray, message: Message) -> np.ndarray:
    if picture.ndim != 2 or picture.dtype not in (np.uint16, np.float32):
        raise MirrorSegError(
            f"Depth in the format {message.format!r} is 8-bit or colourised, so it holds no "
            "distances; use the compressedDepth or raw transport, with the colorizer off."
        )
    return picture
