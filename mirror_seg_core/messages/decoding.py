"""Colour and depth arrays from an image message of any transport."""

from __future__ import annotations

import io
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import zstandard

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import MAX_PIXELS, check_size
from mirror_seg_core.messages import compressed, images
from mirror_seg_core.messages.images import BitDepth, Message

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_HEADER = struct.Struct("<IIBII")
"""Height, width, is_bigendian, step and the length of the encoding's name, which follows."""
_MAX_ENCODING_LENGTH = 64
_MAX_PIXEL_BYTES, _MAX_PADDING_BYTES = 8, 256
_BLOCK_BYTES = 2**20
_CORRUPT = "The zstd payload is corrupt or cut off; check the link and the publisher."


def decompress_zstd(data: bytes | memoryview, limit: int) -> bytes:
    """At most `limit` bytes. Memory follows what comes out, not what a header claims."""
    reader, unpacked = zstandard.ZstdDecompressor().stream_reader(data), io.BytesIO()
    while unpacked.write(reader.read(min(_BLOCK_BYTES, limit - unpacked.tell()))):
        pass
    return unpacked.getvalue()


def _is_zstd(message: Message) -> bool:
    return getattr(message, "format", "").strip() == "zstd"


def _zstd_fields(message: Message) -> SimpleNamespace:
    """The Image that the `zstd` transport wraps, with its data still packed."""
    payload = memoryview(message.data)
    if len(payload) < _ZSTD_HEADER.size:
        raise MirrorSegError(_CORRUPT)
    height, width, is_bigendian, step, length = _ZSTD_HEADER.unpack_from(payload)
    if length > _MAX_ENCODING_LENGTH:
        raise MirrorSegError(_CORRUPT)
    end = _ZSTD_HEADER.size + length
    return SimpleNamespace(
        height=height,
        width=width,
        is_bigendian=is_bigendian,
        step=step,
        encoding=bytes(payload[_ZSTD_HEADER.size : end]).decode("ascii", "replace"),
        data=payload[end:],
    )


def _unpack_zstd(message: Message) -> Message:
    """Jazzy's transport sends gzip despite its name. No more is unpacked than the image needs."""
    image = _zstd_fields(message)
    check_size(image.width, image.height)
    planar = image.encoding.lower().startswith("nv")
    limit = image.height * image.step * (3 if planar else 1)
    padded = image.step <= _MAX_PIXEL_BYTES * image.width + _MAX_PADDING_BYTES
    if not (padded and 0 < limit <= _MAX_PIXEL_BYTES * MAX_PIXELS):
        raise MirrorSegError(_CORRUPT)
    try:
        if image.data[:4] == ZSTD_MAGIC:
            image.data = decompress_zstd(image.data, limit)
        else:
            # One byte more lets zlib reach the stream's end, and check its sum.
            image.data = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(image.data, limit + 1)
    except (zlib.error, zstandard.ZstdError) as error:
        raise MirrorSegError(_CORRUPT) from error
    if len(image.data) < image.height * image.step:
        raise MirrorSegError(_CORRUPT)
    return image


def source_encoding(message: Message) -> str:
    """The encoding before any compression; for some CompressedImages, only the codec."""
    if _is_zstd(message):
        return str(_zstd_fields(message).encoding)
    return str(getattr(message, "encoding", None) or getattr(message, "format", "").split(";")[0])


def decode_rgb(message: Message, bit_depth: BitDepth | None = None) -> np.ndarray:
    """From an Image or a CompressedImage. One camera's frames share a `bit_depth`."""
    message = _unpack_zstd(message) if _is_zstd(message) else message
    raw = hasattr(message, "encoding")
    decode = images.decode_colour if raw else compressed.decode_compressed_colour
    return decode(message, bit_depth or BitDepth())


def decode_distances(message: Message) -> np.ndarray:
    """From an Image or a CompressedImage."""
    message = _unpack_zstd(message) if _is_zstd(message) else message
    raw = hasattr(message, "encoding")
    return images.decode_depth(message) if raw else compressed.decode_compressed_depth(message)
