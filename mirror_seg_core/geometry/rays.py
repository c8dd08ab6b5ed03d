"""Rays against flat surfaces: the one operation behind images, scans and clouds."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.rigid import cross

_NEXT_CORNER = np.array([1, 2, 3, 0])
_TALL_M = 100.0


def cast(quads: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Where rays (3, r) from the origin meet convex quadrilaterals (q, 4, 3), from either side.

    Gives (q, r) multiples of each ray, and infinity for a miss. A triangle repeats a corner.
    """
    # The origin and each edge span a plane; a ray hits if it lies inside all four of them.
    sides = cross(quads, quads.take(_NEXT_CORNER, 1))
    normals = sides.sum(1)
    heights = (normals * quads[:, 0]).sum(1)[:, None]
    planes = np.concatenate([sides, normals[:, None]], 1) * np.sign(heights)[..., None]
    products = (planes.reshape(-1, 3).astype(rays.dtype) @ rays).reshape(len(quads), 5, -1)
    hits = (products[:, :4].min(1) >= 0) & (products[:, 4] > 0)
    ranges = np.full(hits.shape, np.inf, rays.dtype)
    return np.divide(np.abs(heights).astype(rays.dtype), products[:, 4], out=ranges, where=hits)


def first_hit(quads: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """(r,): the nearest of `cast`."""
    return cast(quads, rays).min(0) if len(quads) else np.full(rays.shape[1], np.inf, rays.dtype)


def footprints(quads: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(q, 2, 3): the ends of the line that each quadrilateral draws on a level plane through the
    origin. For a leaning one, that is the longest such line."""
    level = quads - (quads @ down)[..., None] * down
    each = np.arange(len(quads))
    first = level[each, np.square(level - level[:, :1]).sum(2).argmax(1)]
    second = level[each, np.square(level - first[:, None]).sum(2).argmax(1)]
    return np.stack([first, second], 1)


def as_walls(quads: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Quadrilaterals as a 2D costmap holds them: upright, and of any height."""
    ends = footprints(quads, down)
    return np.concatenate([ends + _TALL_M * down, ends[:, ::-1] - _TALL_M * down], 1)


@lru_cache(maxsize=16)
def pixel_rays(intrinsics: Intrinsics, shape: tuple[int, ...], step: int) -> np.ndarray:
    """float32 (3, rows, columns) with z = 1, through the pixels `[::step, ::step]`."""
    rows, columns = np.mgrid[: shape[0] : step, : shape[1] : step]
    return np.ascontiguousarray(np.moveaxis(intrinsics.rays(columns, rows), 2, 0), np.float32)


def may_be_in_view(quads: np.ndarray, intrinsics: Intrinsics, shape: tuple[int, ...]) -> np.ndarray:
    """(q,): False for those, in the optical frame, that lie wholly beyond one edge of the image."""
    return (quads @ frustum(intrinsics, shape).T > 0).any(1).all(1)


@lru_cache(maxsize=16)
def frustum(intrinsics: Intrinsics, shape: tuple[int, ...]) -> np.ndarray:
    """(5, 3): a point of the optical frame is in view if its product with each row is positive."""
    across, downward, ahead = intrinsics.matrix + np.outer((0.5, 0.5, 0), (0, 0, 1))
    return np.array(
        [across, downward, ahead, shape[1] * ahead - across, shape[0] * ahead - downward]
    )
