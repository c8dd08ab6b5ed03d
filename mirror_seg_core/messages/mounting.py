"""What TF says of a camera: where it is, and where its colour sensor is beside its depth sensor."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Pose
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.transforms import TransformBuffer, frame_name

_ALONG = 0.7
"""The cosine above which two axes count as pointing the same way."""
_UPRIGHT_ROOT = re.compile("base|world|chassis")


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


def _optical_child(frame: str, tree: TransformBuffer) -> str | None:
    """A frame just below this one whose name says optical, and whose z is this one's x."""
    below = [name for child in tree.children(frame) for name in (child, *tree.children(child))]
    named = (name for name in sorted(below) if "optical" in name)
    return next((name for name in named if tree.lookup(frame, name)[0, 2] > _ALONG), None)


def _body_frame_warning(frame: str, pose: Pose | None, tree: TransformBuffer) -> str | None:
    """Without a world frame, the root of the robot's own tree tells which way is up."""
    root, optical = tree.ancestry(frame)[-1], None
    matrix = pose.matrix if pose else None
    if "optical" not in frame:
        optical = _optical_child(frame, tree)
        if matrix is None and root != frame and _UPRIGHT_ROOT.search(root):
            matrix = tree.lookup(root, frame)
    if not optical and (matrix is None or matrix[2, 2] < _ALONG):
        return None
    return (
        f"By TF, the z axis of the camera's frame {frame!r} points up, so it is not an optical "
        "frame and the clouds lie overhead; set frame_id (--frame-id) to "
        f"{optical or 'the optical frame, whose z points forward'}."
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
    if mistake := _body_frame_warning(depth, pose, poses.transforms):
        warnings["frame id"] = mistake
        # A frame that is called optical may be that of a camera which does look up.
        pose = pose if "optical" in depth else None
    between = capture.depth_to_colour
    if between is None and colour != depth:
        with suppress(MirrorSegError):
            between = poses.transforms.lookup(colour, depth, stamp_s)
    return Mounting(depth, colour, pose, between, warnings)
