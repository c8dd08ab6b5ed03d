"""Point clouds that mark and clear a costmap layer holding mirrors alone."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.geometry.intrinsics import Intrinsics

_COLUMNS, _ROWS = 160, 40
"""At most this many samples across and down: a costmap needs little height resolution."""


def _thin(
    repaired: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics
) -> tuple[np.ndarray, np.ndarray]:
    """Points (rows, columns, 3), zero where nothing was measured, and which are mirror."""
    height, width = repaired.shape
    down, across = -(-height // _ROWS), -(-width // _COLUMNS)
    grid = np.s_[down // 2 : height : down, across // 2 : width : across]
    rows, columns = np.mgrid[grid]
    points = intrinsics.rays(columns, rows) * to_metres(repaired[grid])[..., None]
    return points.astype(np.float32), mask[grid]


def obstacle_points(repaired: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """Thinned points (n, 3) on the mirrors: float32 metres in the optical frame."""
    points, on_mirror = _thin(repaired, mask, intrinsics)
    return points[on_mirror]


def clearing_points(
    repaired: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics, held: np.ndarray | None = None
) -> np.ndarray:
    """For each image column, the point (n, 3) up to which no mirror stands.

    That is its nearest mirror point or, without one, its farthest measurement. Columns that
    `held` (one bool for each) says showed a mirror a moment ago, and now do not, clear nothing.
    """
    points, on_mirror = _thin(repaired, mask, intrinsics)
    has_mirror, z = on_mirror.any(0), points[..., 2]
    rows = np.where(has_mirror, np.where(on_mirror, z, np.inf).argmin(0), z.argmax(0))
    ends = points[rows, np.arange(len(rows))]
    wanted = ends[:, 2] > 0
    if held is not None:
        across = -(-len(held) // _COLUMNS)
        wanted &= has_mirror | ~held[across // 2 :: across]
    return ends[wanted]
