"""What sensors deliver, and the checks on the arrays that callers hand in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.geometry.intrinsics import Intrinsics

MAX_PIXELS = 4096 * 4096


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
    floor_z: float = 0.0


@dataclass(frozen=True)
class Frame:
    """`rgb` is HxWx3 uint8; `depth`, registered to it, is uint16 mm or float32 m."""

    rgb: np.ndarray
    depth: np.ndarray | None = None
    intrinsics: Intrinsics | None = None
    """Of the depth image."""
    stamp_s: float = 0.0
    pose: Pose | None = None
    rotation: int | None = None
    """Degrees by which the picture must turn clockwise to be upright. None leaves it to the pose,
    or else to the segmenter's setting."""
    camera: str = ""
    """Tells apart the cameras that share a tracker."""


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
