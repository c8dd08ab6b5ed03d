"""Fold a mirror's reflection back through a plane: with the right one, it lands on the room."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.border import Samples


@dataclass(frozen=True)
class Scene:
    """A frame, of which the pixels outside `mask` show the room itself."""

    depth: np.ndarray
    mask: np.ndarray
    intrinsics: Intrinsics

    def fold(self, reflection: Samples, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each plane (n, 3), the shares of the reflection that land on a measured surface,
        and in space that is seen to be empty. Most of it lands out of view."""
        points = reflection.rays.T / reflection.inverse
        beyond = planes @ points - 1
        across = (2 * planes.T / (planes * planes).sum(1))[..., None]
        x, y, z = points[:, None] - across * beyond
        z[~((beyond > 0.06) & (z > 0.1))] = np.nan
        columns, rows = (
            self.intrinsics.fx * x / z + self.intrinsics.cx,
            self.intrinsics.fy * y / z + self.intrinsics.cy,
        )
        height, width = self.depth.shape
        seen = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        pixels = rows[seen].astype(int), columns[seen].astype(int)
        ratio = np.full_like(z, np.nan)
        ratio[seen] = np.where(self.mask[pixels], np.nan, z[seen] * to_inverse(self.depth[pixels]))
        count = len(reflection.inverse)
        return (np.abs(ratio - 1) < 0.04).sum(1) / count, (ratio < 0.9).sum(1) / count
