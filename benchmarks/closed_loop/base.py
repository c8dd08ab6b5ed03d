"""A round differential-drive base, with odometry that drifts and a localiser that corrects it."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.synthesis.mesh import placement

RADIUS_M = 0.18
_ACCELERATION = np.array([2.5, 3.2])
"""m/s² and rad/s², the limits of Nav2's velocity smoother."""
_SCALE_ERROR = 0.02
_LOCALISER_ERROR = (0.012, 0.012, np.radians(0.3))
"""Deviation of each fix: metres along x and y, and radians."""
_FIX_EVERY_S = 1.0


def matrix(state: np.ndarray) -> np.ndarray:
    return placement((state[0], state[1], 0), state[2])


def _advanced(state: np.ndarray, distance_m: float, turn_rad: float) -> np.ndarray:
    heading = state[2] + turn_rad / 2
    return state + np.array([distance_m * np.cos(heading), distance_m * np.sin(heading), turn_rad])


class Base:
    """States are x, y and heading; velocities are forward and turning.

    It keeps to its last command for ever, so that only Nav2 can stop it.
    """

    def __init__(self, state: np.ndarray, rng: np.random.Generator) -> None:
        self.state, self.odometry = state, np.zeros(3)
        self.command, self.velocity = np.zeros(2), np.zeros(2)
        self.correction = matrix(state)
        """From odom to the map."""
        self._rng, self._scales = rng, 1 + rng.normal(0, _SCALE_ERROR, 2)
        self._unfixed_s = 0.0

    def move(self, seconds: float) -> None:
        most = _ACCELERATION * seconds
        self.velocity = self.velocity + np.clip(self.command - self.velocity, -most, most)
        self.state = _advanced(self.state, *self.velocity * seconds)
        self.odometry = _advanced(self.odometry, *self.velocity * self._scales * seconds)
        self._unfixed_s += seconds
        if self._unfixed_s >= _FIX_EVERY_S:
            self._unfixed_s -= _FIX_EVERY_S
            fix = self.state + self._rng.normal(0, _LOCALISER_ERROR)
            self.correction = matrix(fix) @ np.linalg.inv(matrix(self.odometry))
