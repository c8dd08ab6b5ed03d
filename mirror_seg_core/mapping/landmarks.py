"""Points that stay put while a surface does: on its frame, and in a mirror's reflection.

They tell a mirror that the network misses from a door that has opened, and from one that a person
has stepped in front of.
"""

from __future__ import annotations

import numpy as np

from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.geometry.surfaces import MIRROR
from mirror_seg_core.mapping.appearance import Appearance, share
from mirror_seg_core.mapping.fold import clear_of_robot
from mirror_seg_core.mapping.view import View, compare_depths

_MOST, _FEWEST = 64, 8
_CHANGED_SHARE, _UNCHANGED_SHARE = 0.55, 0.35
_COLOUR_LEVELS, _COLOUR_SHARE = 8.0, 0.15
"""A landmark has changed its colour by more than this much plus this share, beyond the exposure."""
_EMPTY_SHARE, _FILLED_SHARE = 0.15, 0.4
"""Of a mirror's pixels with depth: one that returned nothing, and now returns depth, has gone."""
_MOVED_FRAME_SHARE, _HIDDEN_SHARE = 0.4, 0.12
_POINT, _COLOUR = np.s_[:, :3], np.s_[:, 3:]


class Landmarks:
    def __init__(self) -> None:
        self._reflection, self._frame = np.empty((0, 6)), np.empty((0, 6))
        """Each row holds a world point and its colour."""
        self._returned_nothing = False

    def transform(self, matrix: np.ndarray) -> None:
        for marks in (self._reflection, self._frame):
            marks[_POINT] = transform_points(matrix, marks[_POINT])

    def renew(self, appearance: Appearance, cells: np.ndarray) -> None:
        """From the `cells` that surely show the surface. Those that are hidden are kept, and so is
        the reflection in its other cells."""
        view, depths = appearance.view, appearance.depths
        self._frame = _renewed(self._frame, view, depths.hidden, appearance.border & depths.solid)
        if appearance.surface.kind == MIRROR:
            self._returned_nothing = share(view.metres > 0, cells) < _EMPTY_SHARE
            kept = appearance.cells & (depths.hidden | ~cells)
            self._reflection = _renewed(self._reflection, view, kept, cells & depths.passed)

    def are_hidden(self, appearance: Appearance) -> bool:
        """Whether something has come in front of the surface."""
        marks = np.concatenate([self._frame, self._reflection])
        places, distances = appearance.view.project(marks[_POINT])
        in_view = (appearance.cells | appearance.border)[places] & (distances > 0)
        return share(appearance.depths.hidden[places], in_view) > _HIDDEN_SHARE

    def has_changed(
        self, appearance: Appearance, cells: np.ndarray, same_spot: bool
    ) -> bool | None:
        """In these `cells` of the surface; None if they do not tell.

        `same_spot` is whether the surface was detected from where the camera now is.
        """
        view, cells = appearance.view, cells & ~appearance.depths.hidden
        if np.count_nonzero(cells) < _FEWEST:
            return None
        if self._returned_nothing and same_spot:
            filled = share(view.metres > 0, cells)
            return None if _EMPTY_SHARE < filled <= _FILLED_SHARE else filled > _FILLED_SHARE
        places, expected = view.project(self._reflection[_POINT])
        measured = view.metres[places]
        usable = cells[places] & (expected > 0) & (measured > 0)
        # The robot's own reflection moves with it.
        robot, rays = appearance.mirrored(view.origin), view.rays.take(places, 1)
        for depths in (expected, measured):
            offsets = transform_points(view.to_world, (rays * depths).T) - robot
            usable &= clear_of_robot(offsets, view.up)
        if np.count_nonzero(usable) < _FEWEST:
            return None
        before, now = self._reflection[usable][_COLOUR], view.colours[places[usable]]
        # The light may have changed: everywhere, as the frame shows, or just in the reflection.
        recoloured = _differs(before * _gains(before, now), now)
        if (gains := self._frame_gains(appearance)) is not None:
            recoloured &= _differs(before * gains, now)
        changed = recoloured | ~compare_depths(measured[usable], expected[usable]).solid
        # The floor often looks the same through an open door as in a mirror.
        telling = changed | view.above_floor[places[usable]]
        if np.count_nonzero(telling) < _FEWEST:
            return None
        moved = share(changed, telling)
        return None if _UNCHANGED_SHARE < moved < _CHANGED_SHARE else moved >= _CHANGED_SHARE

    def frame_has_moved(self, appearance: Appearance) -> bool:
        """Whether depth now passes where much of its frame was."""
        view, depths = appearance.view, appearance.depths
        places, expected = view.project(self._frame[_POINT])
        # A frame is thin, so anything solid close by is taken for it.
        gone = (depths.passed & ~view.around(depths.solid | depths.hidden, 2))[places]
        in_view = expected > 0
        return int(in_view.sum()) >= _FEWEST and share(gone, in_view) > _MOVED_FRAME_SHARE

    def _frame_gains(self, appearance: Appearance) -> np.ndarray | None:
        places, expected = appearance.view.project(self._frame[_POINT])
        seen = (expected > 0) & appearance.depths.solid[places]
        if np.count_nonzero(seen) < _FEWEST:
            return None
        return _gains(self._frame[seen][_COLOUR], appearance.view.colours[places[seen]])


def _gains(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """For each channel of colours (n, 3)."""
    return now.sum(0) / (before.sum(0) + 1)


def _differs(expected: np.ndarray, now: np.ndarray) -> np.ndarray:
    return (np.abs(now - expected) > _COLOUR_LEVELS + _COLOUR_SHARE * expected).any(1)


def _renewed(old: np.ndarray, view: View, kept: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Those of the `old` that fall into the `kept` cells, and new ones from the `fresh` cells."""
    places, distances = view.project(old[_POINT])
    chosen = view.spread(fresh, _MOST)
    new = np.concatenate([view.points(chosen), view.colours[chosen]], 1)
    return np.concatenate([old[kept[places] & (distances > 0)][-_MOST:], new])
