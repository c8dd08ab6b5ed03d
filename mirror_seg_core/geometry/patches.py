"""The flat parts of a depth image, on a coarse grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics

_COLUMNS = 32


@dataclass(frozen=True)
class Patches:
    flat: np.ndarray
    """Where the surface is flat, on the grid without its outer ring."""
    rays: np.ndarray
    """(3, n), to those points."""
    planes: np.ndarray
    """(3, n): the p at each for which p . ray is the inverse depth nearby."""


def _step(depth: np.ndarray) -> int:
    return max(1, max(depth.shape) // _COLUMNS)


def inverse_grid(depth: np.ndarray) -> np.ndarray:
    step = _step(depth)
    return to_inverse(depth[step // 2 :: step, step // 2 :: step])


def find_patches(depth: np.ndarray, intrinsics: Intrinsics) -> Patches:
    step, inverse = _step(depth), inverse_grid(depth)
    centre = inverse[1:-1, 1:-1]
    left, right = inverse[1:-1, :-2], inverse[1:-1, 2:]
    above, below = inverse[:-2, 1:-1], inverse[2:, 1:-1]
    bend = np.abs(left + right - 2 * centre) + np.abs(above + below - 2 * centre)
    flat = bend < 0.02 * centre + 0.005
    rows, columns = np.nonzero(flat)
    rays = intrinsics.rays((columns + 1) * step + step // 2, (rows + 1) * step + step // 2).T
    a = (right - left)[flat] * (intrinsics.fx / (2 * step))
    b = (below - above)[flat] * (intrinsics.fy / (2 * step))
    return Patches(flat, rays, np.array([a, b, centre[flat] - a * rays[0] - b * rays[1]]))
