"""sensor_msgs/LaserScan, to and from the core's `Scan`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Pose, Scan
from mirror_seg_core.messages.images import Message, stamp_ns
from mirror_seg_core.messages.outputs import header_fields

SCAN_TYPE = "sensor_msgs/msg/LaserScan"
SCAN_OUTPUTS = ("scan_repaired", "scan_filtered")
"""In the order in which `Tracker.repair_scan` returns their ranges."""
MAX_BEAMS = 100_000
_COPIED = (
    "angle_min",
    "angle_max",
    "angle_increment",
    "time_increment",
    "scan_time",
    "range_min",
    "range_max",
)


def decode_scan(message: Message, pose: Pose | None = None) -> Scan:
    """A scan that this refuses is to be passed on as it came."""
    ranges = np.array(message.ranges, np.float32)
    if len(ranges) > MAX_BEAMS:
        raise MirrorSegError(
            f"A scan has {len(ranges)} beams, above the limit of {MAX_BEAMS}; thin it out."
        )
    start, step = float(message.angle_min), float(message.angle_increment)
    if not (math.isfinite(start + step) and message.range_min < message.range_max):
        raise MirrorSegError(
            "A scan's angles are not finite, or its range_min is not below its range_max; "
            "fix the lidar's driver."
        )
    angles = start + step * np.arange(len(ranges))
    limits = float(message.range_min), float(message.range_max)
    return Scan(ranges, angles, *limits, stamp_ns(message) / 1e9, pose)


def scan_fields(message: Message, ranges: np.ndarray | None = None) -> dict[str, Any]:
    """The fields of this scan, with other ranges if they are given."""
    return {
        "header": header_fields(message.header),
        **{name: float(getattr(message, name)) for name in _COPIED},
        "ranges": np.asarray(message.ranges if ranges is None else ranges, np.float32),
        "intensities": np.asarray(message.intensities, np.float32),
    }
