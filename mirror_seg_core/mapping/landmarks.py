"""Points that stay put while a surface does: on its frame, and in a mirror's reflection.

They tell a mirror that the network misses from a door that has opened.
"""

from __future__ import annotations

import numpy as np

from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.geometry.surfaces import MIRROR
from mirror_seg_core.mapping.appearance import Appearance, share
from mirror_seg_core.mapping.view import View, compare_depths

_MOST, _FEWEST = 60, 8
_CHANGED_SHARE, _UNCHANGED_SHARE = 0.7, 0.4
_ROBOT_RADIUS_M = 0.6
"""The robot's own reflection moves with it."""
_EMPTY_SHARE, _FILLED_SHARE = 0.15, 0.7
"""Of a mirror's pixels with depth: one that returned nothing, and now returns depth, has gone."""
_MOVED_FRAME_SHARE, _HIDDEN_SHARE = 0.4, 0.12


class Landmarks:
    def __init__(self) -> None:
        self._reflection, self._frame = np.empty((0, 3)), np.empty((0, 3))
        self._returned_nothing = False

    def transform(self, matrix: np.ndarray) -> None:
        self._reflection = transform_points(matrix, self._reflection)
        self._frame = transform_points(matrix, self._frame)

    def renew(self, appearance: Appearance, cells: np.ndarray) -> None:
        """From the `cells` that surely show the surface. Those that are hidden are kept, and so is
        the reflection in its other cells."""
        view, depths = appearance.view, appearance.depths
        fresh = view.points(appearance.border & depths.solid, _MOST)
        self._frame = _renewed(self._frame, fresh, view, depths.hidden)
        if appearance.surface.kind == MIRROR:
            self._returned_nothing = share(view.metres > 0, cells) < _EMPTY_SHARE
            # The floor looks the same through an open door as in a mirror.
            fresh = view.points(cells & depths.passed & view.above_floor, _MOST)
            kept = appearance.cells & (depths.hidden | ~cells)
            self._reflection = _renewed(self._reflection, fresh, view, kept)

    def are_hidden(self, appearance: Appearance) -> bool:
        """Whether something has come in front of the surface."""
        places, distances = appearance.view.project(np.concatenate([self._frame, self._reflection]))
        in_view = (appearance.cells | appearance.border)[places] & (distances > 0)
        return share(appearance.depths.hidden[places], in_view) > _HIDDEN_SHARE

    def has_changed(
        self, appearance: Appearance, cells: np.ndarray, same_spot: bool
    ) -> bool | None:
        """In these `cells` of the surface; None if they do not tell.

        `same_spot` is whether the surface was detected from where the camera now is.
        """
        view, cells = appearance.view, cells & ~appearance.depths.hidden
        if self._returned_nothing and same_spot and np.count_nonzero(cells) >= _FEWEST:
            return share(view.metres > 0, cells) > _FILLED_SHARE
        places, expected = view.project(self._reflection)
        measured = view.metres[places]
        usable = cells[places] & (expected > 0) & (measured > 0)
        robot = appearance.mirrored(view.origin)
        for depths in (expected, measured):
            offsets = (
                transform_points(view.to_world, (view.rays.take(places, 1) * depths).T) - robot
            )
            usable &= np.square(offsets).sum(1) - np.square(offsets @ view.up) > _ROBOT_RADIUS_M**2
        if np.count_nonzero(usable) < _FEWEST:
            return None
        moved = share(~compare_depths(measured, expected).solid, usable)
        return None if _UNCHANGED_SHARE < moved < _CHANGED_SHARE else moved >= _CHANGED_SHARE

    def frame_has_moved(self, appearance: Appearance) -> bool:
        """Whether depth now passes where much of its frame was."""
        view, depths = appearance.view, appearance.depths
        places, expected = view.project(self._frame)
        # A frame is thin, so anything solid close by is taken for it.
        solid = view.around(depths.solid | depths.hidden, 2)
        gone = (depths.passed & ~solid)[places]
        in_view = expected > 0
        return int(in_view.sum()) >= _FEWEST and share(gone, in_view) > _MOVED_FRAME_SHARE


def _renewed(old: np.ndarray, fresh: np.ndarray, view: View, kept: np.ndarray) -> np.ndarray:
    """The `fresh` points, and those of the `old` that fall into the `kept` cells."""
    places, distances = view.project(old)
    return np.concatenate([old[kept[places] & (distances > 0)][-_MOST:], fresh])
