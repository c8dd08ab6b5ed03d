"""Messages as drivers put them on the wire, encoded independently of the package's decoders."""

import gzip
import resource
import struct
import time
from contextlib import contextmanager

import cv2
import numpy as np
import zstandard

from mirror_seg_core.bags.writing import build_message

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INFO = "sensor_msgs/msg/CameraInfo"


def header(time_ns=10**9, frame_id="camera"):
    return {"stamp": {"sec": time_ns // 10**9, "nanosec": time_ns % 10**9}, "frame_id": frame_id}


def raw(pixels, encoding, padding=0, big_endian=False):
    ordered = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">" if big_endian else "<"))
    rows = np.pad(ordered.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)), "edge")
    return IMAGE, {
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "is_bigendian": int(big_endian),
        "step": rows.shape[1],
        "data": rows.ravel(),
    }


def compressed(payload, description):
    return COMPRESSED, {"format": description, "data": np.frombuffer(bytes(payload), np.uint8)}


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def rvl(depth):
    nibbles = []

    def put(number):
        while True:
            nibbles.append(number & 7 | (8 if number > 7 else 0))
            number >>= 3
            if not number:
                return

    values, position, previous = depth.astype(np.int16).ravel().tolist(), 0, 0
    while position < len(values):
        start = position
        while position < len(values) and not values[position]:
            position += 1
        put(position - start)
        start = position
        while position < len(values) and values[position]:
            position += 1
        put(position - start)
        for value in values[start:position]:
            step, previous = value - previous, value
            put(2 * step if step >= 0 else -2 * step - 1)
    digits = "".join(f"{nibble:x}" for nibble in nibbles + [0] * (-len(nibbles) % 8))
    words = [int(digits[i : i + 8], 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", depth.shape[1], depth.shape[0], *words)


def compressed_depth(depth, codec):
    """uint16 with garbage in the header, or float32 as quantised inverse depth."""
    a, b, source = np.nan, 1e30, "16UC1"
    if depth.dtype == np.float32:
        a, source = 100.0 * 101, "32FC1"
        b = 1 - a / 20
        depth = np.where(depth > 0, a / np.maximum(depth, 0.2) + b, 0).round().astype(np.uint16)
    body = rvl(depth) if codec == "rvl" else png(depth)
    return compressed(
        struct.pack("<iff", 0, a, b) + body, f"{source}; compressedDepth {codec}".strip()
    )


def bayer(rgb, pattern):
    mosaic = np.zeros(rgb.shape[:2], rgb.dtype)
    for index, letter in enumerate(pattern):
        grid = np.s_[index // 2 :: 2, index % 2 :: 2]
        mosaic[grid] = rgb[grid][..., "rgb".index(letter)]
    return raw(mosaic, f"bayer_{pattern}{8 * rgb.itemsize}")


def yuv(rgb, encoding):
    red, green, blue = rgb.astype(float).transpose(2, 0, 1)
    luma = 16 + 0.257 * red + 0.504 * green + 0.098 * blue
    chroma = 128 - 0.148 * red - 0.291 * green + 0.439 * blue
    chroma[:, 1::2] = (128 + 0.439 * red - 0.368 * green - 0.071 * blue)[:, ::2]
    planes = [chroma, luma] if encoding in ("yuv422", "uyvy") else [luma, chroma]
    return raw(np.dstack(planes).round().astype(np.uint8), encoding)


def planar(rgb, encoding, padding=0):
    red, green, blue = rgb.astype(float).transpose(2, 0, 1)
    luma = 16 + 0.257 * red + 0.504 * green + 0.098 * blue
    u = 128 - 0.148 * red - 0.291 * green + 0.439 * blue
    v = 128 + 0.439 * red - 0.368 * green - 0.071 * blue
    full = encoding == "nv24"
    chroma = np.dstack([v, u] if encoding == "nv21" else [u, v])[:: 2 - full, :: 2 - full]
    planes = (
        np.pad(luma, ((0, 0), (0, padding))),
        np.pad(chroma.reshape(len(chroma), -1), ((0, 0), (0, padding * (1 + full)))),
    )
    data = np.concatenate([plane.ravel() for plane in planes]).round().astype(np.uint8)
    return IMAGE, {**raw(luma.astype(np.uint8), encoding, padding)[1], "data": data}


def zstd(encoded, pack=gzip.compress):
    """As Jazzy's zstd transport wraps an Image."""
    image = encoded[1]
    fields = (
        *(image[k] for k in ("height", "width", "is_bigendian", "step")),
        len(image["encoding"]),
    )
    head = struct.pack("<IIBII", *fields) + image["encoding"].encode()
    return compressed(head + pack(image["data"].tobytes()), "zstd")


def camera_info(width, height, fx, cx=None, cy=None, d=(), model="plumb_bob", **fields):
    k = np.array([[fx, 0, cx or (width - 1) / 2], [0, fx, cy or (height - 1) / 2], [0, 0, 1.0]])
    p = np.pad(k, ((0, 0), (0, 1))).ravel()
    sizes = {"width": width, "height": height}
    return INFO, {**sizes, "k": k.ravel(), "p": p, "d": d, "distortion_model": model, **fields}


def with_alpha(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], 7, np.uint8)])


def metres(millimetres):
    return millimetres.astype(np.float32) * np.float32(0.001)


EXACT_COLOUR = {
    "rgb8": lambda rgb: raw(rgb, "rgb8"),
    "bgr8 padded": lambda rgb: raw(rgb[..., ::-1], "bgr8", padding=5),
    "rgba8 big-endian": lambda rgb: raw(with_alpha(rgb), "rgba8", big_endian=True),
    "rgb8 padded": lambda rgb: raw(rgb, "rgb8", padding=1),
    "bgra8": lambda rgb: raw(with_alpha(rgb[..., ::-1]), "bgra8"),
    "png": lambda rgb: compressed(png(rgb[..., ::-1]), "rgb8; png compressed bgr8"),
    "rgb16 big-endian": lambda rgb: raw(rgb.astype(np.uint16) * 256, "rgb16", 2, big_endian=True),
    "bgra16": lambda rgb: raw(with_alpha(rgb[..., ::-1]).astype(np.uint16) * 256, "bgra16"),
    "png 16": lambda rgb: compressed(
        png(rgb[..., ::-1].astype(np.uint16) * 256), "rgb16; png compressed bgr16"
    ),
    "tiff": lambda rgb: compressed(cv2.imencode(".tiff", rgb)[1], "rgb8; tiff compressed "),
    "zstd": lambda rgb: zstd(raw(rgb[..., ::-1], "bgr8", padding=2)),
    "png in rgb order": lambda rgb: compressed(png(rgb), "rgb8; png compressed rgb8"),
}
LOSSY_COLOUR = {
    **{e: lambda rgb, e=e: yuv(rgb, e) for e in ("yuv422", "uyvy", "yuv422_yuy2", "yuyv")},
    **{p: lambda rgb, p=p: bayer(rgb, p) for p in ("rggb", "bggr", "gbrg", "grbg")},
    **{e: lambda rgb, e=e: planar(rgb, e) for e in ("nv12", "nv21", "nv24")},
    **{f"{e} padded": lambda rgb, e=e: planar(rgb, e, 4) for e in ("nv12", "nv24")},
    "nv21 zstd": lambda rgb: zstd(planar(rgb, "nv21")),
    "rggb 16 bits": lambda rgb: bayer(rgb.astype(np.uint16) * 257, "rggb"),
    "grbg 12 bits": lambda rgb: bayer(rgb.astype(np.uint16) * 16 + 1, "grbg"),
    "jpeg": lambda rgb: compressed(cv2.imencode(".jpg", rgb[..., ::-1])[1], "jpeg"),
}
DEPTH = {
    "16UC1": lambda mm: raw(mm, "16UC1"),
    "mono16 padded": lambda mm: raw(mm, "mono16", padding=3),
    "16UC1 big-endian": lambda mm: raw(mm, "16UC1", big_endian=True),
    "32FC1": lambda mm: raw(metres(mm), "32FC1"),
    "32FC1 padded big-endian": lambda mm: raw(metres(mm), "32FC1", 6, True),
    "png": lambda mm: compressed(png(mm), "16UC1; png compressed "),
    "32SC1": lambda mm: raw(mm.astype(np.int32), "32SC1"),
    "32FC1 as 64FC1": lambda mm: raw(metres(mm).astype(float), "64FC1"),
    "zstd": lambda mm: zstd(raw(mm, "16UC1", big_endian=True)),
    "zstd, truly": lambda mm: zstd(raw(mm, "16UC1"), zstandard.compress),
    "compressedDepth": lambda mm: compressed_depth(mm, ""),
    "compressedDepth rvl": lambda mm: compressed_depth(mm, "rvl"),
    "compressedDepth png float": lambda mm: compressed_depth(metres(mm), "png"),
    "compressedDepth rvl float": lambda mm: compressed_depth(metres(mm), "rvl"),
}


@contextmanager
def within_caps():
    """For fuzzing. Libraries may reserve what a damaged length claims, but must not touch it."""
    before = time.thread_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield
    assert time.thread_time() - before[0] < 3
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before[1] < 100 * 1024


def message(encoded, **stamp):
    kind, fields = encoded
    return build_message(kind, {"header": header(**stamp), **fields})
