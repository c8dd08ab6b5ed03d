"""sensor_msgs/CameraInfo: its region of interest, binning, rectification and distortion model."""

from __future__ import annotations

import re

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import same_shape
from mirror_seg_core.geometry.distortion import Calibration, Size, pinhole_of
from mirror_seg_core.geometry.intrinsics import Intrinsics, rescaling
from mirror_seg_core.messages.images import Message

_OFF_CENTRE = 0.10
"""A share of the image. Real cameras are within about 0.06; a 640 K on 848 pixels is at 0.12."""
_FOCAL_RANGE = (0.1, 20.0)
"""In image widths: fields of view from 157 to 3 degrees."""
_SAME_LENS = 0.025
"""Focal lengths and principal points within this share of the image belong to one camera."""
_RADIAL = re.compile("plumb.?bob|rational|brown|radtan|^$")
_FISHEYE = re.compile("equidistant|fisheye|kannala")


def calibration_field(info: Message, name: str) -> np.ndarray:
    """CameraInfo's d, k, r or p, which ROS 1 spells in capitals."""
    return np.array(getattr(info, name if hasattr(info, name) else name.upper()), float)


def _window(info: Message, size: Size) -> tuple[int, int, int, int]:
    """Left, top, width and height of the part of the sensor that an image of this size shows."""
    roi, whole = info.roi, (info.width, info.height)
    if roi.width and roi.height and size != whole:
        return roi.x_offset, roi.y_offset, roi.width, roi.height
    return 0, 0, *whole


def fits(info: Message, size: Size) -> bool:
    """Whether an image of this size can be what `info` describes, at any scale."""
    width, height = _window(info, size)[2:]
    binned = width * max(info.binning_y, 1), height * max(info.binning_x, 1)
    shapes = binned, (width, height)
    return bool(width and height and all(size)) and any(same_shape(s, size) for s in shapes)


def calibration_matrix(info: Message, name: str, width: int, height: int) -> np.ndarray:
    """CameraInfo's k (3x3) or p (3x4), for an image of this size. An empty p is made from k."""
    matrix = calibration_field(info, name).reshape(3, -1)
    if not matrix.any():
        matrix[:, :3] = calibration_field(info, "k").reshape(3, 3)
    left, top, *window = _window(info, (width, height))
    crop = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
    return rescaling(width / (window[0] or 1), height / (window[1] or 1)) @ crop @ matrix


def _intrinsics(matrix: np.ndarray) -> Intrinsics:
    return Intrinsics(*matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())


def _check_belongs(info: Message) -> None:
    camera = _intrinsics(calibration_field(info, "k").reshape(3, 3))
    offsets = np.array([camera.cx / info.width, camera.cy / info.height]) - 0.5
    image = f"a {info.width}x{info.height} image"
    if np.abs(offsets).max() > _OFF_CENTRE:
        raise MirrorSegError(
            f"CameraInfo's principal point ({camera.cx:.0f}, {camera.cy:.0f}) is far from the "
            f"centre of {image}, so its K is for another size; give the driver or simulator the "
            "intrinsics of this resolution, or describe a crop in CameraInfo's roi."
        )
    if not all(_FOCAL_RANGE[0] < f / info.width < _FOCAL_RANGE[1] for f in (camera.fx, camera.fy)):
        raise MirrorSegError(
            f"CameraInfo's focal lengths ({camera.fx:.4g}, {camera.fy:.4g}) cannot be in pixels of "
            f"{image}; calibrate the camera."
        )


def _distortion(info: Message) -> tuple[tuple[float, ...], bool]:
    """The coefficients as OpenCV takes them, and whether they are a fisheye's."""
    values, model = calibration_field(info, "d"), info.distortion_model.lower()
    fisheye = bool(_FISHEYE.search(model))
    if not (fisheye or values.any()) or model == "none":
        return (), False
    count = 4 if fisheye else 14
    usable = np.isfinite(values).all() and not values[count:].any()
    if not (usable and (fisheye or _RADIAL.search(model))):
        raise MirrorSegError(
            f"CameraInfo's distortion model {info.distortion_model!r} with {len(values)} "
            "coefficients is not supported; use rectified images, or calibrate as plumb_bob, "
            "rational_polynomial or equidistant."
        )
    return (*values.tolist(), *[0.0] * count)[:count], fisheye


def decode_calibration(info: Message, size: Size, rectified: bool = False) -> Calibration:
    """For an image of this size. A rectified one follows P, and any other K and D."""
    if not fits(info, size):
        width, height = _window(info, size)[2:]
        raise MirrorSegError(
            f"CameraInfo is for {width}x{height} but its image is {size[0]}x{size[1]}; "
            "take the camera_info topic that belongs to this image."
        )
    _check_belongs(info)
    distortion = calibration_field(info, "d").any() or _FISHEYE.search(info.distortion_model)
    if rectified and distortion:
        return Calibration(size, _intrinsics(calibration_matrix(info, "p", *size)))
    camera = Calibration(
        size, _intrinsics(calibration_matrix(info, "k", *size)), *_distortion(info)
    )
    pinhole_of(camera)  # Refuses coefficients that cannot be inverted.
    return camera


def same_view(first: Calibration, second: Calibration, tolerance: float = _SAME_LENS) -> bool:
    """Whether two images show the same rays, at whatever scales."""
    a, b = first.intrinsics, second.resized(first.size).intrinsics
    differences = (
        a.fx / b.fx - 1,
        a.fy / b.fy - 1,
        (a.cx - b.cx) / first.size[0],
        (a.cy - b.cy) / first.size[1],
    )
    return max(map(abs, differences)) <= tolerance


def _sensor(info: Message) -> Calibration:
    matrix = calibration_field(info, "k").reshape(3, 3)
    return Calibration((max(info.width, 1), max(info.height, 1)), _intrinsics(matrix))


def same_sensor(first: Message, second: Message) -> bool:
    """Whether two CameraInfos come from one calibration, whatever part of the image each keeps."""
    try:
        return same_view(_sensor(first), _sensor(second))
    except MirrorSegError:
        return False
