"""Where a sensor is in the world, from TF."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Pose
from mirror_seg_core.messages.transforms import TransformBuffer, frame_name

NO_TF = (
    "TF places the camera in no map or odom frame, so poses come from the camera's own odometry "
    "and surfaces are remembered only briefly."
)


class Located(NamedTuple):
    pose: Pose | None
    warning: str | None = None
    """Why there is no pose. A system that has no world frame at all gets none."""


class Poses:
    """Odometry at a sensor's stamp, joined to the newest localisation, which is never awaited."""

    def __init__(self, world_frame: str | None = None) -> None:
        """By default the world is `map` where TF has it, else `odom`."""
        self.world_frame = frame_name(world_frame or "")
        self.transforms = TransformBuffer()

    def locate(self, frame_id: str, stamp_s: float, file_frame: str | None = None) -> Located:
        """`file_frame`, that of a surfaces file, joins the pose's links once TF connects it."""
        tree, odom = self.transforms, self._odometry(frame_id)
        if not (world := self._world(frame_id, odom)):
            return Located(None)
        try:
            links = {odom: tree.lookup(world, odom)} if odom else {}
            anchor = links[odom] if odom else np.eye(4)
            matrix = anchor @ tree.lookup(odom or world, frame_id, stamp_s)
        except MirrorSegError as error:
            return Located(None, str(error))
        if file_frame and tree.connects(world, file_frame):
            links[file_frame] = tree.lookup(world, file_frame)
        floor_z = 0.0
        footprint = "".join((odom or "").rpartition("/")[:2]) + "base_footprint"
        with suppress(MirrorSegError):
            floor_z = float((anchor @ tree.lookup(odom or world, footprint, stamp_s))[2, 3])
        return Located(Pose(matrix, world, links, odom, floor_z))

    def is_overdue(self, frame_id: str, stamp_s: float) -> bool:
        """Whether a sample of odometry for this stamp is probably still on its way."""
        odom = self._odometry(frame_id)
        anchor = odom or self._world(frame_id, odom)
        return anchor is not None and self.transforms.is_overdue(anchor, frame_id, stamp_s)

    def _odometry(self, frame_id: str) -> str | None:
        """`odom`, or else a name such as `robot/odom` or `odom_combined` above the sensor."""
        if self.transforms.connects("odom", frame_id):
            return "odom"
        above = self.transforms.ancestry(frame_id)[:0:-1]
        return next((name for name in above if "odom" in name), None)

    def _world(self, frame_id: str, odom: str | None) -> str | None:
        """May name a frame that is not connected, so that the lookup says what is missing."""
        tree = self.transforms
        if self.world_frame:
            return self.world_frame
        if tree.connects("map", frame_id):
            return "map"
        prefixed = (name for name in tree.ancestry(frame_id) if name.endswith("/map"))
        return next(prefixed, odom) or next(filter(tree.knows, ("odom", "map")), None)
