"""Lens distortion, and the pinhole image that holds the same view."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.geometry.intrinsics import Intrinsics

Size = tuple[int, int]
"""Width and height."""

NEGLIGIBLE_RAD = 0.002
"""Distortion that turns no ray farther than this, 4 mm at 2 m, is ignored."""
_WIDEST_TANGENT = 2.2
"""The pinhole image reaches at most 65 degrees from the axis."""
_MAX_PINHOLE_SIDE = 960
_ROUND_TRIP_PX = 3.0
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.02)
_UNDISTORT_POINTS = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # Merged in OpenCV 5.


@dataclass(frozen=True)
class Calibration:
    """Of one image as it is sent, after any cropping, binning or rectification."""

    size: Size
    intrinsics: Intrinsics
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients; empty for a pinhole camera."""
    fisheye: bool = False

    def resized(self, size: Size) -> Calibration:
        factors = size[0] / self.size[0], size[1] / self.size[1]
        return replace(self, size=size, intrinsics=self.intrinsics.resized(*factors))

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """For pixels (n, 2), x / z and y / z of their rays."""
        model = pixels[:, None], self.intrinsics.matrix, np.array(self.distortion)
        if self.fisheye:
            return cv2.fisheye.undistortPoints(*model)[:, 0]
        return _UNDISTORT_POINTS(*model, R=None, P=None, criteria=_CRITERIA).reshape(-1, 2)

    def distort(self, tangents: np.ndarray) -> np.ndarray:
        """The inverse of `undistort`, for a few points."""
        rays, still = np.insert(tangents, 2, 1, axis=1)[:, None], np.zeros(3)
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        pixels = project(rays, still, still, self.intrinsics.matrix, np.array(self.distortion))[0]
        return pixels.reshape(-1, 2)


def _grid(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(columns, rows), -1)


def _pixels(size: Size) -> np.ndarray:
    return _grid(*(np.arange(side, dtype=np.float32) for side in size))


@lru_cache(maxsize=16)
def pinhole_of(camera: Calibration) -> Calibration:
    """The distortion-free camera that just holds this one's view."""
    if not camera.distortion:
        return camera
    pixels = _grid(*(np.linspace(0, side - 1, 33) for side in camera.size)).reshape(-1, 2)
    tangents = camera.undistort(pixels)
    if np.abs(tangents - camera.intrinsics.rays(*pixels.T)[:, :2]).max() < NEGLIGIBLE_RAD:
        return Calibration(camera.size, camera.intrinsics)
    # In the corners of a wide lens the model may have no inverse.
    sound = np.abs(camera.distort(tangents) - pixels).max(1) < 1
    if sound.mean() < 0.25:
        raise MirrorSegError(
            "CameraInfo's distortion coefficients describe no lens; calibrate the camera."
        )
    tangents = np.clip(tangents[sound], -_WIDEST_TANGENT, _WIDEST_TANGENT)
    low, span = tangents.min(0), np.maximum(np.ptp(tangents, axis=0), 1e-3)
    size = np.maximum(np.array(camera.size) * min(_MAX_PINHOLE_SIDE / max(camera.size), 1), 2)
    size = size.round()
    focal = (size - 1) / span
    intrinsics = Intrinsics(*focal.tolist(), *(-low * focal).tolist())
    return Calibration((int(size[0]), int(size[1])), intrinsics)


def is_distorted(camera: Calibration) -> bool:
    return pinhole_of(camera).intrinsics != camera.intrinsics


def _forward_map(camera: Calibration, pinhole: Calibration) -> np.ndarray:
    """For each pixel of `pinhole`, where `camera` sees its ray."""
    make = (cv2.fisheye if camera.fisheye else cv2).initUndistortRectifyMap
    model = camera.intrinsics.matrix, np.array(camera.distortion), np.eye(3)
    return np.dstack(make(*model, pinhole.intrinsics.matrix, pinhole.size, cv2.CV_32FC1))


def _nearest_map(there: np.ndarray, back: np.ndarray, tolerance_px: float) -> np.ndarray:
    """`there` in whole pixels, pointing outside the image wherever `back` does not undo it."""
    whole = np.clip(np.nan_to_num(there, nan=-1), -1, 2**15 - 1).round().astype(np.int16)
    returned = cv2.remap(back, whole, None, cv2.INTER_NEAREST, borderValue=(-1e6, -1e6))
    error = np.abs(returned - _pixels((there.shape[1], there.shape[0]))).max(2)
    whole[~(error < tolerance_px)] = -1
    return whole


@lru_cache(maxsize=8)
def _nearest_maps(camera: Calibration) -> tuple[np.ndarray, np.ndarray]:
    pinhole = pinhole_of(camera)
    forward = _forward_map(camera, pinhole)
    tangents = camera.undistort(_pixels(camera.size).reshape(-1, 2))
    matrix = pinhole.intrinsics.matrix.astype(np.float32)
    backward = (tangents * matrix.diagonal()[:2] + matrix[:2, 2]).reshape(*camera.size[::-1], 2)
    ratio = camera.intrinsics.fx / pinhole.intrinsics.fx
    tolerance_px = _ROUND_TRIP_PX * max(ratio, 1 / ratio)
    return (
        _nearest_map(forward, backward, tolerance_px),
        _nearest_map(backward, forward, tolerance_px),
    )


@lru_cache(maxsize=8)
def _linear_maps(camera: Calibration, pinhole: Calibration) -> tuple[np.ndarray, np.ndarray]:
    return cv2.convertMaps(_forward_map(camera, pinhole), None, cv2.CV_16SC2)


def undistort_depth(depth: np.ndarray, camera: Calibration) -> np.ndarray:
    """As `pinhole_of(camera)` would see it, with 0 outside the lens's view."""
    return cv2.remap(depth, _nearest_maps(camera)[0], None, cv2.INTER_NEAREST)


def undistort_colour(rgb: np.ndarray, camera: Calibration) -> np.ndarray:
    """`rgb` shows the view of `camera` at any scale. Its edge is continued outside that view."""
    maps = _linear_maps(camera.resized((rgb.shape[1], rgb.shape[0])), pinhole_of(camera))
    return cv2.remap(rgb, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def redistort(image: np.ndarray, camera: Calibration) -> np.ndarray:
    """An image of `pinhole_of(camera)` as `camera` would see it, with 0 where it shows nothing."""
    return cv2.remap(image, _nearest_maps(camera)[1], None, cv2.INTER_NEAREST)
