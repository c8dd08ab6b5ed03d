"""A learned surface's plane and outline, averaged over its sightings."""

from __future__ import annotations

import math

import numpy as np

from mirror_seg_core.mapping.appearance import Appearance, optical_plane
from mirror_seg_core.mapping.association import Sighting
from mirror_seg_core.mapping.edges import EDGE_SAMPLES, Edges
from mirror_seg_core.mapping.rectangle import BOTTOM, LEFT, OUTWARD, RIGHT, TOP, Rectangle
from mirror_seg_core.mapping.view import View

_FIRST_SIGHTING_S = 0.3
"""A first sighting weighs as much as later ones over this time."""
_MEMORY_S, _DRIFTING_MEMORY_S = 3.0, 0.6
"""Over how long planes and edges are averaged, with and without TF."""
_STORED_WEIGHT = 0.5
"""Of a plane from a file: about two seconds of good sightings from 1.5 m."""
_LEAST_CHALLENGE = 0.3
"""Of its weight, what a plane that disagrees takes from the known one if no border decides."""
_COPLANAR_M, _COPLANAR_COSINE, _TOUCHING_M = 0.15, 0.97, 0.03
_CORNER_COSINE, _CORNER_M = 0.5, 0.3
_UPRIGHT_COSINE = 0.9


class Shape:
    def __init__(self, rectangle: Rectangle) -> None:
        """As sure as one from a file."""
        self.rectangle, self.confidence = rectangle, 1.0
        self._weight, self._edges = _STORED_WEIGHT, Edges(_MEMORY_S)

    @classmethod
    def sighted(cls, sighting: Sighting, rectangle: Rectangle) -> Shape:
        shape = cls(_down_to_the_floor(rectangle, sighting.view))
        shape.confidence, shape._edges = sighting.region.confidence, Edges()
        shape._weight = _FIRST_SIGHTING_S * _weight_per_second(sighting)
        return shape

    def average_plane(self, sighting: Sighting, rectangle: Rectangle, seconds: float) -> None:
        """With a sighting that agrees."""
        view, weight = sighting.view, _weight_per_second(sighting) * seconds
        self._weight = self._weight * math.exp(-seconds / _memory_s(view)) + weight
        gain = weight / max(self._weight, 1e-9)
        self.rectangle = self.rectangle.drawn_towards(rectangle, gain, view.up)
        self.confidence += gain * (sighting.region.confidence - self.confidence)

    def contest(self, sighting: Sighting, appearance: Appearance, seconds: float) -> bool:
        """A sighting that disagrees uses up the plane's weight. True once none is left."""
        supported, contradicted = sighting.border_shares(appearance.plane)
        lead = sighting.border_shares(sighting.plane)[0] - supported + contradicted
        self._weight -= _weight_per_second(sighting) * seconds * max(2 * lead, _LEAST_CHALLENGE)
        return self._weight < 0

    def part_seen(self, sighting: Sighting, cells: np.ndarray) -> Rectangle | None:
        """The rectangle on this plane round what these `cells` show of it."""
        view, rectangle, normal = sighting.view, self.rectangle, self.rectangle.normal
        plane = optical_plane(normal, -float(normal @ rectangle.corners[0]), view.to_world)
        points = sighting.points(plane, cells)
        if not len(points):
            return None
        seen = rectangle.with_bounds(rectangle.bounds_of(points))
        return seen.widened(view.cell_width(points[0]) / 2)

    def follow_edges(self, seen: Rectangle, view: View, seconds: float, may_shrink: bool) -> None:
        self.rectangle = self._edges.follow(
            self.rectangle, seen, view, seconds, _memory_s(view), may_shrink
        )

    def cut_to(self, seen: Rectangle) -> None:
        self.rectangle, self._edges = seen, Edges()

    def end_at_corner(self, theirs: Rectangle) -> None:
        """Where two mirrors meet, each seems to go on behind the other, as its own reflection."""
        own = self.rectangle
        if abs(own.normal @ theirs.normal) > _CORNER_COSINE:
            return
        left, right = theirs.local(own.corners[:2])
        if left[2] * right[2] >= 0:
            return
        share = left[2] / (left[2] - right[2])
        across = left[0] + share * (right[0] - left[0])
        heights = theirs.bounds_of(own.corners)[[BOTTOM, TOP]]
        low, high = theirs.widened(_CORNER_M).bounds.reshape(2, 2)
        if low[0] < across < high[0] and heights[0] < high[1] and heights[1] > low[1]:
            bounds = own.bounds.copy()
            corner = bounds[LEFT] + share * (bounds[RIGHT] - bounds[LEFT])
            bounds[LEFT if left[2] < 0 else RIGHT] = corner
            if bounds[RIGHT] - bounds[LEFT] > _CORNER_M:
                self.rectangle = own.with_bounds(bounds)

    def absorb(self, other: Shape, up: np.ndarray) -> bool:
        """Take in `other` if it touches this one in the same plane, and say whether it does."""
        own, theirs = self.rectangle, other.rectangle
        if own.normal @ theirs.normal < _COPLANAR_COSINE:
            return False
        bounds, heights = own.bounds_of(theirs.corners), own.local(theirs.corners)[:, 2]
        gaps = np.maximum(bounds[:2] - own.bounds[2:], own.bounds[:2] - bounds[2:])
        if gaps.max() > _TOUCHING_M or abs(heights.mean()) > _COPLANAR_M:
            return False
        union = own.with_bounds(np.maximum(bounds * OUTWARD, own.bounds * OUTWARD) * OUTWARD)
        self._weight += other._weight
        self.rectangle = union.drawn_towards(theirs, other._weight / max(self._weight, 1e-9), up)
        return True


def _memory_s(view: View) -> float:
    return _MEMORY_S if view.has_tf else _DRIFTING_MEMORY_S


def _weight_per_second(sighting: Sighting) -> float:
    """Depth errs more with range."""
    return sighting.region.confidence**2 / max(sighting.range_m, 1.0) ** 2


def _down_to_the_floor(rectangle: Rectangle, view: View) -> Rectangle:
    """Where the image's edge cuts a surface off, it may go on down to a lidar's height."""
    rise = rectangle.to_world[2, 1]
    if view.floor_z is None or rise < _UPRIGHT_COSINE:
        return rectangle
    lowest = rectangle.edge_points(EDGE_SAMPLES)[BOTTOM]
    if view.compare(lowest - 3 * view.cell_width(lowest[0]) * view.up).in_view.mean() >= 0.5:
        return rectangle
    bounds = rectangle.bounds.copy()
    bounds[BOTTOM] -= max(lowest[0, 2] - view.floor_z, 0) / rise
    return rectangle.with_bounds(bounds)
