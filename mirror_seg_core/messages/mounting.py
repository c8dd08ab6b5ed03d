"""What TF says of a camera: where it is, and where its colour sensor is beside its depth sensor."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Pose
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.transforms import frame_name

_LOOKING_UP = 0.7
"""The cosine from the vertical beyond which a frame's z is not taken for an optical axis."""


@dataclass(frozen=True)
class Mounting:
    depth_frame: str
    colour_frame: str
    """The depth's if the colour image names none."""
    pose: Pose | None
    """Of the depth sensor."""
    depth_to_colour: np.ndarray | None
    """4x4. None where it is unknown, as it is between two sensors that claim one frame."""
    warnings: dict[str, str]


def _z_points_up(frame: str, pose: Pose | None, poses: Poses) -> bool:
    """Without a world frame, the root of the robot's own tree tells which way is up."""
    if pose is not None:
        return bool(pose.matrix[2, 2] > _LOOKING_UP)
    root = poses.transforms.ancestry(frame)[-1]
    return (
        "base" in root
        and root != frame
        and poses.transforms.lookup(root, frame)[2, 2] > _LOOKING_UP
    )


def find_mounting(
    capture: Capture, frame_id: str, poses: Poses, file_frame: str | None
) -> Mounting:
    """A `frame_id` replaces the depth image's, and the colour image's if that is the same."""
    colour, sent = (frame_name(each.header.frame_id) for each in (capture.colour, capture.depth))
    depth, stamp_s = frame_name(frame_id) or sent, capture.stamp_ns / 1e9
    colour = depth if colour in ("", sent) or not depth else colour
    pose, problem = poses.locate(depth, stamp_s, file_frame)
    warnings = {"tf": problem} if problem else {}
    if _z_points_up(depth, pose, poses):
        pose = None
        warnings["frame id"] = (
            f"By TF, the z axis of the camera's frame {depth!r} points up, so it is not an optical "
            "frame and the clouds lie overhead; set frame_id (--frame-id) to the optical frame, "
            "whose z points forward."
        )
    between = capture.depth_to_colour
    if between is None and colour != depth:
        with suppress(MirrorSegError):
            between = poses.transforms.lookup(colour, depth, stamp_s)
    return Mounting(depth, colour, pose, between, warnings)
