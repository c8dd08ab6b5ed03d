"""The depth rules: a false alarm never hides an obstacle, and a mirror never looks like space."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from mirror_seg_core.frame import Scan, checked_depth, checked_mask
from mirror_seg_core.geometry.depth import (
    behind,
    behind_or_unmeasured,
    far_where_unmeasured,
    in_units_of,
    invalid_value,
    noise_m,
    not_in_front,
)
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.region import Region


def apply_depth_rules(
    depth: np.ndarray, hits: Sequence[Region], raw_depth: tuple[np.ndarray, float] | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The final mask, the filtered depth and the repaired depth, in `raw_depth`'s unit if given."""
    mask, filtered, repaired = np.zeros(depth.shape, bool), depth.copy(), depth.copy()
    for hit in hits:
        window = hit.window
        surface = hit.surface_depth(window, depth.dtype)
        # From what is repaired so far, so that the nearer plane wins where hits overlap.
        far = far_where_unmeasured(repaired[window])
        taken = hit.pixels & not_in_front(far, surface)
        if hit.margin is not None and hit.fills_holes:
            taken |= hit.margin & behind_or_unmeasured(far, surface)
        elif hit.margin is not None:
            taken |= hit.margin & behind(depth[window], surface)
        mask[window] |= taken
        blank = np.full_like(far, invalid_value(depth.dtype))
        cv2.copyTo(blank, taken.view(np.uint8), filtered[window])
        cv2.copyTo(np.minimum(surface, far, out=far), taken.view(np.uint8), repaired[window])
    if raw_depth is not None:
        raw, unit = raw_depth
        on_surfaces, filtered, repaired = repaired[mask], raw.copy(), raw.copy()
        if len(on_surfaces):
            filtered[mask] = invalid_value(raw.dtype)
            repaired[mask] = in_units_of(raw[mask][None], unit, on_surfaces[None])[0]
    return mask, filtered, repaired


def repair_depth(
    depth: np.ndarray, mask: np.ndarray, intrinsics: Intrinsics | None = None
) -> np.ndarray:
    """`depth` with the pixels of `mask` (nonzero is mirror) moved onto their mirror's plane."""
    depth = checked_depth(depth)
    regions = fit_regions(depth, checked_mask(mask, depth), intrinsics)
    return apply_depth_rules(depth, regions)[2]


def beam_lengths(scan: Scan) -> np.ndarray:
    """Metres, with +inf for no return. -inf, which is too near to measure, stays."""
    measured = (scan.ranges > 0) & (scan.ranges >= scan.range_min) & (scan.ranges <= scan.range_max)
    return np.where(measured | (scan.ranges == -np.inf), scan.ranges, np.float32(np.inf))


def apply_scan_rules(
    scan: Scan, to_surface: np.ndarray, to_mirror: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The repaired and the filtered ranges, from each beam's metres to its first known surface and
    to its first mirror that is sure enough for SLAM."""
    lengths = beam_lengths(scan)
    # Consumers discard a range outside the scan's limits.
    ends = np.maximum(
        to_surface, np.nextafter(np.float32(scan.range_min), np.inf, dtype=np.float32)
    )
    repaired = np.where((ends < lengths) & (ends < scan.range_max), ends, scan.ranges)
    filtered = np.where(lengths > to_mirror + noise_m(to_mirror), np.nan, scan.ranges)
    return repaired.astype(np.float32), filtered.astype(np.float32)
