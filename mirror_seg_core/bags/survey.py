"""Follow a replay's surfaces, its near-misses and, without TF, its sightings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.bags.findings import Finding, Findings, Sight, surfaces_of
from mirror_seg_core.bags.playback import ReplayedFrame, ReplayedScan
from mirror_seg_core.bags.route import Route
from mirror_seg_core.bags.sinks import Sink
from mirror_seg_core.detection.detector import Detector
from mirror_seg_core.detection.orientation import find_upright
from mirror_seg_core.frame import Pose
from mirror_seg_core.geometry.rigid import UP, transform_points
from mirror_seg_core.geometry.surfaces import Surface, plane_of
from mirror_seg_core.mapping.rectangle import Rectangle

_SIGHTING_GAP_S = 2.0
"""A surface that is out of sight for longer starts another sighting."""
_REMEMBERED_M = 5.0
"""From farther away, a surface counts as seen only in frames that measure it."""
_SAME_PLANE_M = 0.1
_SAME_PLACE_M, _SAME_PLACE_SHARE = 0.5, 0.35
"""Near-misses are one if their middles are this near, or within this share of a diagonal."""


class Survey(Sink):
    def __init__(self, detector: Detector) -> None:
        self._detector, self._start_ns = detector, 0
        self.route = Route()
        self.known: dict[int, Finding] = {}
        """The surfaces of the map that were in view, by id."""
        self.near_misses = Findings()
        """With TF: faint detections, and surfaces that the map has let go."""
        self.sightings = Findings()
        """Of the frames without TF, flagged or faint."""

    def add_scan(self, scan: ReplayedScan) -> None:
        if scan.scan:
            self.route.add_scan(scan.scan)

    def add_frame(self, frame: ReplayedFrame) -> None:
        self._start_ns = self._start_ns or frame.time_ns
        decoded, detections = frame.processed.decoded, frame.detections
        faint = detections.faint_regions if detections and not detections.blind else []
        pose = decoded.registered.pose
        if decoded.tf_pose and pose and decoded.registered.intrinsics:
            self.route.add_pose(pose)
            self._follow_map(frame, pose)
            placed = [region for region in faint if region.border is not None]
            for sight in self._sights(frame, surfaces_of(placed, decoded.registered)):
                self._add_faint(sight, pose)
        elif detections:
            for regions, is_flagged in ((detections.regions, True), (faint, False)):
                for sight in self._sights(frame, surfaces_of(regions, decoded.registered)):
                    self._add_sighting(sight, detections.down).was_flagged |= is_flagged

    def let_go(self, numbers: Iterable[int]) -> None:
        """These surfaces of the map count as near-misses from now on."""
        for finding in map(self.known.pop, numbers):
            if (same := self._near_miss_at(finding)) is not finding:
                same.absorb(finding)

    def _sights(self, frame: ReplayedFrame, surfaces: Iterable[Surface]) -> Iterator[Sight]:
        registered, time_s = (
            frame.processed.decoded.registered,
            (frame.time_ns - self._start_ns) / 1e9,
        )
        rotation = find_upright(registered.rotation or self._detector.rotation, registered.pose)[0]
        for surface in surfaces:
            sight = Sight(surface, registered, rotation, time_s, frame.detections)
            if sight.is_visible:
                yield sight

    def _follow_map(self, frame: ReplayedFrame, pose: Pose) -> None:
        to_world = self.route.transform(pose.frame, frame.world_frame or pose.frame)
        if to_world is None:
            return
        registration = frame.processed.decoded.registration
        to_colour = registration.depth_to_colour if registration else np.eye(4)
        in_map = {surface.id: surface for surface in frame.surfaces}
        self.let_go([number for number in self.known if number not in in_map])
        shown = (
            replace(surface, outline=transform_points(to_colour, surface.outline))
            for surface in frame.processed.pinhole_result.surfaces
            if surface.id in in_map
            and (surface.confidence or surface.outline[:, 2].min() < _REMEMBERED_M)
        )
        for sight in self._sights(frame, shown):
            surface = in_map[sight.surface.id]
            finding = self.known.setdefault(surface.id, Finding(surface.kind, was_flagged=True))
            if finding.add(sight):
                finding.seen_from = (to_world @ pose.matrix)[:3, 3]
            finding.corners, finding.frame = surface.outline, frame.world_frame

    def _add_faint(self, sight: Sight, pose: Pose) -> None:
        outline = transform_points(pose.matrix, sight.surface.outline)
        corners = Rectangle.around(outline, pose.matrix[:3, :3] @ sight.surface.normal, UP).corners
        finding = self._near_miss_at(Finding(sight.surface.kind, corners=corners))
        if finding.add(sight):
            finding.corners, corners = corners, finding.corners
            finding.frame, finding.seen_from = pose.frame, pose.matrix[:3, 3]
        # Each view may show only a part of it.
        best = Rectangle.around(finding.corners, plane_of(finding.corners)[0], UP)
        if np.abs(best.local(corners)[:, 2]).max() < _SAME_PLANE_M:
            both = np.concatenate([best.corners, corners])
            finding.corners = best.with_bounds(best.bounds_of(both)).corners

    def _near_miss_at(self, new: Finding) -> Finding:
        middle, diagonal = new.corners.mean(0), np.linalg.norm(new.corners[2] - new.corners[0])

        def is_same(known: Finding) -> bool:
            longer = max(diagonal, np.linalg.norm(known.corners[2] - known.corners[0]))
            gap = np.linalg.norm(known.corners.mean(0) - middle)
            return bool(gap < max(_SAME_PLACE_M, _SAME_PLACE_SHARE * longer))

        return self.near_misses.find_or_add(new, is_same)

    def _add_sighting(self, sight: Sight, down: np.ndarray) -> Finding:
        def goes_on(known: Finding) -> bool:
            return (
                known.kind == sight.surface.kind
                and 0 <= sight.time_s - known.last_s <= _SIGHTING_GAP_S
                and cv2.intersectConvexConvex(known.last_polygon, sight.polygon)[0] > 0
            )

        surface = sight.surface
        finding = self.sightings.find_or_add(Finding(surface.kind), goes_on)
        if finding.add(sight):
            finding.corners = Rectangle.around(surface.outline, surface.normal, -down).corners
        return finding
