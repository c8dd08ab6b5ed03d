"""The depth rules: a false alarm never hides an obstacle, and a mirror never looks like space."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from mirror_seg_core.frame import checked_depth, checked_mask
from mirror_seg_core.geometry.depth import behind, far_where_unmeasured, invalid_value, not_in_front
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.region import Region


def apply_depth_rules(
    depth: np.ndarray, regions: Sequence[Region]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The final mask, the filtered depth and the repaired depth."""
    mask, filtered, repaired = np.zeros(depth.shape, bool), depth.copy(), depth.copy()
    for region in regions:
        window = region.window
        surface = region.surface_depth(window, depth.dtype)
        # From what is repaired so far, so that the nearer plane wins where grown regions overlap.
        far = far_where_unmeasured(repaired[window])
        mirror = region.pixels & not_in_front(far, surface)
        if region.reach is not None:
            mirror |= region.reach & behind(depth[window], surface)
        mask[window] |= mirror
        blank = np.full_like(far, invalid_value(depth.dtype))
        cv2.copyTo(blank, mirror.view(np.uint8), filtered[window])
        cv2.copyTo(np.minimum(surface, far, out=far), mirror.view(np.uint8), repaired[window])
    return mask, filtered, repaired


def repair_depth(
    depth: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics | None = None
) -> np.ndarray:
    """`depth` with the pixels of `mask` (nonzero is mirror) moved onto their mirror's plane."""
    depth = checked_depth(depth)
    regions = fit_regions(depth, checked_mask(mask, depth), intrinsics)
    return apply_depth_rules(depth, regions)[2]
