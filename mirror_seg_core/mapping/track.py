"""One learned surface over time: its plane, its outline, and the evidence on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mirror_seg_core.detection.quality import Quality
from mirror_seg_core.geometry.rigid import UP, transform_points
from mirror_seg_core.geometry.surfaces import GLASS, State, Surface, plane_of
from mirror_seg_core.mapping.appearance import Appearance, optical_plane, share
from mirror_seg_core.mapping.association import Sighting
from mirror_seg_core.mapping.belief import Belief
from mirror_seg_core.mapping.edges import EDGE_SAMPLES, Edges
from mirror_seg_core.mapping.landmarks import Landmarks
from mirror_seg_core.mapping.rectangle import BOTTOM, OUTWARD, Rectangle

_FIRST_SIGHTING_S = 0.3
"""A first sighting weighs as much as later ones over this time."""
_MEMORY_S = {True: 3.0, False: 0.6}
"""Over how long planes and edges are averaged, with and without TF."""
_STORED_WEIGHT = 0.5
"""Of a plane from a file: about two seconds of good sightings from 1.5 m."""
_OCCLUDED_WEIGHT = 0.1
_LEAST_CHALLENGE = 0.3
"""Of its weight, what a plane that disagrees takes from the known one if no border decides."""
_AS_KNOWN_IOU, _REFINING_S = 0.85, 0.25
"""A detection that overlaps the known surface this well refines it only this often."""
_FOOLED_SHARE = 0.25
"""A viewpoint counts if depth passes through, or is missing in, this share of the detection."""
_GOOD_RANGE_M, _GOOD_COSINE, _GOOD_EDGE_SHARE, _GOOD_CELLS = 5.0, 0.4, 0.3, 12
"""A good view is near and square enough, and shows enough of the edges and of the surface."""
_POOR_VIEW_WEIGHT = 0.4
"""Other views count only against what was seen from one spot, and by this much."""
_PASSING_M = (0.15, 1.0)
"""A camera has driven through if it comes from this far in front to this far behind."""
_COPLANAR_M, _COPLANAR_COSINE, _TOUCHING_M = 0.15, 0.97, 0.03


class Track:
    def __init__(self, number: int, kind: str, rectangle: Rectangle, belief: Belief) -> None:
        self.id, self.kind, self.rectangle, self.belief = number, kind, rectangle, belief
        self.confidence, self.weight = 1.0, _STORED_WEIGHT
        self.guessed_by: str | None = None
        """The camera that saw it without a border, or blindly. Its next detections replace it."""
        self.landmarks, self._edges = Landmarks(), Edges(_MEMORY_S[True])
        self.quality: Quality | None = None
        """Of the last picture in which it was detected."""
        self.folded_s = -math.inf
        self._unrefined_s = _REFINING_S
        self._sides: dict[str, float] = {}

    @classmethod
    def from_sighting(
        cls, number: int, sighting: Sighting, rectangle: Rectangle, now_s: float
    ) -> Track:
        track = cls(number, sighting.region.kind, rectangle, Belief(now_s))
        track._adopt(sighting, rectangle)
        track.belief.seen_from = sighting.view.origin[None].copy()
        return track

    @classmethod
    def from_corners(cls, number: int, kind: str, corners: np.ndarray, since_s: float) -> Track:
        """A confirmed one, in a frame whose z points up."""
        rectangle = Rectangle.around(corners, plane_of(corners)[0], UP)
        return cls(number, kind, rectangle, Belief(since_s, confirmed=True))

    @cached_property
    def surface(self) -> Surface:
        """As it stood at the last `touch`."""
        normal, corners = self.rectangle.normal, self.rectangle.corners
        state: State = "confirmed" if self.belief.confirmed else "tentative"
        plane = normal, -float(normal @ corners[0])
        return Surface(
            *plane, corners, self.confidence, self.kind, self.id, state, self.belief.strength
        )

    def touch(self) -> None:
        vars(self).pop("surface", None)

    def transform(self, matrix: np.ndarray) -> None:
        self.rectangle, belief = self.rectangle.transformed(matrix), self.belief
        belief.seen_from = transform_points(matrix, belief.seen_from)
        belief.missed_from = transform_points(matrix, belief.missed_from)
        self.landmarks.transform(matrix)
        self.touch()

    def detected(
        self,
        sightings: Sequence[Sighting],
        appearance: Appearance,
        quality: Quality,
        now_s: float,
        seconds: float,
    ) -> None:
        """`sightings` come largest first."""
        view, belief = appearance.view, self.belief
        agreeing = [each for each in sightings if each.agrees_with(appearance.plane)]
        main = (agreeing or sightings)[0]
        belief.detected(now_s, seconds)
        self.quality = quality
        self._unrefined_s += seconds
        is_as_known = (
            agreeing
            and share(main.cells & appearance.cells, main.cells | appearance.cells) > _AS_KNOWN_IOU
        )
        if is_as_known and self._unrefined_s < _REFINING_S:
            return
        seconds, self._unrefined_s = (
            min(self._unrefined_s, max(seconds, _REFINING_S)) if is_as_known else seconds,
            0.0,
        )
        same_spot = belief.was_seen_from(view.origin, appearance.range_m)
        occluded = self.landmarks.are_hidden(appearance)
        if main.rectangle and agreeing:
            self._average_plane(
                main, main.rectangle, seconds * (_OCCLUDED_WEIGHT if occluded else 1)
            )
        elif main.rectangle and not main.is_guess:
            belief.compared(
                self.landmarks.has_changed(appearance, appearance.cells, same_spot), seconds
            )
            # Close up, what passes for a border is often reflection; and a person is no border.
            is_nearer = np.mean(main.nearer_than(appearance.plane) > 0) > 0.9
            if not (occluded if is_nearer else self.is_too_near(appearance)):
                self._contest_plane(main, main.rectangle, appearance, seconds)
            return
        cells = np.logical_or.reduce([each.cells for each in agreeing or sightings])
        rest = appearance.cells & ~view.around(cells, 1)
        belief.compared(self.landmarks.has_changed(appearance, rest, same_spot), seconds)
        self._follow_edges(
            main, cells, appearance, seconds, occluded or len(agreeing) < len(sightings)
        )
        self.landmarks.renew(appearance, cells)
        fooled = appearance.depths.passed | np.isnan(view.metres)
        if not main.is_faint and not main.is_guess and share(fooled, cells) > _FOOLED_SHARE:
            belief.add_viewpoint(view.origin, appearance.range_m)

    def undetected(
        self, appearance: Appearance, denial: float, seconds: float, elapsed_s: float
    ) -> None:
        """`denial`, from 0 to 1, is how sure the network is that nothing is there."""
        view, belief = appearance.view, self.belief
        same_spot = belief.was_seen_from(view.origin, appearance.range_m)
        changed = self.landmarks.has_changed(appearance, appearance.cells, same_spot)
        good_view = self._is_good_view(appearance)
        if self.kind == GLASS and same_spot and (good_view or appearance.is_looming):
            # What lies behind glass looks the same when it opens, so only the network tells.
            changed = denial > 0.5 and not (appearance.fills_view or appearance.is_hidden)
        belief.compared(
            changed
            if changed is not None
            else (self.landmarks.frame_has_moved(appearance) or None),
            seconds,
        )
        if self.is_too_near(appearance) or appearance.is_hidden:
            belief.unjudged(elapsed_s)
            if changed is False:
                self.landmarks.renew(appearance, appearance.cells)
        elif good_view and denial > 0:
            belief.missed(denial * seconds)
            belief.add_miss(view.origin, appearance.range_m)
        elif not belief.is_established:
            belief.missed(_POOR_VIEW_WEIGHT * denial * seconds)

    def is_dimmed_in(self, quality: Quality) -> bool:
        """Whether a picture is so much darker or more blurred that a miss in it means nothing."""
        return self.quality is not None and quality.is_much_worse_than(self.quality)

    def is_too_near(self, appearance: Appearance) -> bool:
        """To be judged. One that the camera has approached gets the benefit of the doubt sooner."""
        return appearance.fills_view or (self.belief.is_established and appearance.is_looming)

    def was_driven_through(self, camera: str, origin: np.ndarray) -> bool:
        """Call it for each new position of a camera."""
        across, _, ahead = self.rectangle.local(origin).tolist()
        left, _, right, _ = self.rectangle.bounds.tolist()
        if not left < across < right or abs(ahead) > _PASSING_M[1]:
            self._sides.pop(camera, None)
        elif abs(ahead) > _PASSING_M[0]:
            return self._sides.setdefault(camera, ahead) * ahead < 0
        return False

    def forget_approach(self) -> None:
        self._sides.clear()

    def absorb(self, other: Track, up: np.ndarray) -> bool:
        """Take in `other` if it is the same surface, and say whether it is."""
        own, theirs = self.rectangle, other.rectangle
        if (
            other.kind != self.kind
            or own.normal @ theirs.normal < _COPLANAR_COSINE
            or other.belief.is_refuted != self.belief.is_refuted
        ):
            return False
        bounds, heights = own.bounds_of(theirs.corners), own.local(theirs.corners)[:, 2]
        gaps = np.maximum(bounds[:2] - own.bounds[2:], own.bounds[:2] - bounds[2:])
        if gaps.max() > _TOUCHING_M or abs(heights.mean()) > _COPLANAR_M:
            return False
        union = own.with_bounds(np.maximum(bounds * OUTWARD, own.bounds * OUTWARD) * OUTWARD)
        self.weight += other.weight
        self.rectangle = union.drawn_towards(theirs, other.weight / max(self.weight, 1e-9), up)
        if (
            other.belief.strength > self.belief.strength
            and other.belief.confirmed >= self.belief.confirmed
        ):
            self.belief = other.belief
        return True

    def _adopt(self, sighting: Sighting, rectangle: Rectangle) -> None:
        view = sighting.view
        self.confidence = sighting.region.confidence
        self.belief.compared(False, 0)
        self.weight = _FIRST_SIGHTING_S * _plane_weight(sighting)
        self.rectangle, self.landmarks, self._edges = rectangle, Landmarks(), Edges()
        if view.floor_z is not None and not sighting.is_guess and rectangle.to_world[2, 1] > 0.9:
            # Where the image's edge cuts it off, it may go on down to a lidar's height.
            lowest = rectangle.edge_points(EDGE_SAMPLES)[BOTTOM]
            below = lowest - 3 * view.cell_width(lowest[0]) * view.up
            if view.compare(below).in_view.mean() < 0.5:
                bounds = rectangle.bounds.copy()
                bounds[BOTTOM] -= max(lowest[0, 2] - view.floor_z, 0) / rectangle.to_world[2, 1]
                self.rectangle = rectangle.with_bounds(bounds)

    def _average_plane(self, sighting: Sighting, rectangle: Rectangle, seconds: float) -> None:
        view, weight = sighting.view, _plane_weight(sighting) * seconds
        self.weight = self.weight * math.exp(-seconds / _MEMORY_S[view.has_tf]) + weight
        gain = weight / max(self.weight, 1e-9)
        self.rectangle = self.rectangle.drawn_towards(rectangle, gain, view.up)
        self.confidence += gain * (sighting.region.confidence - self.confidence)

    def _contest_plane(
        self, sighting: Sighting, rectangle: Rectangle, appearance: Appearance, seconds: float
    ) -> None:
        """A plane that disagrees uses up the known one's weight, and then replaces it."""
        supported, contradicted = sighting.border_shares(appearance.plane)
        lead = sighting.border_shares(sighting.plane)[0] - supported + contradicted
        self.weight -= _plane_weight(sighting) * seconds * max(2 * lead, _LEAST_CHALLENGE)
        if self.weight < 0:
            self._adopt(sighting, rectangle)

    def _follow_edges(
        self,
        sighting: Sighting,
        cells: np.ndarray,
        appearance: Appearance,
        seconds: float,
        is_partial: bool,
    ) -> None:
        view, rectangle, normal = appearance.view, self.rectangle, self.rectangle.normal
        plane = optical_plane(normal, -float(normal @ rectangle.corners[0]), view.to_world)
        points = sighting.points(plane, cells & ~appearance.behind_another)
        if not len(points):
            return
        seen = rectangle.with_bounds(rectangle.bounds_of(points))
        seen = seen.widened(view.cell_width(points[0]) / 2)
        if self.belief.has_changed:  # The rest of it has opened.
            self.rectangle, self._edges = seen, Edges()
            self.belief.compared(False, 0)
        else:
            may_shrink = not is_partial
            memory_s = _MEMORY_S[view.has_tf]
            self.rectangle = self._edges.follow(
                rectangle, seen, view, seconds, memory_s, may_shrink
            )

    def _is_good_view(self, appearance: Appearance) -> bool:
        if (
            self.is_too_near(appearance)
            or appearance.is_hidden
            or appearance.range_m > _GOOD_RANGE_M
        ):
            return False
        edges = appearance.view.compare(self.rectangle.edge_points(EDGE_SAMPLES).reshape(-1, 3))
        return bool(
            appearance.distance_m > _GOOD_COSINE * appearance.range_m
            and np.count_nonzero(appearance.cells) >= _GOOD_CELLS
            and edges.in_view.mean() > _GOOD_EDGE_SHARE
        )


def _plane_weight(sighting: Sighting) -> float:
    """The weight of its plane for each second. Depth errs more with range."""
    return sighting.region.confidence**2 / max(sighting.range_m, 1.0) ** 2
