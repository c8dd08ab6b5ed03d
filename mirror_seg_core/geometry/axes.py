"""Which way is down, and which ways the walls run, from the flat parts of a depth image.

Reflections help: a mirror on a wall keeps floors level, and walls upright and in their directions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics

_COLUMNS = 32


@dataclass(frozen=True)
class Axes:
    """Unit vectors at right angles, in the camera's optical frame."""

    down: np.ndarray
    walls: np.ndarray
    """The two directions (2, 3) that most walls face."""
    squareness: float
    """From 0 to 1: how well the walls keep to them."""


def estimate_axes(depth: np.ndarray, lens: Intrinsics) -> Axes:
    normals = _normals(depth, lens)
    down = _down(normals)
    x, y, z = down.tolist()
    level = np.array([[y, -x, 0], [x * z, y * z, -x * x - y * y]]) / max(np.hypot(x, y), 1e-6)
    sideways, forward = level @ normals[:, np.abs(down @ normals) < 0.25]
    # Four times a wall's bearing is the same for all the walls of a square room.
    mean = ((sideways + 1j * forward) ** 4).sum() / (len(forward) + 10)
    cos, sin = np.cos(np.angle(mean) / 4), np.sin(np.angle(mean) / 4)
    return Axes(down, np.array([[cos, sin], [-sin, cos]]) @ level, float(abs(mean)))


def _normals(depth: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """Unit normals (3, n) on a coarse grid, where the surface is flat."""
    step = max(1, max(depth.shape) // _COLUMNS)
    inverse = to_inverse(depth[step // 2 :: step, step // 2 :: step])
    centre = inverse[1:-1, 1:-1]
    left, right = inverse[1:-1, :-2], inverse[1:-1, 2:]
    above, below = inverse[:-2, 1:-1], inverse[2:, 1:-1]
    flat = np.abs(left + right - 2 * centre) + np.abs(above + below - 2 * centre) < 0.02 * centre
    rows, columns = np.nonzero(flat)
    a = (right - left)[flat] * (lens.fx / (2 * step))
    b = (below - above)[flat] * (lens.fy / (2 * step))
    x = ((columns + 1) * step + step // 2 - lens.cx) / lens.fx
    y = ((rows + 1) * step + step // 2 - lens.cy) / lens.fy
    normals = np.array([a, b, centre[flat] - a * x - b * y])
    return normals / np.sqrt((normals * normals).sum(0))


def _down(normals: np.ndarray) -> np.ndarray:
    """The direction, near the image's down, that most surfaces lie along or across."""
    down = np.array([0.0, 1.0, 0.0])
    for limit in (0.6, 0.3, 0.15):
        along = np.abs(down @ normals)
        weights = (along < limit) - 1.0 * (along > np.sqrt(1 - limit**2))
        # The last term keeps the estimate where it is when the surfaces leave it open.
        cost = (normals * weights) @ normals.T - 3 * np.outer(down, down)
        best = np.linalg.eigh(cost)[1][:, 0]
        down = best if best[1] > 0 else -best
    return down
