"""The known surfaces at one moment, arranged for casting rays. Any thread may read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mirror_seg_core.geometry.depth import noise_m, to_metres
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.rays import may_be_in_view
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import Surface

VIEWING_RANGE_M = 10.0
_ALWAYS_WITHIN_M = 4.0
"""A surface this near counts as in view even if all that is measured round it is nearer."""
_BANDS = 32


@dataclass(frozen=True)
class SurfaceIndex:
    """Every outline has four corners. A drawn polygon with more comes as several, with one id."""

    surfaces: Sequence[Surface]
    quads: np.ndarray
    spheres: np.ndarray
    """(n, 4): a centre and a radius that hold each outline."""
    rows: dict[int, int]
    """By id."""
    refuted: frozenset[int]
    """The ids of those that the fold shows to be openings. They are kept only so that further
    detections of them can be ignored."""

    @classmethod
    def of(cls, surfaces: Sequence[Surface], refuted: frozenset[int]) -> SurfaceIndex:
        quads = np.reshape([surface.outline for surface in surfaces], (-1, 4, 3))
        rows = {surface.id: row for row, surface in enumerate(surfaces)}
        return cls(surfaces, quads, _spheres(quads), rows, refuted)

    def updated(self, changed: Sequence[Surface], refuted: frozenset[int]) -> SurfaceIndex:
        """With new versions of some of its surfaces, at a cost that hardly grows with the rest."""
        surfaces, quads, spheres = list(self.surfaces), self.quads.copy(), self.spheres.copy()
        rows = [self.rows[surface.id] for surface in changed]
        for row, surface in zip(rows, changed, strict=True):
            surfaces[row], quads[row] = surface, surface.outline
        spheres[rows] = _spheres(quads.take(rows, 0))
        return replace(self, surfaces=surfaces, quads=quads, spheres=spheres, refuted=refuted)

    def acts(self, number: int) -> bool:
        return number in self.rows and number not in self.refuted

    def around(
        self, to_world: np.ndarray, range_m: float, with_refuted: bool = False
    ) -> tuple[list[Surface], np.ndarray]:
        """Those that may come within range of a sensor, and their corners in its frame."""
        offsets = self.spheres[:, :3] - to_world[:3, 3]
        is_near = np.einsum("ij,ij->i", offsets, offsets) < (self.spheres[:, 3] + range_m) ** 2
        if self.refuted and not with_refuted:
            is_near[[self.rows[number] for number in self.refuted]] = False
        (near,) = is_near.nonzero()
        quads = transform_points(invert(to_world), self.quads.take(near, 0).reshape(-1, 3))
        return [self.surfaces[row] for row in near.tolist()], quads.reshape(-1, 4, 3)

    def in_view(
        self,
        to_world: np.ndarray,
        intrinsics: Intrinsics,
        depth: np.ndarray,
        with_refuted: bool = False,
    ) -> tuple[list[Surface], np.ndarray]:
        """Those that a camera may see, and their corners in its optical frame."""
        surfaces, quads = self.around(to_world, VIEWING_RANGE_M, with_refuted)
        (seen,) = may_be_in_view(quads, intrinsics, depth.shape).nonzero()
        if len(seen) and quads[seen, :, 2].max() > _ALWAYS_WITHIN_M:
            seen = seen[~_behind_walls(quads[seen], intrinsics, depth)]
        return [surfaces[row] for row in seen.tolist()], quads[seen]


def _spheres(quads: np.ndarray) -> np.ndarray:
    centres = (quads[:, 0] + quads[:, 2]) / 2
    offsets = quads - centres[:, None]
    radii = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).max(1, initial=0))
    return np.concatenate([centres, radii[:, None]], 1)


def _behind_walls(quads: np.ndarray, intrinsics: Intrinsics, depth: np.ndarray) -> np.ndarray:
    """Which lie beyond everything that is measured in their columns of the image."""
    step = max(max(depth.shape) // _BANDS, 1)
    farthest = to_metres(depth[::step, ::step]).max(0)
    x, z = quads[..., 0], quads[..., 2].clip(0.01)
    columns, bands = (intrinsics.fx * x / z + intrinsics.cx) / step, np.arange(len(farthest))
    spanned = (bands > columns.min(1)[:, None] - 2) & (bands < columns.max(1)[:, None] + 2)
    measured, nearest = (spanned * farthest).max(1), z.min(1)
    return (nearest > _ALWAYS_WITHIN_M) & (measured > 0) & (nearest - noise_m(nearest) > measured)
