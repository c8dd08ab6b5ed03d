"""Rigid transforms as 4x4 matrices."""

from __future__ import annotations

import numpy as np

UP = np.array([0.0, 0.0, 1.0])
"""In a world frame from TF."""
_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For points (..., 3)."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def invert(matrix: np.ndarray) -> np.ndarray:
    inverse = matrix.T.copy()
    inverse[3, :3] = 0
    inverse[:3, 3] = -matrix[:3, 3] @ matrix[:3, :3]
    return inverse


def distance_and_angle(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Between two poses, in metres and radians."""
    cosine = ((first[:3, :3] * second[:3, :3]).sum() - 1) / 2
    step = first[:3, 3] - second[:3, 3]
    return float(np.sqrt(step @ step)), float(np.arccos(min(max(cosine, -1), 1)))


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis. np.cross costs several times as much on small arrays."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)
