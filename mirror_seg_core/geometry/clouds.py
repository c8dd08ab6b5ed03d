"""Thinned point clouds of a depth image: float32 metres in the optical frame."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from mirror_seg_core.geometry.depth import FARTHEST_M, in_standard_units, to_metres
from mirror_seg_core.geometry.intrinsics import Intrinsics

_COLUMNS, _ROWS = 160, 40
"""At most this many samples across and down: a costmap needs little height resolution."""


@lru_cache(maxsize=16)
def _grid(
    intrinsics: Intrinsics, shape: tuple[int, ...], on_its_side: bool
) -> tuple[tuple[slice, slice], np.ndarray]:
    counts = (_COLUMNS, _ROWS) if on_its_side else (_ROWS, _COLUMNS)
    down, across = (-(-side // count) for side, count in zip(shape, counts, strict=True))
    grid = np.s_[down // 2 : shape[0] : down, across // 2 : shape[1] : across]
    rows, columns = np.mgrid[grid]
    return grid, intrinsics.rays(columns, rows).astype(np.float32)


def thin_points(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: Intrinsics,
    depth_unit: float | None = None,
    on_its_side: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Points (rows, columns, 3), zero where nothing was measured, and which are in `mask`.

    Columns run upright in the world, also for a camera `on_its_side`.
    """
    grid, rays = _grid(intrinsics, depth.shape, on_its_side)
    metres = to_metres(in_standard_units(depth[grid], depth_unit))
    points = rays * np.minimum(metres, FARTHEST_M)[..., None]
    return (points.swapaxes(0, 1), mask[grid].T) if on_its_side else (points, mask[grid])


def obstacle_points(
    repaired: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics, depth_unit: float | None = None
) -> np.ndarray:
    """Points (n, 3) on the mirrors in view."""
    points, on_mirror = thin_points(repaired, mask, intrinsics, depth_unit)
    return points[on_mirror]


def column_ends(points: np.ndarray, on_mirror: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `thin_points`, its nearest mirror point (n, 3) or else its farthest
    measurement, and whether that is a mirror's. Columns without either are left out."""
    has_mirror, z = np.asarray(on_mirror.any(0)), points[..., 2]
    rows = np.where(has_mirror, np.where(on_mirror, z, np.inf).argmin(0), z.argmax(0))
    ends = points[rows, np.arange(len(rows))]
    measured = ends[:, 2] > 0
    return ends[measured], has_mirror[measured]
