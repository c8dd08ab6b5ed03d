"""What sensors deliver, and the checks on the arrays that callers hand in."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.geometry.depth import in_standard_units
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.rigid import invert

MAX_PIXELS = 4096 * 4096
THUMBNAIL_SIDE = 160
_USUAL_FIELD_OF_VIEW_DEG = 70


@dataclass(frozen=True)
class Pose:
    """Where a sensor is in a world frame whose z points up. Transforms are 4x4, in metres."""

    matrix: np.ndarray
    """Takes points from the sensor's frame, for a camera the optical one, to the world frame."""
    frame: str = "map"
    links: Mapping[str, np.ndarray] = field(default_factory=dict)
    """From other fixed frames to the world frame: odometry's, and a surfaces file's."""
    odom_frame: str | None = None
    """The one of `links` that never jumps."""
    floor_z: float | None = 0.0
    """None if the world frame is not level, as that of a camera's own odometry."""
    serial: int = field(default_factory=itertools.count().__next__, compare=False, repr=False)
    """Orders poses by when they were made, which tells whose `links` are the newest."""

    @property
    def is_finite(self) -> bool:
        return all(math.isfinite(each.sum()) for each in (self.matrix, *self.links.values()))

    @property
    def down(self) -> np.ndarray:
        """In the sensor's frame."""
        return -self.matrix[2, :3]


@dataclass(frozen=True)
class Frame:
    """`rgb` is HxWx3 uint8; `depth`, registered to it, is uint16 mm or float32 m."""

    rgb: np.ndarray
    depth: np.ndarray | None = None
    intrinsics: Intrinsics | None = None
    """Of the depth image."""
    stamp_s: float = 0.0
    pose: Pose | None = None
    rotation: int = 0
    """Degrees by which the picture must turn clockwise to be upright. 0 leaves it to the
    segmenter's setting, or else to the pose."""
    camera: str = ""
    """Tells apart the cameras that share a tracker."""
    raw_depth: tuple[np.ndarray, float] | None = None
    """The depth as it came and its unit in metres, if that is unusual. Outputs return to it."""

    def with_pose(self, pose: Pose) -> Frame:
        located = replace(self, pose=pose)
        vars(located)["thumbnail"] = self.thumbnail  # So that it is made only once.
        return located

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """The picture in grey, `THUMBNAIL_SIDE` pixels along its longer side."""
        scale = THUMBNAIL_SIDE / max(self.rgb.shape[:2])
        height, width = (2 * max(round(side * scale), 8) for side in self.rgb.shape[:2])
        grey = cv2.cvtColor(cv2.resize(self.rgb, (width, height)), cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (width // 2, height // 2))


def make_frame(
    rgb: np.ndarray,
    depth: np.ndarray | None = None,
    intrinsics: Intrinsics | None = None,
    depth_unit: float | None = None,
    **fields: Any,
) -> Frame:
    """A checked frame. `depth_unit` is in metres, and `fields` are further ones of `Frame`."""
    rgb, depth = checked_pair(rgb, depth)
    if not isinstance(intrinsics, Intrinsics | None):
        raise MirrorSegError("intrinsics has the wrong type; pass Intrinsics(fx, fy, cx, cy).")
    if depth is None or depth_unit is None:
        return Frame(rgb, depth, intrinsics, **fields)
    if not 0 < depth_unit < math.inf:
        raise MirrorSegError(
            f"depth_unit is {depth_unit}; give the metres in one unit of depth, such as 0.0001."
        )
    standard = in_standard_units(depth, depth_unit)
    raw_depth = None if standard is depth else (depth, depth_unit)
    return Frame(rgb, standard, intrinsics, raw_depth=raw_depth, **fields)


def checked_pose(pose: Pose | np.ndarray | None) -> Pose | None:
    """A bare matrix leads to the frame `map`."""
    if pose is None or isinstance(pose, Pose):
        return pose
    matrix = np.array(pose, float)
    is_rigid = matrix.shape == (4, 4) and np.allclose(invert(matrix) @ matrix, np.eye(4), atol=1e-2)
    if not is_rigid:
        raise MirrorSegError(
            "pose is no rigid transform; pass a 4x4 matrix from the optical frame to the world."
        )
    return Pose(matrix)


def check_stamp_and_pose(frame: Frame) -> None:
    if not math.isfinite(frame.stamp_s) or (frame.pose and not frame.pose.is_finite):
        raise MirrorSegError("The frame's stamp or pose is not finite; fix the clock or odometry.")


def intrinsics_or_usual(intrinsics: Intrinsics | None, shape: tuple[int, ...]) -> Intrinsics:
    """Planes are flat in inverse depth whatever the focal length, so a guess at it serves."""
    return intrinsics or Intrinsics.from_field_of_view(_USUAL_FIELD_OF_VIEW_DEG, *shape[1::-1])


@dataclass(frozen=True)
class Scan:
    """A 2D lidar's beams, which lie in its x-y plane. Special ranges follow REP 117."""

    ranges: np.ndarray
    """float32 metres."""
    angles: np.ndarray
    """Radians from x towards y."""
    range_min: float
    range_max: float
    stamp_s: float = 0.0
    pose: Pose | None = None

    @cached_property
    def rays(self) -> np.ndarray:
        """Unit vectors (3, beams)."""
        return np.array([np.cos(self.angles), np.sin(self.angles), 0 * self.angles], np.float32)


def same_shape(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether two sizes can show the same view at different scales."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.02


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise MirrorSegError(
            f"A {width}x{height} frame is empty or above the limit of {MAX_PIXELS} pixels; "
            "choose another camera resolution."
        )


def _describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return f"a {type(value).__name__}"


def _checked_rgb(rgb: np.ndarray) -> np.ndarray:
    if not (isinstance(rgb, np.ndarray) and rgb.dtype == np.uint8 and rgb.shape[2:] == (3,)):
        raise MirrorSegError(f"rgb is {_describe(rgb)}; pass an HxWx3 uint8 NumPy array.")
    check_size(rgb.shape[1], rgb.shape[0])
    return rgb


def checked_depth(depth: np.ndarray) -> np.ndarray:
    """The same values, packed and in this machine's byte order."""
    usable = isinstance(depth, np.ndarray) and depth.dtype.type in (np.uint16, np.float32)
    if not usable or depth.ndim != 2:
        raise MirrorSegError(
            f"depth is {_describe(depth)}; pass an HxW NumPy array of uint16 millimetres "
            "or float32 metres."
        )
    check_size(depth.shape[1], depth.shape[0])
    return np.require(depth, depth.dtype.type, ["ALIGNED", "C_CONTIGUOUS"])


def checked_mask(mask: np.ndarray, depth: np.ndarray) -> np.ndarray:
    usable = isinstance(mask, np.ndarray) and mask.dtype.kind in "bui"
    if not usable or mask.shape != depth.shape:
        raise MirrorSegError(
            f"mask is {_describe(mask)}; pass a bool or integer array of shape {depth.shape}."
        )
    return np.ascontiguousarray(mask != 0)


def checked_pair(rgb: np.ndarray, depth: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    rgb = _checked_rgb(rgb)
    if depth is None:
        return rgb, None
    depth = checked_depth(depth)
    check_same_view(rgb, depth, "register depth to colour")
    return rgb, depth


def check_same_view(rgb: np.ndarray, depth: np.ndarray, fix: str) -> None:
    if not same_shape(rgb.shape, depth.shape):
        raise MirrorSegError(
            f"Colour is {rgb.shape[1]}x{rgb.shape[0]} but depth is {depth.shape[1]}x"
            f"{depth.shape[0]}, so they show different views; {fix}."
        )
