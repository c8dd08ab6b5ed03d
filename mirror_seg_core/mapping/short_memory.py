"""A camera's own map, for frames without a pose. Its odometry drifts, so nothing in it lasts."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.frame import Frame, Pose
from mirror_seg_core.mapping.odometry import Match, Odometer
from mirror_seg_core.mapping.surface_map import SurfaceMap

LONGEST_GAP_S = 5.0
_LENT_WITHIN_M = 3.0
"""When TF stops, the lasting map's surfaces apply until the camera has gone this far."""
_PATIENCE_S = {Match.DIFFERENT: 0.6, Match.HIDDEN: 3.0, Match.BLOCKED: math.inf}
"""The scene may be so for this long, counted from the first such frame, before all is forgotten."""


@dataclass(frozen=True)
class OwnPose(Pose):
    """From the camera's own odometry, in a frame whose z need not point up."""

    map: SurfaceMap | None = None
    """The one that it refers to."""
    match: Match = Match.SAME


class ShortMemory:
    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self._shape: tuple[int, ...] = ()
        self.forget()

    def forget(self) -> None:
        self.map = SurfaceMap(self._ids, is_lasting=False)
        self.to_world = np.eye(4)
        self._odometer: Odometer | None = None
        self._since_s: dict[Match, float] = {}

    def locate(self, frame: Frame, elapsed_s: float, always: bool) -> OwnPose:
        """Odometry runs only while there is a surface to follow, unless `always`."""
        if not 0 <= elapsed_s <= LONGEST_GAP_S:
            self.forget()
        elif frame.thumbnail.shape != self._shape:
            self._odometer = None
        self._shape = frame.thumbnail.shape
        if self.map.drawn and np.linalg.norm(self.to_world[:3, 3]) > _LENT_WITHIN_M:
            self.map.drawn = []
            self.map.publish()
        match = Match.SAME
        if not (always or self.map.index.surfaces):
            self._odometer = None
        elif self._odometer is None:
            self.start(frame, self.to_world)
        else:
            origin, surfaces = self.to_world[:3, 3], self.map.index.surfaces
            distances = [abs(surface.normal @ origin + surface.offset) for surface in surfaces]
            match = self._odometer.step(frame, max(distances, default=0))
            self.to_world = self._odometer.to_world
        if match is Match.SAME:
            self._since_s.clear()
        elif not self.map.index.surfaces or (
            frame.stamp_s - self._since_s.setdefault(match, frame.stamp_s) > _PATIENCE_S[match]
        ):
            return self.restart(frame)
        return OwnPose(self.to_world, "", floor_z=None, map=self.map, match=match)

    def lost_for_s(self, stamp_s: float) -> float:
        return stamp_s - min(self._since_s.values(), default=math.inf)

    def restart(self, frame: Frame) -> OwnPose:
        """Forget everything, and go on from this frame."""
        self.forget()
        self.start(frame, self.to_world)
        return OwnPose(self.to_world, "", floor_z=None, map=self.map)

    def start(self, frame: Frame, to_world: np.ndarray) -> None:
        """Follow the camera from this frame on, unless it is being followed."""
        self._odometer = self._odometer or Odometer(frame, to_world)
