"""The known surfaces at one moment, arranged for casting rays. Any thread may read it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.rays import may_be_in_view
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import Surface

VIEWING_RANGE_M = 12.0


@dataclass(frozen=True)
class SurfaceIndex:
    """Every outline has four corners. A drawn polygon with more comes as several, with one id."""

    surfaces: Sequence[Surface] = ()
    quads: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 3)))
    refuted: frozenset[int] = frozenset()
    """The ids of those that the fold shows to be openings. They are kept only so that further
    detections of them can be ignored."""

    @classmethod
    def of(cls, surfaces: Sequence[Surface], refuted: frozenset[int]) -> SurfaceIndex:
        if not surfaces:
            return cls()
        quads = np.concatenate([surface.outline for surface in surfaces]).reshape(-1, 4, 3)
        return cls(surfaces, quads, refuted)

    @cached_property
    def acting_ids(self) -> frozenset[int]:
        return frozenset(surface.id for surface in self.surfaces) - self.refuted

    @cached_property
    def _spheres(self) -> tuple[np.ndarray, np.ndarray]:
        """A centre and a radius that hold each outline."""
        centres = (self.quads[:, 0] + self.quads[:, 2]) / 2
        offsets = self.quads - centres[:, None]
        return centres, np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets).max(1, initial=0))

    def around(
        self, to_world: np.ndarray, range_m: float, with_refuted: bool = False
    ) -> tuple[list[Surface], np.ndarray]:
        """Those that may come within range of a sensor, and their corners in its frame."""
        centres, radii = self._spheres
        offsets = centres - to_world[:3, 3]
        near = np.nonzero(np.einsum("ij,ij->i", offsets, offsets) < (radii + range_m) ** 2)[
            0
        ].tolist()
        near = [k for k in near if with_refuted or self.surfaces[k].id not in self.refuted]
        return [self.surfaces[k] for k in near], transform_points(
            invert(to_world), self.quads.take(near, 0)
        )

    def in_view(
        self,
        to_world: np.ndarray,
        intrinsics: Intrinsics,
        shape: tuple[int, ...],
        with_refuted: bool = False,
    ) -> tuple[list[Surface], np.ndarray]:
        """Those that a camera may see, and their corners in its optical frame."""
        surfaces, quads = self.around(to_world, VIEWING_RANGE_M, with_refuted)
        seen = np.flatnonzero(may_be_in_view(quads, intrinsics, shape))
        return [surfaces[k] for k in seen], quads[seen]
