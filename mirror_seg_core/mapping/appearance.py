"""How a known surface lies in one view, and whether that view can judge it."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.depth import noise_m
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping.view import Comparison, View, compare_depths

_BORDER_CELLS = 2
_FILLING_SHARE = 0.75
"""Of the view: hardly any border shows."""
_LOOMING_SHARE, _NEAR_M, _NEAR_SHARE = 0.5, 0.9, 0.25
"""The network often loses a mirror that takes this share of the view, or that from so near."""
_HIDDEN_SHARE, _ON_WALL_SHARE = 0.5, 0.3
_EDGE_ON_M = 0.01


def optical_plane(normal: np.ndarray, offset: float, to_world: np.ndarray) -> np.ndarray:
    """A plane of the world as the p for which p . ray is the inverse depth."""
    height = float(normal @ to_world[:3, 3]) + offset
    return normal @ to_world[:3, :3] / -np.copysign(max(abs(height), _EDGE_ON_M), height)


def plane_depths(plane: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Metres along rays (3, n); NaN where they point away from it."""
    inverse = plane.astype(np.float32) @ rays
    return 1 / np.where(inverse > 1e-3, inverse, np.float32(np.nan))


def share(part: np.ndarray, whole: np.ndarray) -> float:
    """Of the true entries of `whole`, those that are true in `part`."""
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)


class Appearance:
    def __init__(
        self, view: View, surface: Surface, outline: np.ndarray, first_mirror_m: np.ndarray
    ) -> None:
        """For each cell: whether its ray meets `surface`, and how far the first known mirror is."""
        self.view, self.surface = view, surface
        self.plane = optical_plane(surface.normal, surface.offset, view.to_world)
        self.distance_m = 1 / float(np.sqrt(self.plane @ self.plane))
        """From the camera to the plane."""
        self.metres = plane_depths(self.plane, view.rays)
        self.behind_another = self.metres > first_mirror_m + noise_m(first_mirror_m)
        self.cells = outline & ~self.behind_another
        self.share_of_view = int(np.count_nonzero(self.cells)) / len(outline)

    @cached_property
    def depths(self) -> Comparison:
        """The measurements against its plane, over the whole view."""
        return compare_depths(self.view.metres, self.metres)

    @cached_property
    def border(self) -> np.ndarray:
        return self.view.around(self.cells, _BORDER_CELLS) & ~self.cells

    @cached_property
    def range_m(self) -> float:
        """From the camera to its centre."""
        return float(np.linalg.norm(self.surface.outline.mean(0) - self.view.origin))

    @property
    def fills_view(self) -> bool:
        return self.share_of_view > _FILLING_SHARE

    @cached_property
    def is_looming(self) -> bool:
        near_share = np.count_nonzero(self.cells & (self.metres < _NEAR_M)) / len(self.cells)
        return bool(self.share_of_view > _LOOMING_SHARE or near_share > _NEAR_SHARE)

    @cached_property
    def is_hidden(self) -> bool:
        return share(self.depths.hidden, self.cells) > _HIDDEN_SHARE

    @property
    def is_on_its_wall(self) -> bool:
        """Whether its border is measured in its plane, which shows that the pose is right."""
        return share(self.depths.solid, self.border) > _ON_WALL_SHARE

    def mirrored(self, points: np.ndarray) -> np.ndarray:
        normal = self.surface.normal
        return points - 2 * (points @ normal + self.surface.offset)[..., None] * normal
