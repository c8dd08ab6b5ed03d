"""Feed the fold: keep the local map up to date, and test the mirrors within range now and then."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mirror_seg_core.frame import Scan
from mirror_seg_core.geometry.depth import noise_m
from mirror_seg_core.geometry.depth_rules import beam_lengths
from mirror_seg_core.geometry.rays import first_hit
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import MIRROR
from mirror_seg_core.mapping.appearance import Appearance
from mirror_seg_core.mapping.fold import Fold, LocalMap
from mirror_seg_core.mapping.rectangle import LEFT, RIGHT, Rectangle
from mirror_seg_core.mapping.track import Track
from mirror_seg_core.mapping.view import View

_EVERY_S = 0.25
_MOST_AT_ONCE = 2
_MOST_PIXELS, _MOST_BEAMS = 64, 48
_LEAST_CONFIDENCE = 0.4
"""Through a doubtful plane, even a reflection lands in empty space."""
_FACING_M, _FACING_COSINE = (0.2, 3.0), 0.5
"""The fold is tried from this range of distances, and no more obliquely."""
_FORWARD_TO_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])
_LIDAR = "\0lidar"


class _Returns(NamedTuple):
    """The unit rays (3, n) and the lengths of a located scan's beams that measured something."""

    rays: np.ndarray
    lengths: np.ndarray
    to_world: np.ndarray

    @classmethod
    def of(cls, scan: Scan | None) -> _Returns | None:
        if not (scan and scan.pose):
            return None
        lengths = beam_lengths(scan)
        measured = np.isfinite(lengths)
        return cls(scan.rays.compress(measured, 1), lengths[measured], scan.pose.matrix)


class SymmetryCheck:
    RANGE_M = 5.0

    @cached_property
    def local_map(self) -> LocalMap:
        return LocalMap()

    def forget(self) -> None:
        """What was measured before the poses jumped."""
        vars(self).pop("local_map", None)

    def update(
        self,
        view: View,
        camera: str,
        scan: Scan | None,
        tracks: Sequence[Track],
        appearances: Sequence[Appearance],
        now_s: float,
    ) -> None:
        returns = _Returns.of(scan)
        self._store(view, camera, returns, now_s)
        in_view = {appearance.surface.id: appearance for appearance in appearances}
        due = [
            track
            for track in tracks
            if track.kind == MIRROR
            and (scan or track.id in in_view)
            and track.shape.confidence > _LEAST_CONFIDENCE
            and now_s - track.folded_s >= _EVERY_S
            and _is_faced(track.rectangle, view.origin)
        ]
        for track in sorted(due, key=lambda track: track.folded_s)[:_MOST_AT_ONCE]:
            appearance = in_view.get(track.id)
            cells = appearance.cells & appearance.depths.passed if appearance else None
            fold = self._fold(track.rectangle, view, cells, returns, now_s)
            track.folded_s = now_s
            # With a wrong pose, a mirror's reflection too lands in empty space.
            is_located = appearance is not None and appearance.is_on_its_wall
            if fold.verdict >= 0 or is_located or not track.belief.confirmed:
                track.belief.folded(fold.verdict, now_s)

    def _store(self, view: View, camera: str, returns: _Returns | None, now_s: float) -> None:
        to_world = view.to_world @ _FORWARD_TO_OPTICAL
        if (slot := self.local_map.free_slot(camera, to_world, now_s)) is not None:
            points = (view.rays * view.metres).compress(view.metres > 0, 1).T
            self.local_map.store(slot, points @ _FORWARD_TO_OPTICAL[:3, :3], to_world, now_s)
        if returns:
            rays, lengths, to_world = returns
            if (slot := self.local_map.free_slot(_LIDAR, to_world, now_s)) is not None:
                self.local_map.store(slot, (rays * lengths).T, to_world, now_s)

    def _fold(
        self,
        rectangle: Rectangle,
        view: View,
        cells: np.ndarray | None,
        returns: _Returns | None,
        now_s: float,
    ) -> Fold:
        """`cells` are those whose depth passes through `rectangle`."""
        seen = [np.empty((0, 3))]
        if cells is not None:
            seen.append(view.points(view.spread(cells & view.above_floor, _MOST_PIXELS)))
        if returns:
            rays, lengths, to_world = returns
            quad = transform_points(invert(to_world), rectangle.corners)
            to_surface = first_hit(quad[None], rays)
            beyond = (rays * lengths).T[lengths > to_surface + noise_m(to_surface)]
            seen.append(transform_points(to_world, beyond[:: len(beyond) // _MOST_BEAMS + 1]))
        return self.local_map.fold(rectangle, np.concatenate(seen), view.origin, now_s)


def _is_faced(rectangle: Rectangle, origin: np.ndarray) -> bool:
    across, _, ahead = rectangle.local(origin).tolist()
    aside = across - min(max(across, rectangle.bounds[LEFT]), rectangle.bounds[RIGHT])
    distance = math.hypot(aside, ahead)
    return ahead > max(_FACING_M[0], _FACING_COSINE * distance) and distance < _FACING_M[1]
