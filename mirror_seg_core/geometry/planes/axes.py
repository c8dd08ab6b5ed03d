"""Which way is down, and which ways the walls run, from the flat parts of a depth image.

Reflections help: a mirror on a wall keeps floors level, and walls upright and in their directions.
"""

from __future__ import annotations

import cmath
from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.patches import find_patches


@dataclass(frozen=True)
class Gravity:
    """What is known of the vertical before the depth is looked at."""

    down: np.ndarray
    """A unit vector in the optical frame: from the pose, or else the picture's own down."""
    height_m: float | None = None
    """Of the camera above the floor. With it, `down` is from the pose, and exact."""


UPRIGHT = Gravity(np.array([0.0, 1.0, 0.0]))


@dataclass(frozen=True)
class Axes:
    """Unit vectors at right angles, in the camera's optical frame."""

    down: np.ndarray
    walls: np.ndarray
    """The two directions (2, 3) that most walls face."""
    squareness: float
    """From 0 to 1: how well the walls keep to them."""


def estimate_axes(depth: np.ndarray, intrinsics: Intrinsics, gravity: Gravity = UPRIGHT) -> Axes:
    planes = find_patches(depth, intrinsics).planes
    normals = planes / np.sqrt((planes * planes).sum(0))
    down = _down(normals, gravity.down) if gravity.height_m is None else gravity.down
    x, y, z = down.tolist()
    level = np.array([[y, -x, 0], [x * z, y * z, -x * x - y * y]]) / max(np.hypot(x, y), 1e-6)
    sideways, forward = level @ normals[:, np.abs(down @ normals) < 0.25]
    # Four times a wall's bearing is the same for all the walls of a square room.
    mean = np.square(np.square(sideways + 1j * forward)).sum() / (len(forward) + 10)
    turn = cmath.rect(1, cmath.phase(mean) / 4)
    cos, sin = turn.real, turn.imag
    return Axes(down, np.array([[cos, sin], [-sin, cos]]) @ level, float(abs(mean)))


def _down(normals: np.ndarray, assumed: np.ndarray) -> np.ndarray:
    """The direction, near the `assumed` one, that most surfaces lie along or across."""
    down = assumed
    for limit in (0.6, 0.3, 0.15):
        along = np.abs(down @ normals)
        weights = (along < limit) - 1.0 * (along > np.sqrt(1 - limit**2))
        # The last term keeps the estimate where it is when the surfaces leave it open.
        cost = (normals * weights) @ normals.T - 3 * down * down[:, None]
        best = cv2.eigen(cost)[2][2]
        down = best if best @ assumed > 0 else -best
    return down
