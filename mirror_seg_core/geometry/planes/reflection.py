"""Fold a mirror's reflection back through a plane: with the right one, it lands on the room."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.border import Samples

_ROOM_COLUMNS = 16
_REFLECTED_SHARE = 0.06
"""A point is folded if it lies behind the plane by this share of its depth."""
_NEAREST_M = 0.1
_LANDED_SHARE = 0.04
"""A folded point lands within this share of the depth that is measured there."""


@dataclass(frozen=True)
class Scene:
    """A frame, of which the pixels outside `mask` show the room itself."""

    depth: np.ndarray
    mask: np.ndarray
    intrinsics: Intrinsics

    @cached_property
    def room(self) -> np.ndarray:
        """Points (n, 3): an even spread of the measured pixels outside the mask."""
        step = max(1, max(self.depth.shape) // _ROOM_COLUMNS)
        grid = np.s_[step // 2 :: step, step // 2 :: step]
        inverse = to_inverse(self.depth[grid])
        rows, columns = np.nonzero((inverse > 0) & ~self.mask[grid])
        rays = self.intrinsics.rays(columns * step + step // 2, rows * step + step // 2)
        return rays.astype(np.float32) / inverse[rows, columns, None]

    def fold(self, reflection: Samples, planes: np.ndarray) -> np.ndarray:
        """For each of n candidates, the share of the reflection that lands on a measured surface.
        Most of it lands out of view.

        `planes` (3, samples, n) gives each sample its own plane, or (3, 1, n) the same to all.
        """
        points = (reflection.rays.T / reflection.inverse)[..., None]
        beyond = (planes * points).sum(0) - 1
        x, y, z = points - planes * (2 * beyond / (planes * planes).sum(0))
        z[~((beyond > _REFLECTED_SHARE) & (z > _NEAREST_M))] = np.nan
        columns = self.intrinsics.fx * x / z + self.intrinsics.cx
        rows = self.intrinsics.fy * y / z + self.intrinsics.cy
        height, width = self.depth.shape
        seen = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        pixels = rows[seen].astype(int), columns[seen].astype(int)
        ratios = z[seen] * to_inverse(self.depth[pixels])
        landed = np.zeros_like(seen)
        landed[seen] = (np.abs(ratios - 1) < _LANDED_SHARE) & ~self.mask[pixels]
        return landed.sum(0) / len(landed)
