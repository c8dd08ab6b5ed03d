"""Turn a picture upright for the network, and its answer back."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Pose
from mirror_seg_core.geometry.planes.axes import Gravity

_DOWN_IN_IMAGE = {0: (0, 1, 0), 90: (1, 0, 0), 180: (0, -1, 0), 270: (-1, 0, 0)}
_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_LEAST_AGREEMENT = 0.3
"""A cosine. A camera that looks straight up or down has no upright."""


def checked_rotation(degrees: int) -> int:
    if degrees not in _DOWN_IN_IMAGE:
        raise MirrorSegError(
            f"rotation is {degrees!r}; give 0, 90, 180 or 270: the degrees by which the picture "
            "must turn clockwise to be upright."
        )
    return int(degrees)


def find_upright(rotation: int, pose: Pose | None) -> tuple[int, Gravity]:
    """The rotation to apply and which way is down. A `rotation` of 0 leaves it to the pose."""
    checked_rotation(rotation)
    if pose is not None and pose.floor_z is not None:
        agreement = {degrees: pose.down @ down for degrees, down in _DOWN_IN_IMAGE.items()}
        best = max(agreement, key=agreement.__getitem__)
        if agreement[best] < _LEAST_AGREEMENT:
            best = rotation
        if rotation in (0, best):
            return best, Gravity(pose.down, float(pose.matrix[2, 3]) - pose.floor_z)
    return rotation, Gravity(np.array(_DOWN_IN_IMAGE[rotation], float))


def rotate(image: np.ndarray, degrees: int) -> np.ndarray:
    """Clockwise, by a multiple of 90."""
    return cv2.rotate(image, _TURNS[degrees % 360]) if degrees % 360 else image
