"""Depth of any numeric type, and whether its values can be in the unit that is assumed."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.geometry.depth import UNMEASURED_MM

POSSIBLE_MEDIAN_M = (0.01, 100.0)
LIKELY_MEDIAN_M = (0.3, 8.0)
"""Indoors. Millimetres read as centimetres fall below it, and read as 0.1 mm above it."""
_PROVEN_MEDIAN_M = 1.0
"""A camera that has shown this much does not send a coarser unit, and is merely near things."""
_MIN_SAMPLES = 50
_COMMON_UNITS_M = (1.0, 0.01, 0.001, 0.0001, 0.000001)
_TYPICAL_MEDIAN_M = 2.0


def as_depth(values: np.ndarray) -> np.ndarray:
    """Integers as uint16 and floats as float32, with the same values.

    Integers that are mostly too large for uint16 become float32, and so need their unit given.
    """
    if values.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(np.float32, copy=False)
    if values.dtype.type == np.uint16:
        return values
    too_large = np.count_nonzero((values > UNMEASURED_MM) & (values < 2**31 - 1))
    if 2 * too_large > np.count_nonzero(values > 0):
        return values.astype(np.float32)
    return np.clip(values.astype(np.int64), 0, UNMEASURED_MM).astype(np.uint16)


def usual_unit(depth: np.ndarray) -> float:
    """Metres for one unit."""
    return 0.001 if depth.dtype == np.uint16 else 1.0


def _median(depth: np.ndarray) -> float | None:
    step = max(max(depth.shape) // 40, 1)
    for values in (depth[step // 2 :: step, step // 2 :: step], depth):
        largest = UNMEASURED_MM if depth.dtype == np.uint16 else np.inf
        measured = values[(values > 0) & (values < largest)]
        if len(measured) >= _MIN_SAMPLES:
            return float(np.partition(measured, len(measured) // 2)[len(measured) // 2])
    return None


class UnitCheck:
    """For the frames of one camera."""

    def __init__(self) -> None:
        self._proven = False

    def __call__(self, depth: np.ndarray, depth_unit: float | None) -> str | None:
        """Raises if the unit is impossible. Returns a warning if the usual one is unlikely."""
        median, unit = _median(depth), depth_unit or usual_unit(depth)
        if median is None:
            return None
        metres = median * unit
        self._proven |= _PROVEN_MEDIAN_M < metres < LIKELY_MEDIAN_M[1]
        possible = POSSIBLE_MEDIAN_M[0] <= metres <= POSSIBLE_MEDIAN_M[1]
        likely = (0 if self._proven else LIKELY_MEDIAN_M[0]) <= metres <= LIKELY_MEDIAN_M[1]
        if possible and (likely or depth_unit):
            return None
        others = (each for each in _COMMON_UNITS_M if each != unit)
        better = min(others, key=lambda each: abs(np.log(median * each / _TYPICAL_MEDIAN_M)))
        read, advised = (np.format_float_positional(each, trim="-") for each in (unit, better))
        finding = f"read in a unit of {read} m, its median is {metres:.4g} m"
        fix = f"set depth_unit (--depth-unit) to the camera's unit in metres, such as {advised}"
        if not possible:
            raise MirrorSegError(f"Depth cannot be in the assumed unit: {finding}; {fix}.")
        return f"Depth may be in another unit: {finding}. If that is wrong, {fix}."
