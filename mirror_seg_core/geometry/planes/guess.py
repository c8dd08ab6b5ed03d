"""Where to put a mirror that has no measured border."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.region import NEAREST_M, Window, cell_size

NEAR_M = 0.3
"""For one that the image's edge cuts off, which may be the sliver of a near mirror."""
_SMALL_MIRROR_M, _FARTHEST_M = 0.4, 2.0
_SHARE_OF_NEAREST = 0.9
"""A reflection always lies behind its mirror."""


def guess_distance(
    depth: np.ndarray, window: Window, pixels: np.ndarray, intrinsics: Intrinsics
) -> float:
    """In metres. One that lies wholly in view is put where a small mirror would look as large."""
    x, y, width, height = cv2.boundingRect(pixels.view(np.uint8))
    left, top = window[1].start + x, window[0].start + y
    gap = min(left, top, depth.shape[1] - left - width, depth.shape[0] - top - height)
    if gap < cell_size(depth.shape):
        return NEAR_M
    by_size = _SMALL_MIRROR_M * min(intrinsics.fx / width, intrinsics.fy / height)
    nearest_inverse = np.fmax.reduce(to_inverse(depth[window][pixels]), initial=1e-6)
    return max(min(by_size, _FARTHEST_M, _SHARE_OF_NEAREST / float(nearest_inverse)), NEAREST_M)
