"""One learned surface over time: what each view says for and against it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mirror_seg_core.detection.quality import Quality
from mirror_seg_core.geometry.rigid import UP, distance_and_angle
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR, State, Surface, plane_of
from mirror_seg_core.mapping.appearance import Appearance, share
from mirror_seg_core.mapping.association import Sighting
from mirror_seg_core.mapping.belief import Belief
from mirror_seg_core.mapping.edges import EDGE_SAMPLES
from mirror_seg_core.mapping.landmarks import Landmarks
from mirror_seg_core.mapping.rectangle import Rectangle
from mirror_seg_core.mapping.shape import Shape

_AS_KNOWN_IOU, _REFINING_S = 0.85, 0.25
"""A detection that overlaps the known surface this well refines it only this often."""
_OCCLUDED_WEIGHT = 0.1
"""Of a plane that is measured while something stands in front."""
_SURE_PLANE = 0.65
_WHOLLY_NEARER_SHARE = 0.9
_FOOLED_SHARE = 0.25
"""A viewpoint counts if depth passes through, or is missing in, this share of the detection."""
_GOOD_RANGE_M, _GOOD_COSINE, _GOOD_EDGE_SHARE, _GOOD_CELLS = 5.0, 0.4, 0.3, 12
"""A good view is near and square enough, and shows enough of the edges and of the surface."""
_POOR_VIEW_WEIGHT = 0.4
"""Other views count only against what was seen from one spot, and by this much."""
_SAME_VIEW_M, _SAME_VIEW_RAD, _FIRM_DENIAL = 0.08, 0.06, 0.5
_PASSING_M = (0.15, 1.0)
"""A camera has driven through if it comes from this far in front to this far behind."""
_ABOVE_CAMERA_M = 0.1


class Track:
    def __init__(self, number: int, kind: str, shape: Shape, belief: Belief) -> None:
        self.id, self.kind, self.shape, self.belief = number, kind, shape, belief
        self.landmarks = Landmarks()
        self.guessed_by: str | None = None
        """The camera that saw it without a border, or blindly. Its next detections replace it."""
        self.guess_lifetime_s = math.inf
        self.displaced_until_s = -math.inf
        """After a jump of the pose or a restart, the robot may be wrong about where this is."""
        self.folded_s = -math.inf
        self._last_seen: tuple[Quality, np.ndarray] | None = None
        """The picture's quality and the camera's pose at the last detection."""
        self._unrefined_s = _REFINING_S
        self._sides: dict[str, float] = {}

    @classmethod
    def from_sighting(
        cls, number: int, sighting: Sighting, rectangle: Rectangle, quality: Quality, now_s: float
    ) -> Track:
        track = cls(number, sighting.region.kind, Shape.sighted(sighting, rectangle), Belief(now_s))
        track.belief.seen_from = sighting.view.origin[None].copy()
        track._last_seen = quality, sighting.view.to_world
        return track

    @classmethod
    def from_corners(cls, number: int, kind: str, corners: np.ndarray, since_s: float) -> Track:
        """A confirmed one, in a frame whose z points up."""
        shape = Shape(Rectangle.around(corners, plane_of(corners)[0], UP))
        return cls(number, kind, shape, Belief(since_s, confirmed=True))

    @property
    def rectangle(self) -> Rectangle:
        return self.shape.rectangle

    @cached_property
    def surface(self) -> Surface:
        """As it stood at the last `touch`."""
        normal, corners = self.rectangle.normal, self.rectangle.corners
        state: State = "confirmed" if self.belief.confirmed else "tentative"
        geometry = normal, -float(normal @ corners[0]), corners, self.shape.confidence
        return Surface(*geometry, self.kind, self.id, state, self.belief.strength)

    def touch(self) -> None:
        vars(self).pop("surface", None)

    def transform(self, matrix: np.ndarray) -> None:
        self.shape.rectangle = self.rectangle.transformed(matrix)
        self.belief.transform(matrix)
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
        self.belief.detected(now_s, seconds)
        self._last_seen = quality, appearance.view.to_world
        self._unrefined_s = min(self._unrefined_s + seconds, max(seconds, _REFINING_S))
        agreeing = [each for each in sightings if each.agrees_with(appearance.plane)]
        if agreeing:
            self.displaced_until_s = -math.inf
            cells, known = agreeing[0].cells, appearance.cells
            if share(cells & known, cells | known) > _AS_KNOWN_IOU:
                if self._unrefined_s < _REFINING_S:
                    return
                seconds = self._unrefined_s
            self._refine(agreeing, appearance, seconds, len(agreeing) == len(sightings))
        elif sightings[0].is_guess:
            self._refine(sightings, appearance, seconds, is_whole=False)
        else:
            self._dispute(sightings[0], appearance, seconds)
        self._unrefined_s = 0.0
        for sighting in sightings if self.kind == MIRROR and agreeing else ():
            if sighting.rectangle and sighting.region.confidence > _SURE_PLANE:
                self.shape.end_at_corner(sighting.rectangle)

    def _refine(
        self, sightings: Sequence[Sighting], appearance: Appearance, seconds: float, is_whole: bool
    ) -> None:
        """`is_whole` unless the network flagged more of it than these `sightings`."""
        view, belief, main = appearance.view, self.belief, sightings[0]
        occluded = self.landmarks.are_hidden(appearance)
        if main.rectangle and not main.is_guess:
            self.shape.average_plane(main, main.rectangle, seconds * _OCCLUDED_WEIGHT**occluded)
            self.guessed_by = None
        cells = np.logical_or.reduce([sighting.cells for sighting in sightings])
        belief.compared(self._has_changed(appearance, ~view.around(cells, 1)), seconds)
        if seen := self.shape.part_seen(main, cells & ~appearance.behind_another):
            if belief.has_opened:  # The rest of it has, such as one door of two.
                self.shape.cut_to(seen)
            else:
                self.shape.follow_edges(seen, view, seconds, is_whole and not occluded)
        if belief.has_opened:
            belief.compared(False, 0)
        if not belief.looks_changed:  # Or a door that is detected as it opens would stay the same.
            self.landmarks.renew(appearance, cells)
        fooled = appearance.depths.passed | np.isnan(view.metres)
        if not (main.is_faint or main.is_guess) and share(fooled, cells) > _FOOLED_SHARE:
            belief.add_viewpoint(view.origin, appearance.range_m)

    def _dispute(self, sighting: Sighting, appearance: Appearance, seconds: float) -> None:
        """Close up, what passes for a border is often reflection; and a person is no border."""
        self.belief.compared(self._has_changed(appearance), seconds)
        is_nearer = np.mean(sighting.nearer_than(appearance.plane) > 0) > _WHOLLY_NEARER_SHARE
        if self.landmarks.are_hidden(appearance) if is_nearer else self.is_too_near(appearance):
            return
        if sighting.rectangle and self.shape.contest(sighting, appearance, seconds):
            self.shape, self.landmarks = Shape.sighted(sighting, sighting.rectangle), Landmarks()
            self.belief.compared(False, 0)

    def undetected(
        self, appearance: Appearance, denial: float, now_s: float, seconds: float, elapsed_s: float
    ) -> None:
        """`denial`, from 0 to 1, is how sure the network is that nothing is there."""
        view, belief = appearance.view, self.belief
        changed = self._has_changed(appearance)
        if self.kind == GLASS and self._was_detected_in_this_view(appearance):
            # Behind glass nothing changes when it opens, but the same view has another answer.
            changed = denial > _FIRM_DENIAL
        elif changed is None and self.landmarks.frame_has_moved(appearance):
            changed = True
        belief.compared(changed, seconds)
        if self.is_too_near(appearance) or appearance.is_hidden:
            belief.unjudged(now_s, elapsed_s)
            if changed is False:
                self.landmarks.renew(appearance, appearance.cells)
        elif denial > 0 and self._is_good_view(appearance):
            belief.missed(denial * seconds)
            belief.add_miss(view.origin, appearance.range_m)
        elif not belief.is_established:
            belief.missed(_POOR_VIEW_WEIGHT * denial * seconds)

    def is_dimmed_in(self, quality: Quality) -> bool:
        """Whether a picture is so much darker or more blurred that a miss in it means nothing."""
        return self._last_seen is not None and quality.is_much_worse_than(self._last_seen[0])

    def is_too_near(self, appearance: Appearance) -> bool:
        """To be judged. One that the camera has approached gets the benefit of the doubt sooner."""
        return appearance.fills_view or (self.belief.is_established and appearance.is_looming)

    def follow_camera(self, camera: str, origin: np.ndarray) -> bool:
        """Note a camera's new position, and say whether it has driven through the surface."""
        across, height, ahead = self.rectangle.local(origin).tolist()
        left, bottom, right, _ = self.rectangle.bounds.tolist()
        is_in_the_way = left < across < right and bottom < height + _ABOVE_CAMERA_M
        if not is_in_the_way or abs(ahead) > _PASSING_M[1]:
            self._sides.pop(camera, None)
        elif abs(ahead) > _PASSING_M[0]:
            return self._sides.setdefault(camera, ahead) * ahead < 0
        return False

    def forget_cameras(self) -> None:
        self._sides.clear()

    def absorb(self, other: Track, up: np.ndarray) -> bool:
        """Take in `other` if it is the same surface, and say whether it is."""
        is_alike = other.kind == self.kind and other.belief.is_refuted == self.belief.is_refuted
        if not (is_alike and self.shape.absorb(other.shape, up)):
            return False
        born_s = min(self.belief.born_s, other.belief.born_s)
        self.belief = max(self.belief, other.belief, key=lambda b: (b.confirmed, b.strength))
        self.belief.born_s = born_s
        self.guessed_by = self.guessed_by and other.guessed_by
        return True

    def _has_changed(self, appearance: Appearance, within: np.ndarray | bool = True) -> bool | None:
        same_spot = self.belief.was_seen_from(appearance.view.origin, appearance.range_m)
        same_spot = same_spot or self._was_detected_in_this_view(appearance)
        return self.landmarks.has_changed(appearance, appearance.cells & within, same_spot)

    def _was_detected_in_this_view(self, appearance: Appearance) -> bool:
        if self._last_seen is None or appearance.is_hidden:
            return False
        metres, radians = distance_and_angle(self._last_seen[1], appearance.view.to_world)
        is_same = metres < _SAME_VIEW_M and radians < _SAME_VIEW_RAD
        return is_same and not self.landmarks.are_hidden(appearance)

    def _is_good_view(self, appearance: Appearance) -> bool:
        view = appearance.view
        ahead_m = self.rectangle.local(view.origin)[2]
        if appearance.range_m > _GOOD_RANGE_M or (self.kind == MIRROR and ahead_m < 0):
            return False
        edges = view.compare(self.rectangle.edge_points(EDGE_SAMPLES).reshape(-1, 3))
        return bool(
            abs(ahead_m) > _GOOD_COSINE * appearance.range_m
            and np.count_nonzero(appearance.cells) >= _GOOD_CELLS
            and edges.in_view.mean() > _GOOD_EDGE_SHARE
        )
