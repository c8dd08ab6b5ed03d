"""Wheel odometry that drifts, and a localiser that corrects it now and then."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.synthesis.mesh import placement

_SCALE_ERROR = 0.02
"""Deviation of a robot's constant error in distance and in turning, as a share of each."""
_VEER_RAD_PER_M = 0.01
_SLIP = 0.02
"""Deviation of each step's random error, as a share of the step."""
_LOCALISER_ERROR = (0.012, 0.012, np.radians(0.3))
"""Deviation of each fix: metres along x and y, and radians."""
_FIX_EVERY_S = 1.0
_OUTAGE_S, _OUTAGE_CHANCE = 10.0, 0.35


def _moved(x: float, y: float, yaw: float) -> np.ndarray:
    return placement((x, y, 0), yaw)


def localise(
    rng: np.random.Generator, stamps_s: np.ndarray, poses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For true poses (n, 4, 4) of the base: base to odom, and odom to map.

    Odometry starts at its own origin. On some tours the localiser misses a stretch, then jumps.
    """
    scale, turn_scale = 1 + rng.normal(0, _SCALE_ERROR, 2)
    veer = rng.normal(0, _VEER_RAD_PER_M)
    odometry = [np.eye(4)]
    for step in np.linalg.inv(poses[:-1]) @ poses[1:]:
        slip, turn_slip = 1 + rng.normal(0, _SLIP, 2)
        x, y = step[:2, 3] * scale * slip
        turn = np.arctan2(step[1, 0], step[0, 0]) * turn_scale * turn_slip
        odometry.append(odometry[-1] @ _moved(x, y, turn + veer * np.hypot(x, y)))

    outage_s = rng.uniform(stamps_s[0], stamps_s[-1]) if rng.random() < _OUTAGE_CHANCE else np.inf
    corrections, fixed_s = [], -np.inf
    for stamp_s, pose, drifted in zip(stamps_s, poses, odometry, strict=True):
        if stamp_s > fixed_s + _FIX_EVERY_S - 1e-3 and not 0 < stamp_s - outage_s < _OUTAGE_S:
            fix = pose @ _moved(*rng.normal(0, _LOCALISER_ERROR))
            correction, fixed_s = fix @ np.linalg.inv(drifted), stamp_s
        corrections.append(correction)
    return np.array(odometry), np.array(corrections)
