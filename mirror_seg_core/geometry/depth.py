"""Depth units and validity: uint16 millimetres or float32 metres."""

from __future__ import annotations

import math

import cv2
import numpy as np

UNMEASURED_MM = 65535
FARTHEST_M = 65.0
"""The farthest that a surface is put, since uint16 holds little more."""
NOISE_M, NOISE_SHARE = 0.05, 0.05
"""A pixel is off a surface if it differs by this much, plus this share of the surface's depth."""
TOO_NEAR_M = 0.001
"""Stands for -inf, which a sensor reports for something nearer than it can measure."""


def to_metres(depth: np.ndarray) -> np.ndarray:
    """float32 metres, with 0 wherever nothing was measured."""
    if depth.dtype == np.uint16:
        metres = depth.astype(np.float32)
        metres[depth == UNMEASURED_MM] = 0
        metres *= 0.001
        return metres
    metres = np.where((depth > 0) & (depth < np.inf), depth, np.float32(0))
    metres[depth == -np.inf] = TOO_NEAR_M
    return metres


def to_inverse(depth: np.ndarray) -> np.ndarray:
    """1 / metres, with NaN for what is unmeasured, or too extreme to fit planes to."""
    if depth.dtype == np.uint16:
        return _INVERSES.take(depth)
    return 1 / np.where((depth > 0.05) & (depth < 1000), depth, np.float32(np.nan))


_INVERSES = to_inverse(to_metres(np.arange(2**16, dtype=np.uint16)))


def from_inverse(inverse: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Positive float32 inverse depths as depth of this type."""
    if dtype == np.uint16:
        return (1000 / inverse + 0.5).astype(np.uint16)
    return np.reciprocal(inverse)


def far_where_unmeasured(depth: np.ndarray) -> np.ndarray:
    """The same type, with its largest value wherever nothing was measured."""
    if depth.dtype == np.uint16:
        return np.maximum(depth - np.uint16(1), depth)  # 0 wraps round.
    far = np.full_like(depth, np.inf)
    return cv2.copyTo(depth, ((depth > 0) | (depth == -np.inf)).view(np.uint8), far)


def _beyond_noise(surface: np.ndarray, direction: int) -> np.ndarray:
    offset = direction * NOISE_M * (1000 if surface.dtype == np.uint16 else 1)
    return cv2.addWeighted(surface, 1 + direction * NOISE_SHARE, surface, 0, offset)


def not_in_front(far: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """`far` is from `far_where_unmeasured`."""
    return far >= _beyond_noise(surface, -1)


def behind_or_unmeasured(far: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """`far` is from `far_where_unmeasured`."""
    return far > _beyond_noise(surface, 1)


def behind(depth: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """Where depth is measured, and farther than `surface` by more than its noise."""
    largest = UNMEASURED_MM if depth.dtype == np.uint16 else np.inf
    return (depth > _beyond_noise(surface, 1)) & (depth < largest)


def noise_m(metres: np.ndarray) -> np.ndarray:
    """By how much a measurement may be off a surface this far away."""
    return NOISE_M + NOISE_SHARE * metres


def in_standard_units(depth: np.ndarray, depth_unit: float | None) -> np.ndarray:
    """Depth that counts in `depth_unit` metres, as uint16 millimetres or float32 metres."""
    if depth.dtype == np.uint16:
        if depth_unit is None or math.isclose(depth_unit, 0.001, rel_tol=1e-6):
            return depth
        return to_metres(depth) * np.float32(1000 * depth_unit)
    return depth if depth_unit in (None, 1) else depth * np.float32(depth_unit)


def in_units_of(raw: np.ndarray, depth_unit: float, metres: np.ndarray) -> np.ndarray:
    """Valid float32 metres as valid depth of `raw`'s type and unit, no farther than `raw`."""
    values = metres / np.float32(depth_unit)
    if raw.dtype == np.uint16:
        values = (values + 0.5).clip(1, UNMEASURED_MM - 1).astype(np.uint16)
    return np.minimum(values, far_where_unmeasured(raw))


def invalid_value(dtype: np.dtype) -> float:
    """Never +inf, which tells a costmap that the space is free."""
    return 0 if dtype == np.uint16 else np.nan


def resize_nearest(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height) without inventing values between surfaces, holes or labels."""
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)
