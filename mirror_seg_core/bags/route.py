"""Where a recording's robot went and what its lidar saw there, thinned to bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from mirror_seg_core.frame import Pose, Scan
from mirror_seg_core.geometry.rigid import distance_and_angle, invert
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping.index import SurfaceIndex
from mirror_seg_core.mapping.projection import project_onto_scan
from mirror_seg_core.reports.top_view import LidarMap

_MOST_POSES, _MOST_SCANS = 4000, 1000
_FIRST_SPACING_M, _METRES_PER_RAD = 0.1, 0.5
_FIRST_KEPT = 5
"""So many are kept wherever they were taken, so that a standing robot also has a map."""
T = TypeVar("T")


class _Spaced(Generic[T]):
    """Items along a path. When there are too many, their spacing doubles."""

    def __init__(self, most: int) -> None:
        self.items: list[T] = []
        self._most, self._spacing_m, self._last = most, _FIRST_SPACING_M, np.eye(4)

    def add(self, item: T, pose: Pose) -> None:
        metres, angle = distance_and_angle(self._last, pose.matrix)
        if len(self.items) < _FIRST_KEPT or metres + _METRES_PER_RAD * angle > self._spacing_m:
            self.items.append(item)
            self._last = pose.matrix
        if len(self.items) > self._most:
            self.items, self._spacing_m = self.items[::2], 2 * self._spacing_m


class Route:
    def __init__(self) -> None:
        self._poses: _Spaced[Pose] = _Spaced(_MOST_POSES)
        self._scans: _Spaced[Scan] = _Spaced(_MOST_SCANS)
        self._newest: Pose | None = None

    def add_pose(self, pose: Pose) -> None:
        self._poses.add(pose, pose)
        self._newest = pose

    def add_scan(self, scan: Scan) -> None:
        if scan.pose:
            self._scans.add(scan, scan.pose)

    def transform(self, source: str | None, target: str) -> np.ndarray | None:
        """Between two of TF's fixed frames. The world frame changes when localisation starts."""
        pose = self._newest
        links = {pose.frame: np.eye(4), **pose.links} if pose else {}
        if source == target:
            return np.eye(4)
        return (
            invert(links[target]) @ links[source] if source in links and target in links else None
        )

    def _placed(self, pose: Pose | None, world: str) -> np.ndarray | None:
        if pose and world in pose.links:
            return invert(pose.links[world]) @ pose.matrix
        to_world = self.transform(pose.frame, world) if pose else None
        return None if pose is None or to_world is None else to_world @ pose.matrix

    def floor_z(self, world: str) -> float:
        pose = self._newest
        to_world = self.transform(pose.frame, world) if pose else None
        return 0.0 if pose is None or to_world is None else (pose.floor_z or 0) + to_world[2, 3]

    def path(self, world: str) -> np.ndarray:
        """The camera's places (n, 3)."""
        poses = (self._placed(pose, world) for pose in (*self._poses.items, self._newest))
        return np.reshape([pose[:3, 3] for pose in poses if pose is not None], (-1, 3))

    def lidar_maps(self, world: str, surfaces: Sequence[Surface]) -> tuple[LidarMap, LidarMap]:
        """Of the raw scans, and of all of them repaired with `surfaces`, as on a second tour."""
        raw, repaired, index = LidarMap(), LidarMap(), SurfaceIndex.of(surfaces, frozenset())
        for scan in self._scans.items:
            if (matrix := self._placed(scan.pose, world)) is not None:
                placed = replace(scan, pose=Pose(matrix, world))
                raw.add(placed)
                repaired.add(placed, project_onto_scan(index, placed, matrix)[0])
        return raw, repaired
