"""The shape of a learned surface: a rectangle with level top and bottom edges."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.rigid import cross, invert, transform_points

OUTWARD = np.array([-1, -1, 1, 1])
"""The sign by which each of `Rectangle.bounds` moves when the rectangle grows."""
LEFT, BOTTOM, RIGHT, TOP = range(4)
_CORNERS = np.array([[LEFT, BOTTOM], [RIGHT, BOTTOM], [RIGHT, TOP], [LEFT, TOP]])


@dataclass(frozen=True)
class Rectangle:
    to_world: np.ndarray
    """From its own frame: x to the right, y upwards, z along the normal."""
    bounds: np.ndarray
    """Left, bottom, right and top in that frame, in metres."""

    @classmethod
    def around(cls, points: np.ndarray, normal: np.ndarray, up: np.ndarray) -> Rectangle:
        """The smallest one with this unit `normal` through the middle of `points` (n, 3)."""
        right = cross(up, normal)
        if right @ right < 1e-4:  # It lies flat, so any direction will do.
            right = cross(np.roll(up, 1) * (1, -1, 1), normal)
        right /= np.sqrt(right @ right)
        to_world = np.eye(4)
        to_world[:3] = np.array([right, cross(normal, right), normal, points.mean(0)]).T
        return cls(to_world, _bounds((points - to_world[:3, 3]) @ to_world[:3, :2]))

    @property
    def normal(self) -> np.ndarray:
        return self.to_world[:3, 2]

    @cached_property
    def corners(self) -> np.ndarray:
        """(4, 3) in the world frame, from the bottom left, anticlockwise as seen from the front."""
        return self.points_at(self.bounds[_CORNERS])

    @cached_property
    def _from_world(self) -> np.ndarray:
        return invert(self.to_world)

    def local(self, points: np.ndarray) -> np.ndarray:
        return transform_points(self._from_world, points)

    def points_at(self, places: np.ndarray) -> np.ndarray:
        """World points for places (n, 2) on it."""
        return places @ self.to_world[:3, :2].T + self.to_world[:3, 3]

    def bounds_of(self, points: np.ndarray) -> np.ndarray:
        return _bounds(self.local(points)[:, :2])

    def edge_points(self, count: int) -> np.ndarray:
        """(4, count, 3) along its edges, in the order of `bounds`."""
        starts, ends = self.corners[[3, 0, 1, 2], None], self.corners[:, None]
        return starts + (ends - starts) * ((np.arange(count)[:, None] + 0.5) / count)

    def with_bounds(self, bounds: np.ndarray) -> Rectangle:
        return Rectangle(self.to_world, bounds)

    def widened(self, margin_m: float) -> Rectangle:
        return self.with_bounds(self.bounds + margin_m * OUTWARD)

    def transformed(self, matrix: np.ndarray) -> Rectangle:
        return Rectangle(matrix @ self.to_world, self.bounds)

    def drawn_towards(self, other: Rectangle, share: float, up: np.ndarray) -> Rectangle:
        """On the least-squares plane through both, where `other` has this `share` of the weight.

        So a small patch moves a large surface, but hardly turns it.
        """
        local = self.local(np.concatenate([self.corners, other.corners]))
        heights = local[:, 2].copy()
        local[:, 2] = 1
        weighted = local.T * np.repeat([1 - share, share], 4)
        slopes = np.linalg.solve(weighted @ local + 1e-6 * np.eye(3), weighted @ heights)
        normal = self.to_world[:3, :3] @ (-slopes[0], -slopes[1], 1)
        corners = self.corners + (local[:4] @ slopes)[:, None] * self.normal
        return Rectangle.around(corners, normal / np.sqrt(normal @ normal), up)


def _bounds(places: np.ndarray) -> np.ndarray:
    return np.concatenate([places.min(0), places.max(0)])
