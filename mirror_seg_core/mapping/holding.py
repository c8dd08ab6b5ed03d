"""Keep a mirror's pixels while the robot comes so near that the network no longer sees its edge."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import resize_nearest
from mirror_seg_core.geometry.intrinsics import rescaling
from mirror_seg_core.geometry.odometry import Motion
from mirror_seg_core.geometry.region import FILLING_SHARE, Region

_SIZE = (64, 48)
_STARTING_SHARES, _ENDING_SHARE = (0.25, 0.85), 0.15
_DENIAL, _PATIENCE_S = 0.15, 0.5
"""Flagging less than this share of the held pixels denies the mirror; that is borne so long."""


class Hold:
    """A small picture of what the network has flagged on one mirror, moved with the camera.

    Nothing joins it unflagged, so it ends when the robot turns or backs away. It also ends when the
    network goes on denying it although its surroundings are in view.
    """

    def __init__(self) -> None:
        self._held: np.ndarray | None = None
        self._denied_s = 0.0

    def follow(
        self, region: Region, motion: Motion, seconds: float, mask: np.ndarray
    ) -> np.ndarray:
        """`mask` with the held pixels. `region` is the mirror as it lies after `motion`."""
        if self._held is None:
            return mask
        camera = rescaling(*np.divide(_SIZE, mask.shape[::-1])) @ region.intrinsics.matrix
        warp = motion.rotation + np.outer(motion.step, region.planes[0])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        held = cv2.warpPerspective(
            self._held, camera @ warp @ np.linalg.inv(camera), _SIZE, flags=flags
        )
        share = held.mean()
        if (held * resize_nearest(mask.view(np.uint8), _SIZE)).mean() > _DENIAL * share:
            self._denied_s = 0
        elif share < FILLING_SHARE:
            self._denied_s += seconds
        if share < _ENDING_SHARE or self._denied_s > _PATIENCE_S:
            self._held = None
            return mask
        self._held = held
        return mask | (cv2.resize(held, mask.shape[::-1]) > 0.7)

    def update(self, region: Region, flagged: np.ndarray, final: np.ndarray) -> None:
        """Take in what the network `flagged` of `region`, and keep to the `final` mask."""
        own = np.zeros_like(final)
        own[region.window] = region.pixels & flagged[region.window]
        new, kept = (
            resize_nearest(m.view(np.uint8), _SIZE).astype(np.float32) for m in (own, final)
        )
        if self._held is not None:
            self._held = np.maximum(self._held, new) * kept
        elif region.is_trusted and _STARTING_SHARES[0] < new.mean() < _STARTING_SHARES[1]:
            self._held, self._denied_s = new * kept, 0
