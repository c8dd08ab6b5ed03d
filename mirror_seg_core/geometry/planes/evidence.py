"""What one frame tells about the plane of one region.

A plane is the vector p for which p . ray is the inverse depth along each ray with z = 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.planes.axes import Axes
from mirror_seg_core.geometry.planes.border import Border, Samples
from mirror_seg_core.geometry.planes.reflection import Scene

_TOLERANCE_M, _TOLERANCE_SHARE, _TOLERANCE_SHARE_PER_M = 0.02, 0.016, 0.002
"""A sample supports a plane within this distance, plus a share of its depth that grows with it."""
_UNMEASURED = -1000


@dataclass(frozen=True)
class Evidence:
    kind: str
    border: Border
    inside: Samples
    axes: Axes
    scene: Scene
    neighbours: np.ndarray
    """The planes (n, 3) of the frame's larger regions."""

    @cached_property
    def _misfit_terms(self) -> tuple[np.ndarray, np.ndarray]:
        inverse = self.border.inverse.reshape(-1, 1)
        tolerance = inverse * (_TOLERANCE_SHARE + _TOLERANCE_M * inverse) + _TOLERANCE_SHARE_PER_M
        scale = np.fmax(1 / tolerance, 0)
        return np.fmax(inverse * scale, _UNMEASURED), self.border.rays.reshape(-1, 3) * scale

    def misfit(self, planes: np.ndarray) -> np.ndarray:
        """How many tolerances each border sample lies in front of each plane, as (offsets,
        spokes, planes). One that is not measured counts as far behind."""
        measured, rays = self._misfit_terms
        predicted = rays @ planes.T
        return np.subtract(measured, predicted, out=predicted).reshape(
            *self.border.inverse.shape, -1
        )


def closeness(misfit: np.ndarray) -> np.ndarray:
    """1 on the plane, and 0 from one tolerance away."""
    close = misfit * misfit
    return np.fmax(np.subtract(1, close, out=close), 0, out=close)
