"""The lasting map, in a frame of TF's: its file, and what happens when TF changes under it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from mirror_seg_core.frame import Pose
from mirror_seg_core.geometry.rigid import distance_and_angle, invert
from mirror_seg_core.geometry.surfaces import Surface, as_quads, plane_of
from mirror_seg_core.mapping.landmarks import Landmarks
from mirror_seg_core.mapping.surface_map import SurfaceMap
from mirror_seg_core.mapping.surfaces_file import Entry, SurfacesFile
from mirror_seg_core.mapping.track import Track

_JUMP_M, _JUMP_RAD = 0.3, 0.15
"""A correction of the robot's pose beyond these is a loop closure or a relocalisation."""
_YOUNG_S = 30.0
"""A surface found within this time was placed with the pose that a jump corrects."""
_JUST_SEEN_S = 3.0
_DOUBT_S = 60.0
"""After a jump or a restart, a surface is judged only where its wall is found, for this long."""


class World:
    def __init__(self, ids: Iterator[int]) -> None:
        self.map = SurfaceMap(ids, is_lasting=True)
        self.frame: str | None = None
        self.file: SurfacesFile | None = None
        self.path: Path | None = None
        self._odom: tuple[str, np.ndarray] | None = None
        """Odometry's frame, and the newest transform from it to this map's."""
        self._file_applies, self._serial = False, -1

    @property
    def waits_for(self) -> str | None:
        """The file's frame, until TF connects it."""
        return self.file.frame if self.file and not self._file_applies else None

    def place(self, pose: Pose) -> Pose | None:
        """`pose` in this map's frame, with the newest correction; None if not connected."""
        links, odom = {pose.frame: np.eye(4), **pose.links}, self._odom
        if odom and odom[0] in links:
            to_map = odom[1] @ invert(links[odom[0]])
        elif self.frame in links:
            to_map = invert(links[self.frame])
        else:
            return None
        return Pose(
            to_map @ pose.matrix, self.frame or "", floor_z=(pose.floor_z or 0.0) + to_map[2, 3]
        )

    def follow(self, pose: Pose) -> None:
        """Take in what a new pose says of TF's fixed frames."""
        if pose.serial < self._serial:  # Looked up before a correction that is already known.
            return
        self._serial, links = pose.serial, {pose.frame: np.eye(4), **pose.links}
        is_file_frame = self.file is not None and self.file.frame in links
        frame = str(self.file.frame) if self.file and is_file_frame else pose.frame
        if frame != self.frame:
            if self.frame in links:
                self._move_all(invert(links[frame]) @ links[self.frame])
            elif self.map.tracks or self._file_applies:
                return
            self.frame, self._odom = frame, None
        if is_file_frame and not self._file_applies:
            self._apply_file()
        if pose.odom_frame in links:
            odom = invert(links[frame]) @ links[pose.odom_frame]
            if self._odom and self._odom[0] == pose.odom_frame:
                correction, robot = odom @ invert(self._odom[1]), invert(links[frame]) @ pose.matrix
                distance, angle = distance_and_angle(correction @ robot, robot)
                if distance > _JUMP_M or angle > _JUMP_RAD:
                    self.jump(correction)
            self._odom = pose.odom_frame, odom

    def restart(self) -> None:
        """Stamps have gone back, as when a bag loops: the next correction is no loop closure."""
        self._odom = None
        self.jump()

    def jump(self, correction: np.ndarray | None = None) -> None:
        """The robot's pose has jumped: by `correction`, if odometry tells by how much.

        What was found a moment ago moves with the robot. An older surface stays where it is, and
        if it was just seen, a tentative copy moves with the robot, in case the jump is wrong.
        """
        known = self.map
        for track in list(known.tracks.values()):
            track.forget_cameras()
            if correction is not None and known.now_s - track.belief.born_s < _YOUNG_S:
                track.transform(correction)
                continue
            if correction is not None and known.now_s - track.belief.supported_s < _JUST_SEEN_S:
                known.insert_copy(track, correction)
            if track.belief.confirmed:
                track.displaced_until_s, track.landmarks = known.now_s + _DOUBT_S, Landmarks()
        known.symmetry.forget()
        known.publish()

    def load(self, file: SurfacesFile, path: Path) -> None:
        """In place of all that is known. It applies from the next pose that connects its frame."""
        self.map.drawn, self.map.openings = [], np.empty((0, 4, 3))
        self.clear()
        self.file, self.path, self._file_applies = file, path, False

    def clear(self) -> None:
        """Forget what was learned. What a person drew stays."""
        self.map.tracks.clear()
        self.map.publish()
        if self.file:
            drawn = tuple(entry for entry in self.file.surfaces if not entry.learned)
            self.file = replace(self.file, surfaces=drawn)

    def learned(self) -> list[Entry]:
        """What belongs in the file: the confirmed surfaces, or its own while it does not apply."""
        if self.file and self.waits_for:
            return [entry for entry in self.file.surfaces if entry.learned]
        return [
            Entry(surface.kind, surface.outline, learned=True)
            for surface in self.map.index.surfaces
            if surface.state == "confirmed"
        ]

    def _move_all(self, matrix: np.ndarray) -> None:
        for track in self.map.tracks.values():
            track.transform(matrix)
        self.map.symmetry.forget()
        self.map.publish()

    def _apply_file(self) -> None:
        known, self._file_applies = self.map, True
        openings = self.file.openings if self.file else ()
        known.openings = np.concatenate([known.openings, *(as_quads(o.corners) for o in openings)])
        for entry in self.file.surfaces if self.file else ():
            number, (normal, offset) = next(known.ids), plane_of(entry.corners)
            if entry.learned:
                track = Track.from_corners(
                    number, entry.kind, entry.corners, known.now_s - _YOUNG_S
                )
                track.displaced_until_s, known.tracks[number] = known.now_s + _DOUBT_S, track
            else:
                known.drawn += [
                    Surface(normal, offset, quad, 1.0, entry.kind, number, "drawn", 1.0)
                    for quad in as_quads(entry.corners)
                ]
        known.drop_in_openings(list(known.tracks))
        known.publish()
