"""The two clouds that keep a costmap's mirror layer equal to the known surfaces."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.geometry.rays import as_walls, first_hit, footprints
from mirror_seg_core.geometry.rigid import UP
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping.index import SurfaceIndex

RANGE_M = 6.0
"""Known surfaces are marked out to here, and config/nav2.yaml clears as far."""
_CLEARING_RANGE_M = 5.8
"""A few cells less, so that a ray to a stale mark is surely traced all the way."""
_SPACING_M, _ROW_SPACING_M = 0.04, 0.3
_STANDOFF_M = 0.1
"""A clearing ray frees the cell that it ends in, so it ends this far short of a surface."""
_MOVED_M = 0.05
_CLEARING_S = 2.5
"""A costmap reads only the newest cloud, a global one once a second."""
_MOST_STALE = 4000


@dataclass(frozen=True)
class Clouds:
    """Points (n, 3): float32 metres in the optical frame."""

    obstacles: np.ndarray
    clearing: np.ndarray
    """The ends of rays along which no known surface stands."""


def points_on(quads: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Level rows of points over each quadrilateral, as far as they are within range."""
    points = [np.empty((0, 3))]
    for first, second, third, fourth in quads:
        columns, rows = _fractions(second - first, down), _fractions(fourth - first, down)
        bottom, top = first + columns * (second - first), fourth + columns * (third - fourth)
        points.append((bottom + rows[:, None] * (top - bottom)).reshape(-1, 3))
    joined = np.concatenate(points)
    return joined[np.einsum("ij,ij->i", joined, joined) < RANGE_M**2]


def _fractions(edge: np.ndarray, down: np.ndarray) -> np.ndarray:
    """(n, 1): where to sample along an edge, which is closely where it runs level."""
    drop = abs(float(edge @ down))
    level = math.sqrt(max(float(edge @ edge) - drop**2, 0))
    count = int(max(level / _SPACING_M, drop / _ROW_SPACING_M)) + 2
    return (np.arange(count)[:, None] + 0.5) / count


def short_of_surfaces(
    ends: np.ndarray, ends_on_one: np.ndarray, quads: np.ndarray, down: np.ndarray
) -> np.ndarray:
    """The share of each ray to `ends` that is clear of the `quads`, as seen from above."""
    hits = first_hit(as_walls(quads, down), ends.T) if len(quads) else np.full(len(ends), np.inf)
    hits = np.where(ends_on_one, np.minimum(hits, 1), hits)
    lengths = np.sqrt(np.maximum(np.square(ends).sum(1) - np.square(ends @ down), 1e-6))
    return np.minimum(hits - _STANDOFF_M / lengths, 1)


class StaleMarks:
    """Where surfaces were marked before they went or moved, until those cells have been cleared."""

    def __init__(self) -> None:
        self._marked: dict[tuple[int, bytes], np.ndarray] = {}
        """By id, the footprint in the world frame of each surface that has been marked."""
        self._stale = np.empty((0, 3))
        """x and y in the world frame, and the seconds of clearing that each place still needs."""

    def note(self, marked: Sequence[Surface], index: SurfaceIndex) -> None:
        """`marked` are those of `index` that are being marked now."""
        if marked:
            lines = footprints(np.array([surface.outline for surface in marked]), UP)[..., :2]
            for surface, line in zip(marked, lines, strict=True):
                # A drawn surface never moves, but may come in several parts.
                key = surface.id, line.tobytes() if surface.state == "drawn" else b""
                before = self._marked.setdefault(key, line)
                if min(np.abs(line - before).max(), np.abs(line[::-1] - before).max()) > _MOVED_M:
                    self._add(before)
                    self._marked[key] = line
        if len(self._marked) > len(marked):
            for key in [key for key in self._marked if not index.acts(key[0])]:
                self._add(self._marked.pop(key))

    def _add(self, line: np.ndarray) -> None:
        along = line[1] - line[0]
        length = max(float(np.linalg.norm(along)), 1e-3)
        steps = np.arange(-_MOVED_M, length + _MOVED_M, _SPACING_M / 2)[:, None]
        places = np.column_stack([line[0] + steps * along / length, 0 * steps + _CLEARING_S])
        self._stale = np.concatenate([self._stale, places])[-_MOST_STALE:]

    def rays(self, to_world: np.ndarray, quads: np.ndarray, seconds: float) -> np.ndarray:
        """Ends (n, 3) in the optical frame, a little beyond each stale mark that can be cleared.

        One behind a known surface, among `quads`, waits until that has gone too.
        """
        offsets = self._stale[:, :2] - to_world[:2, 3]
        lengths = np.maximum(np.hypot(*offsets.T), 1e-3)
        due = np.flatnonzero(lengths < _CLEARING_RANGE_M)
        ends = offsets[due] * (1 + _STANDOFF_M / lengths[due, None]) @ to_world[:2, :3]
        if len(due):
            clear = short_of_surfaces(ends, np.zeros(len(due), bool), quads, -to_world[2, :3]) == 1
            self._stale[due[clear], 2] -= seconds
            self._stale, ends = self._stale[self._stale[:, 2] > 0], ends[clear]
        return ends
