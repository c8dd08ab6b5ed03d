"""The one memory: known surfaces in one frame, and the update that weighs each frame's evidence."""

from __future__ import annotations

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from mirror_seg_core.detection.detector import Detections, Response
from mirror_seg_core.frame import Scan
from mirror_seg_core.geometry.rays import cast, may_be_in_view
from mirror_seg_core.geometry.region import Region
from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR, Surface, plane_of
from mirror_seg_core.mapping.appearance import Appearance
from mirror_seg_core.mapping.association import (
    OPENING_THICKNESS_M,
    Sighting,
    best_match,
    fooled_and_unflagged,
    lie_in,
    outside_openings,
    shows,
)
from mirror_seg_core.mapping.index import SurfaceIndex
from mirror_seg_core.mapping.symmetry import SymmetryCheck
from mirror_seg_core.mapping.track import Track
from mirror_seg_core.mapping.view import View

_LONGEST_STEP_S = 2.5
"""A gap between stamps counts as at most this long."""
_LONGEST_EVIDENCE_S = 0.5
"""One frame counts as at most this long, so that at a low rate it still decides nothing alone."""
_RECENT_S = 2.5
_PLAUSIBLE, _PLAUSIBLE_FROM_ONE_SPOT = 0.2, 0.6
"""The mean probability below which the network plainly denies part of a surface."""
_GUESS_S = 1.0
"""For so long a guess outlives its detection, unless it was large. Mostly it is far off."""
_LARGE_GUESS_SHARE = 0.5
"""Of the view."""


@dataclass(frozen=True)
class Outcome:
    """What an update made of a frame's detections."""

    regions: list[tuple[Region, int]] = field(default_factory=list)
    """Those that count, each with the id of the surface that it shows, or 0."""
    held: dict[int, float] = field(default_factory=dict)
    """The metres to each surface, by id, that the camera faces but cannot judge."""
    covered: set[int] = field(default_factory=set)
    """The ids of those to which memory has nothing to add in this frame."""
    doubted: set[int] = field(default_factory=set)
    """Of those that are not sure, and that the network plainly denies. Until it sees them again,
    they stay out of the images, though not out of the clouds and scans."""


class SurfaceMap:
    """`is_lasting` if poses do not drift. Otherwise even a confirmed surface expires."""

    def __init__(self, ids: Iterator[int], is_lasting: bool) -> None:
        self.ids, self.is_lasting = ids, is_lasting
        self.tracks: dict[int, Track] = {}
        self.drawn: list[Surface] = []
        self.openings = np.empty((0, 4, 3))
        self.index = SurfaceIndex.of([], frozenset())
        self.symmetry = SymmetryCheck()
        self.now_s = 0.0
        """A clock of its own, which never goes back."""
        self._stamp_s = math.nan
        self._last_update_s: dict[str, float] = {}

    def update(self, view: View, detections: Detections, scan: Scan | None = None) -> Outcome:
        """`scan` is the newest, with its pose in this map's frame."""
        camera = detections.frame.camera
        elapsed_s = self._advance(camera, detections.frame.stamp_s)
        if not detections.blind:
            self._drop_guesses(camera, view, bool(detections.regions))
        appearances = self._appearances(view)
        matched, unmatched = self._associate(view, detections, appearances)

        outcome = Outcome()
        for appearance in appearances:
            sightings = matched.get(appearance.surface.id, [])
            self._weigh(appearance, sightings, detections, elapsed_s, outcome)
        for sighting in unmatched:
            if not sighting.is_faint:
                outcome.regions.append((sighting.region, self._add(sighting, detections)))

        if self.is_lasting:
            # A plane that is off can pass an opening by, and then be corrected into it.
            self.drop_in_openings([number for _, number in outcome.regions])
        nearby = self._nearby(view)
        if self.is_lasting:
            self.symmetry.update(view, camera, scan, nearby, appearances, self.now_s)
        if elapsed_s >= _LONGEST_STEP_S:
            for track in nearby:
                track.forget_cameras()
        crossed = [track for track in nearby if track.follow_camera(camera, view.origin)]
        self._remove([track for track in crossed if self.now_s > track.displaced_until_s])
        in_view = (self.tracks.get(appearance.surface.id) for appearance in appearances)
        changed = {*nearby, *filter(None, in_view)}
        mortal = (track for track in self.tracks.values() if not self._is_sure(track))
        self._remove([track for track in (*changed, *mortal) if self._is_over(track)])
        merged = self._merge({number for _, number in outcome.regions}, changed, view)
        outcome.regions[:] = [(region, merged.get(n, n)) for region, n in outcome.regions]
        self._publish_changes(changed)
        return outcome

    def publish(self) -> None:
        """Make all changes visible to the readers of `index`."""
        refuted = frozenset(t.id for t in self.tracks.values() if t.belief.is_refuted)
        surfaces = self.drawn + [track.surface for track in self.tracks.values()]
        self.index = SurfaceIndex.of(surfaces, refuted)

    def _publish_changes(self, changed: set[Track]) -> None:
        """`changed` holds every track whose state or shape may have."""
        for track in changed:
            track.touch()
        known = self.index.rows.keys() - {surface.id for surface in self.drawn}
        if known != self.tracks.keys():
            self.publish()
            return
        kept = [track for track in changed if track.id in self.tracks]
        refuted = self.index.refuted.difference(track.id for track in kept)
        refuted |= {track.id for track in kept if track.belief.is_refuted}
        self.index = self.index.updated([track.surface for track in kept], refuted)

    def drop_in_openings(self, numbers: Sequence[int]) -> None:
        """Of the tracks with these ids, those whose middle lies in an opening."""
        tracks = [self.tracks[number] for number in numbers if number in self.tracks]
        if not (tracks and len(self.openings)):
            return
        middles = np.array([track.rectangle.corners.mean(0) for track in tracks])
        low, high = middles.min(0) - OPENING_THICKNESS_M, middles.max(0) + OPENING_THICKNESS_M
        is_near = ((self.openings.max(1) > low) & (self.openings.min(1) < high)).all(1)
        for opening in self.openings[is_near]:
            self._remove([tracks[k] for k in np.flatnonzero(lie_in(middles, opening))])

    def insert_copy(self, track: Track, matrix: np.ndarray, number: int | None = None) -> None:
        """Of a track, moved by `matrix`. It starts as tentative, and as just seen."""
        track = copy.deepcopy(track)
        track.id = number or next(self.ids)
        track.belief.restart(self.now_s)
        track.displaced_until_s = -math.inf
        track.transform(matrix)
        self.tracks[track.id] = track

    def copy_nearby(self, other: SurfaceMap, to_other: np.ndarray, matrix: np.ndarray) -> None:
        """Take over what `other` knows round a camera at `to_other`; `matrix` leads from its frame
        to this one. What is sure there counts as drawn here, so that drift cannot disprove it."""
        for surface in other.index.around(to_other, self.symmetry.RANGE_M)[0]:
            track = other.tracks.get(surface.id)
            if other.is_lasting and surface.state != "tentative":
                outline = transform_points(matrix, surface.outline)
                normal, offset = plane_of(outline)
                moved = replace(surface, normal=normal, offset=offset, outline=outline)
                self.drawn.append(replace(moved, state="drawn"))
            elif track and surface.id not in self.tracks:
                self.insert_copy(track, matrix, surface.id)
        if other.is_lasting:
            self.openings = transform_points(matrix, other.openings)
        self.publish()

    def _drop_guesses(self, camera: str, view: View, has_regions: bool) -> None:
        """Those in view make way for this camera's new detections."""
        for track in [track for track in self.tracks.values() if track.guessed_by == camera]:
            corners = transform_points(view.to_camera, track.rectangle.corners)[None]
            is_replaced = (
                has_regions and may_be_in_view(corners, view.intrinsics, view.depth.shape)[0]
            )
            if is_replaced or self.now_s - track.belief.supported_s > track.guess_lifetime_s:
                del self.tracks[track.id]

    def _advance(self, camera: str, stamp_s: float) -> float:
        """Move the clock on, and give the seconds since this camera's last update."""
        step = stamp_s - self._stamp_s
        # Several cameras' stamps come slightly out of order.
        if not -_LONGEST_STEP_S < step <= 0:
            self.now_s += min(step, _LONGEST_STEP_S) if step > 0 else 0
            self._stamp_s = stamp_s
        elapsed_s = stamp_s - self._last_update_s.get(camera, stamp_s)
        self._last_update_s[camera] = stamp_s
        if elapsed_s < 0:
            self._stamp_s = stamp_s
        return min(max(elapsed_s, 0), _LONGEST_STEP_S)

    def _appearances(self, view: View) -> list[Appearance]:
        surfaces, quads = self.index.in_view(view.to_world, view.intrinsics, view.depth, True)
        alive = [k for k, s in enumerate(surfaces) if s.state == "drawn" or s.id in self.tracks]
        if not alive:
            return []
        ranges = cast(quads[alive], view.rays)
        opaque = [
            surfaces[k].kind != GLASS and surfaces[k].id not in self.index.refuted for k in alive
        ]
        first = ranges[opaque].min(0, initial=np.inf)
        pairs = zip(alive, ranges < np.inf, strict=True)
        appearances = (
            Appearance(view, surfaces[k], cells, first) for k, cells in pairs if cells.any()
        )
        return [appearance for appearance in appearances if appearance.share_of_view]

    def _associate(
        self, view: View, detections: Detections, appearances: list[Appearance]
    ) -> tuple[dict[int, list[Sighting]], list[Sighting]]:
        """The sightings of each known surface, by id, and those of none."""
        regions = [(region, False) for region in detections.regions]
        if not detections.blind and appearances:
            regions += [(region, True) for region in detections.faint_regions]
        openings = transform_points(view.to_camera, self.openings)
        openings = openings[may_be_in_view(openings, view.intrinsics, view.depth.shape)]
        tracks = [self.tracks[a.surface.id] for a in appearances if a.surface.id in self.tracks]
        recent = {t.id for t in tracks if self.now_s - t.belief.supported_s <= _RECENT_S}
        doubtful = {t.id for t in tracks if t.belief.is_refuted or self.now_s < t.displaced_until_s}
        matched: dict[int, list[Sighting]] = defaultdict(list)
        unmatched: list[Sighting] = []
        for whole, is_faint in regions:
            for part in whole.by_plane():
                if region := outside_openings(part, view, openings):
                    sighting = Sighting(view, region, is_faint)
                    match = best_match(sighting, appearances, recent, doubtful)
                    (matched[match.surface.id] if match else unmatched).append(sighting)
        return matched, unmatched

    def _weigh(
        self,
        appearance: Appearance,
        sightings: list[Sighting],
        detections: Detections,
        elapsed_s: float,
        outcome: Outcome,
    ) -> None:
        """One known surface in view, with the `sightings` that were matched to it."""
        number, seconds = appearance.surface.id, min(elapsed_s, _LONGEST_EVIDENCE_S)
        sure = [sighting for sighting in sightings if not sighting.is_faint]
        outcome.regions.extend((sighting.region, number) for sighting in sure)
        unflagged = fooled_and_unflagged(sure, appearance)
        if sure and not unflagged.any():
            outcome.covered.add(number)
        if (track := self.tracks.get(number)) is None:
            return
        response, view = detections.responses.get(track.kind), appearance.view
        is_seen = shows(sightings, appearance)
        if detections.blind or (not is_seen and track.is_dimmed_in(detections.quality)):
            track.belief.unjudged(self.now_s, elapsed_s)
            outcome.held[number] = appearance.distance_m
            return
        if is_seen:
            track.detected(sightings, appearance, detections.quality, self.now_s, seconds)
        elif response and (self.now_s > track.displaced_until_s or appearance.is_on_its_wall):
            clear = appearance.cells & ~appearance.depths.hidden
            denial = 1 - _mean_probability(response, view, clear) / max(response.extent, 1e-3)
            track.undetected(appearance, max(denial, 0), self.now_s, seconds, elapsed_s)
        if track.is_too_near(appearance):
            if not is_seen:
                outcome.held[number] = appearance.distance_m
        elif response and number not in outcome.covered and not self._is_sure(track):
            is_bridged = not sure and track.belief.is_bridged(self.now_s, elapsed_s)
            least = _PLAUSIBLE if track.belief.is_established else _PLAUSIBLE_FROM_ONE_SPOT
            if not is_bridged and _mean_probability(response, view, unflagged) < least:
                (outcome.covered if sure else outcome.doubted).add(number)

    def _add(self, sighting: Sighting, detections: Detections) -> int:
        if sighting.rectangle is None:
            return 0
        track = Track.from_sighting(
            next(self.ids), sighting, sighting.rectangle, detections.quality, self.now_s
        )
        if sighting.is_guess or detections.blind:
            track.guessed_by = detections.frame.camera
            if sighting.cells.mean() < _LARGE_GUESS_SHARE:
                track.guess_lifetime_s = _GUESS_S
        self.tracks[track.id] = track
        return track.id

    def _nearby(self, view: View) -> list[Track]:
        surfaces, _ = self.index.around(view.to_world, self.symmetry.RANGE_M, True)
        return [self.tracks[surface.id] for surface in surfaces if surface.id in self.tracks]

    def _is_sure(self, track: Track) -> bool:
        return track.belief.confirmed and self.is_lasting

    def _is_over(self, track: Track) -> bool:
        belief = track.belief
        return belief.has_opened or (not self._is_sure(track) and belief.has_lapsed(self.now_s))

    def _remove(self, tracks: list[Track]) -> None:
        for track in tracks:
            self.tracks.pop(track.id, None)

    def _merge(self, detected: set[int], nearby: set[Track], view: View) -> dict[int, int]:
        """Join or part tracks that have grown into each other. Gives each lost one's new id."""
        merged = {}
        for number, other in itertools.product(
            sorted(detected), sorted(nearby, key=lambda each: each.id)
        ):
            track = self.tracks.get(number)
            if track and track is not other and other.id in self.tracks:
                older, newer = sorted((track, other), key=lambda each: each.id)
                if older.absorb(newer, view.up):
                    merged[self.tracks.pop(newer.id).id] = older.id
                elif (
                    track.kind == other.kind == MIRROR
                    and track.belief.confirmed
                    and other.belief.confirmed
                ):
                    track.shape.end_at_corner(other.rectangle)
                    other.shape.end_at_corner(track.rectangle)
        return merged


def _mean_probability(response: Response, view: View, cells: np.ndarray) -> float:
    probability = cv2.resize(response.probability, view.shape[::-1]).ravel()[cells]
    return float(probability.sum()) / len(probability) if len(probability) else 1.0
