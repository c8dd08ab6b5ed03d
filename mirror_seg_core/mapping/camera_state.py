"""What a tracker keeps for each camera, and how its frames are answered from a map."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.frame import Frame, intrinsics_or_usual
from mirror_seg_core.geometry.clouds import column_ends, thin_points
from mirror_seg_core.geometry.rays import frustum
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping import costmap_clouds
from mirror_seg_core.mapping.costmap_clouds import Clouds, StaleMarks, points_on, short_of_surfaces
from mirror_seg_core.mapping.odometry import Match
from mirror_seg_core.mapping.projection import Hits, project_detections, project_surfaces
from mirror_seg_core.mapping.short_memory import ShortMemory
from mirror_seg_core.mapping.surface_map import Outcome, SurfaceMap
from mirror_seg_core.result import Result

_RECENT_LOOK_S = 1.0
"""An older detection clears nothing."""
_HELD = (
    "The {kind} {metres:.1f} m ahead is too near, or the picture too poor, to judge, so it stays "
    "and blocks the way; if it is not real, back away until its edges show."
)


@dataclass(frozen=True)
class Placement:
    """Where a frame was taken, in the map that its pose refers to."""

    map: SurfaceMap
    to_world: np.ndarray
    floor_z: float | None = None
    """Known with a pose from TF."""
    match: Match = Match.SAME
    """Anything else means that the pose is only the last known one."""


@dataclass(frozen=True)
class Look:
    """A frame that the network ran on, and what came of it."""

    detections: Detections
    placement: Placement
    outcome: Outcome | None
    """None if the frame could not be placed, and so left the map as it was."""

    def is_of(self, frame: Frame) -> bool:
        own = self.detections.frame
        return own.depth is frame.depth and own.stamp_s == frame.stamp_s


class CameraState:
    def __init__(self, ids: Iterator[int]) -> None:
        self.memory = ShortMemory(ids)
        self.stamp_s = -math.inf
        """Of the newest frame that was located."""
        self.placement: Placement | None = None
        """Likewise."""
        self.look: Look | None = None
        self.outcome = Outcome()
        """Of the last look that could be placed."""
        self._stale = StaleMarks()
        self._cleared_s = math.inf

    def project(self, frame: Frame, placement: Placement, smoothing: bool) -> Hits:
        depth, look, index = np.asarray(frame.depth), self.look, placement.map.index
        held, doubted = self.outcome.held, self.outcome.doubted
        own = look if look and look.is_of(frame) else None
        outcome = own.outcome if own and smoothing else None
        hits = project_detections(own.detections.regions, depth) if own and not outcome else []
        outcome, newest = outcome or Outcome(), look.detections if look else None
        if not (index.surfaces or outcome.regions):
            return Hits(hits, newest)
        intrinsics = intrinsics_or_usual(frame.intrinsics, depth.shape)
        surfaces, quads = index.in_view(placement.to_world, intrinsics, depth)
        is_sure = [placement.map.is_lasting and s.state != "tentative" for s in surfaces]
        is_held = [surface.id in held for surface in surfaces]
        blocking = [
            s for s, sure in zip(surfaces, is_sure, strict=True) if s.id in held and not sure
        ]
        if placement.match is Match.DIFFERENT or (own and not smoothing):
            kept = np.flatnonzero(np.logical_or(is_sure, is_held))
            surfaces, quads = [surfaces[k] for k in kept], quads[kept]
        sighted = [pair for pair in outcome.regions if pair[1] not in index.refuted]
        hits += project_surfaces(
            surfaces,
            quads,
            sighted,
            outcome.covered | doubted,
            depth,
            intrinsics,
            placement.to_world,
        )
        if not blocking:
            return Hits(hits, newest)
        metres, kind = min((held[surface.id], surface.kind) for surface in blocking)
        return Hits(hits, newest, {"held": _HELD.format(metres=metres, kind=kind)})

    def clouds(self, frame: Frame, placement: Placement, result: Result) -> Clouds:
        look, to_world, index = self.look, placement.to_world, placement.map.index
        repaired, mask = np.asarray(result.repaired_depth), result.mask
        assumed_down = look.detections.down if look else np.array([0.0, 1.0, 0.0])
        down = assumed_down if placement.floor_z is None else -to_world[2, :3]
        intrinsics = intrinsics_or_usual(frame.intrinsics, mask.shape)
        unit = frame.raw_depth[1] if frame.raw_depth else None
        points, on_mirror = thin_points(
            repaired, mask, intrinsics, unit, abs(down[0]) > abs(down[1])
        )
        surfaces, quads = index.around(to_world, costmap_clouds.RANGE_M)
        obstacles, clearing = [points[on_mirror]], [np.empty((0, 3))]
        if placement.map.is_lasting:
            obstacles.append(points_on(quads, down))
            self._stale.note(surfaces, index)
        elif placement.match is Match.SAME and (left_out := _left_out(surfaces, result)):
            # Only in view, since marks that drift elsewhere would never be cleared.
            remembered = points_on(quads[left_out], down)
            in_view = (remembered @ frustum(intrinsics, mask.shape).T > 0).all(1)
            obstacles.append(remembered[in_view])
        seconds, self._cleared_s = frame.stamp_s - self._cleared_s, frame.stamp_s
        if look and self._may_clear(frame, placement, look):
            ends, on_surface = column_ends(points, on_mirror)
            shares = short_of_surfaces(ends, on_surface, quads, down)
            wanted = shares > 0
            if not look.is_of(frame):
                wanted &= _was_in_view(ends, to_world, look)
            clearing.append(ends[wanted] * shares[wanted, None])
            if placement.map.is_lasting:
                clearing.append(
                    self._stale.rays(to_world, quads, min(max(seconds, 0), _RECENT_LOOK_S))
                )
        return Clouds(*(np.concatenate(parts, dtype=np.float32) for parts in (obstacles, clearing)))

    @staticmethod
    def _may_clear(frame: Frame, placement: Placement, look: Look) -> bool:
        return (
            look.outcome is not None
            and not look.detections.blind
            and look.placement.map is placement.map
            and placement.match is Match.SAME
            and abs(frame.stamp_s - look.detections.frame.stamp_s) <= _RECENT_LOOK_S
        )


def _left_out(surfaces: list[Surface], result: Result) -> list[int]:
    """The places in `surfaces` of those that the result does not show."""
    shown = {surface.id for surface in result.surfaces}
    return [k for k, surface in enumerate(surfaces) if surface.id not in shown]


def _was_in_view(points: np.ndarray, to_world: np.ndarray, look: Look) -> np.ndarray:
    """Which points of the optical frame the network has looked at."""
    frame = look.detections.frame
    shape = np.asarray(frame.depth).shape
    then = transform_points(invert(look.placement.to_world) @ to_world, points)
    return (then @ frustum(intrinsics_or_usual(frame.intrinsics, shape), shape).T > 0).all(1)
