"""Photos and videos as phones and cameras save them: turned by their metadata, and large."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import decode_image, image_header
from mirror_seg_core.frame import MAX_PIXELS

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
_ORIENTATION_TAG = 0x0112
_CLOCKWISE_DEGREES = {3: 180, 6: 90, 8: 270}
_REDUCED = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
}


def _within_limit(bgr: np.ndarray) -> np.ndarray:
    height, width = bgr.shape[:2]
    if (factor := math.sqrt(MAX_PIXELS / (width * height))) < 1:
        size = max(int(width * factor), 1), max(int(height * factor), 1)
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def exif_rotation(path: Path) -> int:
    """Degrees by which the stored pixels must turn clockwise to be upright."""
    header = image_header(path)
    exif = header.getexif() if header.format != "PNG" or "exif" in header.info else {}
    return _CLOCKWISE_DEGREES.get(exif.get(_ORIENTATION_TAG, 1), 0)


def read_photo(path: Path, upright: bool = True) -> np.ndarray:
    """RGB, as a viewer shows it or as it is stored. Above `MAX_PIXELS` it is scaled down."""
    width, height = image_header(path).size
    divisor = next((d for d in _REDUCED if width * height <= MAX_PIXELS * d * d), max(_REDUCED))
    flags = _REDUCED[divisor] | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    return _within_limit(decode_image(path, flags))


def _open_video(path: Path) -> cv2.VideoCapture:
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return video


def count_frames(path: Path) -> int:
    """As the container states it, which may be an estimate."""
    return max(int(_open_video(path).get(cv2.CAP_PROP_FRAME_COUNT)), 1)


def read_video(path: Path) -> Iterator[np.ndarray]:
    """Upright RGB frames. Raises after the last one if the file ends far too early."""
    video, count = _open_video(path), 0
    stated = video.get(cv2.CAP_PROP_FRAME_COUNT)
    while (frame := video.read()[1]) is not None:
        count += 1
        yield _within_limit(frame)
    if not count:
        raise MirrorSegError(
            f"{path} is damaged, or its codec is not supported; save it again as H.264 in MP4."
        )
    if count < 0.9 * stated - 2 and path.suffix.lower() in (".mp4", ".mov", ".m4v"):
        raise MirrorSegError(f"{path} ends after {count} of {stated:.0f} frames; copy it again.")
