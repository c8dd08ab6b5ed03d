"""The way in to the memory of surfaces, for one camera or several, and for a lidar."""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame, Pose, Scan, check_stamp_and_pose, checked_pose
from mirror_seg_core.geometry.rigid import distance_and_angle, invert
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping.camera_state import CameraState, Look, Placement
from mirror_seg_core.mapping.costmap_clouds import Clouds
from mirror_seg_core.mapping.odometry import Match
from mirror_seg_core.mapping.projection import Hits, project_detections, project_onto_scan
from mirror_seg_core.mapping.short_memory import LONGEST_GAP_S, OwnPose
from mirror_seg_core.mapping.surface_map import Outcome
from mirror_seg_core.mapping.surfaces_file import read_surfaces, write_surfaces
from mirror_seg_core.mapping.view import View
from mirror_seg_core.mapping.world import World
from mirror_seg_core.result import Result

_TOP_SPEED_M_S, _POSE_NOISE_M = 3.0, 0.4
"""A pose that moves by more than these allow has jumped."""
_REWIND_S = 1.0
"""Stamps that go back by more belong to a new run; by less, they are jitter."""
_FRESH_SCAN_S = 0.5
_LOST_WITH_A_VIEW_S, _SURE_PLANE = 0.3, 0.5
"""A camera that has been lost this long, and sees a mirror's border this well, starts afresh."""
_NOT_CONNECTED = (
    "The surfaces in {} do not apply until TF connects their frame {!r} to the camera; "
    "start localisation, or correct `frame` in the file."
)


class NoMemory:
    """For a plain call: it projects one frame's own detections."""

    def __init__(self) -> None:
        self._detections: Detections | None = None

    def locate(self, frame: Frame) -> Frame:
        return frame

    def update(self, frame: Frame, detections: Detections) -> None:
        self._detections = detections

    def project(self, frame: Frame) -> Hits:
        regions = self._detections.regions if self._detections else []
        return Hits(project_detections(regions, np.asarray(frame.depth)), self._detections)


class Tracker:
    """Remembers surfaces. Pass `tracker.at(stamp)` with every frame.

    Frames with a pose share one lasting map. For the others, each camera has a short memory that
    rests on its own odometry. Without `smoothing`, masks and depths leave out what is only
    tentatively remembered, unless the frame cannot judge it; clouds and scans never do.

    Each camera's frames must be located in order. All else may be called from any thread.
    """

    def __init__(self, smoothing: bool = True) -> None:
        self.smoothing = smoothing
        self.stamp_s = 0.0
        self.pose: Pose | None = None
        ids = itertools.count(1)
        self._world = World(ids)
        self._cameras: dict[str, CameraState] = defaultdict(lambda: CameraState(ids))
        self._scan: Scan | None = None
        self._changing, self._saving = threading.Lock(), threading.Lock()

    def at(self, stamp_s: float, pose: Pose | np.ndarray | None = None) -> Tracker:
        """Say when the next frame was taken and, if known, where: 4x4, from its optical frame to a
        world frame whose z points up from the floor."""
        self.stamp_s, self.pose = float(stamp_s), checked_pose(pose)
        return self

    def locate(self, frame: Frame) -> Frame:
        """The frame with a pose: its own if that connects to the map, or else from odometry."""
        if frame.depth is None:
            return frame
        check_stamp_and_pose(frame)
        with self._changing:
            camera = self._cameras[frame.camera]
            before, elapsed_s = camera.placement, frame.stamp_s - camera.stamp_s
            if elapsed_s < -_REWIND_S:
                self._world.restart()
            if frame.pose and frame.intrinsics:
                self._world.follow(frame.pose)
            placement = self._place(frame)
            was_in_world = before is not None and before.map is self._world.map
            if before and placement and was_in_world:
                self._check_for_jump(before, placement, elapsed_s)
            elif before and was_in_world != bool(placement):
                self._hand_over(camera, before, placement, elapsed_s)
            is_paced = (
                camera.look is not None and camera.look.detections.frame.stamp_s != camera.stamp_s
            )
            if placement is None:
                frame = frame.with_pose(camera.memory.locate(frame, elapsed_s, is_paced))
            camera.stamp_s, camera.placement = frame.stamp_s, placement or self._place(frame)
        return frame

    def update(self, frame: Frame, detections: Detections) -> None:
        """Weigh a located frame's evidence. Newer frames may have been located meanwhile."""
        if frame.depth is None:
            return
        with self._changing:
            camera, placement = self._cameras[frame.camera], self._placement(frame)
            is_sure = any(region.confidence > _SURE_PLANE for region in detections.regions)
            if (
                placement.match is not Match.SAME
                and is_sure
                and camera.memory.lost_for_s(frame.stamp_s) > _LOST_WITH_A_VIEW_S
            ):
                camera.memory.restart(frame)
            outcome = None
            if placement.match is Match.SAME and placement.map in (
                self._world.map,
                camera.memory.map,
            ):
                down = detections.down if placement.floor_z is None else -placement.to_world[2, :3]
                view = View(frame, placement.to_world, down, placement.floor_z)
                scan = self._fresh_scan(frame) if placement.map.is_lasting else None
                outcome = camera.outcome = placement.map.update(view, detections, scan)
                if placement.map.tracks and not placement.map.is_lasting:
                    camera.memory.start(frame, placement.to_world)
            camera.look = Look(detections, placement, outcome)

    def project(self, frame: Frame) -> Hits:
        """The known surfaces along a located frame's rays."""
        hits = self._cameras[frame.camera].project(frame, self._placement(frame), self.smoothing)
        if warning := self.file_warning:
            hits.warnings["map frame"] = warning
        return hits

    def clouds(self, frame: Frame, result: Result) -> Clouds:
        """For a costmap, from a located frame and its result."""
        if result.repaired_depth is None:
            raise MirrorSegError("A frame without depth has no clouds; pass depth with it.")
        camera = self._cameras[frame.camera]
        return camera.clouds(frame, self._placement(frame), result)

    def repair_scan(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """Ranges for costmaps, which end on the first known surface, and for SLAM, which are NaN
        through a confirmed or drawn mirror. Without a pose they stay as they are."""
        if scan.pose is None or not scan.pose.is_finite:
            return scan.ranges, scan.ranges
        if self._scan and scan.stamp_s < self._scan.stamp_s - _REWIND_S:
            with self._changing:
                self._world.restart()
        if self._changing.acquire(blocking=False):
            try:
                self._world.follow(scan.pose)
            finally:
                self._changing.release()
        pose, self._scan = self._world.place(scan.pose), scan
        if pose is None:
            return scan.ranges, scan.ranges
        return project_onto_scan(self._world.map.index, scan, pose.matrix)

    @property
    def surfaces(self) -> list[Surface]:
        """The lasting map, in `world_frame`."""
        index = self._world.map.index
        return [surface for surface in index.surfaces if surface.id not in index.refuted]

    @property
    def world_frame(self) -> str | None:
        return self._world.frame

    @property
    def file_frame(self) -> str | None:
        return self._world.file.frame if self._world.file else None

    @property
    def file_warning(self) -> str | None:
        """Why the loaded file does not apply yet."""
        waits_for = self._world.waits_for
        return waits_for and _NOT_CONNECTED.format(self._world.path, waits_for)

    def load(self, path: str | Path) -> None:
        """Start from a surfaces file, in place of all that is known."""
        path = Path(path).expanduser()
        file = read_surfaces(path)
        with self._changing:
            self._world.load(file, path)
            self._forget_looks()

    def save(self, path: str | Path) -> None:
        """Write the confirmed surfaces, beside all that a person wrote in the loaded file."""
        path = Path(path).expanduser()
        with self._saving:
            with self._changing:
                world = self._world
                frame, learned, loaded = world.waits_for or world.frame, world.learned(), world.path
            if frame is None:
                raise MirrorSegError("There is no map to save; it needs poses, as TF gives them.")
            write_surfaces(path, frame, learned, None if path.exists() else loaded)

    def clear(self) -> None:
        """Forget all that was learned. What a person drew stays."""
        with self._changing:
            self._world.clear()
            self._forget_looks()

    def _forget_looks(self) -> None:
        """So that nothing is cleared until the network has looked again."""
        for camera in list(self._cameras.values()):
            camera.memory.forget()
            camera.look, camera.outcome = None, Outcome()

    def _place(self, frame: Frame) -> Placement | None:
        pose = frame.pose
        if isinstance(pose, OwnPose) and pose.map:
            return Placement(pose.map, pose.matrix, match=pose.match)
        if pose and frame.intrinsics and (placed := self._world.place(pose)):
            return Placement(self._world.map, placed.matrix, placed.floor_z)
        return None

    def _placement(self, frame: Frame) -> Placement:
        """A frame that has lost its connection since it was located is in no map at all."""
        memory = self._cameras[frame.camera].memory
        return self._place(frame) or Placement(memory.map, memory.to_world, match=Match.DIFFERENT)

    def _check_for_jump(self, before: Placement, now: Placement, elapsed_s: float) -> None:
        """One that odometry does not tell of: the robot was carried, or TF has no odometry."""
        moved_m = distance_and_angle(before.to_world, now.to_world)[0]
        if moved_m > _POSE_NOISE_M + _TOP_SPEED_M_S * abs(elapsed_s):
            self._world.jump()

    def _hand_over(
        self, camera: CameraState, before: Placement, now: Placement | None, elapsed_s: float
    ) -> None:
        """TF has come or stopped. What is nearby goes on, as if the camera had not moved since."""
        world, own = self._world.map, camera.memory.map
        camera.memory.forget()
        if not 0 <= elapsed_s <= LONGEST_GAP_S:
            return
        if now is None:
            camera.memory.map.copy_nearby(world, before.to_world, invert(before.to_world))
        elif before.match is Match.SAME:
            world.copy_nearby(own, before.to_world, now.to_world @ invert(before.to_world))

    def _fresh_scan(self, frame: Frame) -> Scan | None:
        scan = self._scan
        if scan is None or scan.pose is None or abs(scan.stamp_s - frame.stamp_s) > _FRESH_SCAN_S:
            return None
        return replace(scan, pose=self._world.place(scan.pose))
