"""Depth of any numeric type, and whether its values can be in the unit that is assumed."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.geometry.depth import UNMEASURED_MM

POSSIBLE_MEDIAN_M = (0.01, 100.0)
LIKELY_MEDIAN_M = (0.3, 8.0)
"""Indoors. Centimetres that are read as millimetres fall below it, and 0.1 mm above it."""
ROOM_MEDIAN_M = (1.0, 5.0)
"""A camera that has shown this is given the benefit of the doubt when it is near or far."""
_NOTHING_NEAR_M = 3.5
"""A robot sees at least the floor within this, so a far view without it may be in 0.25 mm."""
_MIN_SAMPLES = 50
_COMMON_UNITS_M = (1.0, 0.01, 0.001, 0.0001, 0.000001)
_TYPICAL_MEDIAN_M = 2.0


def as_depth(values: np.ndarray) -> np.ndarray:
    """Integers as uint16 and floats as float32, with the same values.

    Integers that are mostly too large for uint16 become float32, and so need their unit given.
    """
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            return values.astype(np.float32, copy=False)
    if values.dtype.type == np.uint16:
        return values
    too_large = np.count_nonzero((values > UNMEASURED_MM) & (values < 2**31 - 1))
    if 2 * too_large > np.count_nonzero(values > 0):
        return values.astype(np.float32)
    return np.clip(values.astype(np.int64), 0, UNMEASURED_MM).astype(np.uint16)


def usual_unit(depth: np.ndarray) -> float:
    """Metres for one unit."""
    return 0.001 if depth.dtype.type == np.uint16 else 1.0


def _near_and_median(depth: np.ndarray) -> tuple[float, float] | None:
    """The 5th and the 50th percentile of the measured values, if there are enough."""
    step = max(max(depth.shape) // 40, 1)
    for values in (depth[step // 2 :: step, step // 2 :: step], depth):
        largest = UNMEASURED_MM if depth.dtype.type == np.uint16 else np.inf
        measured = values[(values > 0) & (values < largest)]
        if len(measured) >= _MIN_SAMPLES:
            places = [len(measured) // 20, len(measured) // 2]
            near, median = np.partition(measured, places)[places].tolist()
            return near, median
    return None


class UnitCheck:
    """For the frames of one camera."""

    def __init__(self, least_m: float = POSSIBLE_MEDIAN_M[0]) -> None:
        """A median below `least_m` is impossible."""
        self._least_m, self._has_shown_a_room = least_m, False

    def __call__(self, depth: np.ndarray, depth_unit: float | None) -> str | None:
        """Raises if the unit is impossible. Returns a warning if the usual one is unlikely."""
        if (percentiles := _near_and_median(depth)) is None:
            return None
        (near, median), unit = percentiles, depth_unit or usual_unit(depth)
        metres = median * unit
        self._has_shown_a_room |= ROOM_MEDIAN_M[0] < metres < ROOM_MEDIAN_M[1]
        possible = self._least_m <= metres <= POSSIBLE_MEDIAN_M[1]
        all_far = metres > ROOM_MEDIAN_M[1] and near * unit > _NOTHING_NEAR_M
        doubtful = (metres < LIKELY_MEDIAN_M[0] or all_far) and not self._has_shown_a_room
        likely = metres <= LIKELY_MEDIAN_M[1] and not doubtful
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
