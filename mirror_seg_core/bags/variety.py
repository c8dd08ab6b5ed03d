"""Choose frames that differ from each other, in one pass and with bounded memory."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.frame import Frame, Pose

_OTHER_PLACE_M, _OTHER_HEADING_RAD, _OTHER_GREY = 0.3, 0.25, 20.0
"""A frame is a near-copy of another unless it differs by about one of these."""
_GRID = (8, 6)
_POWER = 4
"""Nearness falls with this power of the distance, so the few nearest frames decide."""
_BETTER_BY = 1.2
"""A new frame replaces a chosen one only if it is this much better."""


def describe(frame: Frame, pose: Pose | None) -> np.ndarray:
    """A point that lies within 1 of those of the frame's near-copies. `pose` is from TF."""
    greys = cv2.resize(frame.thumbnail, _GRID, interpolation=cv2.INTER_AREA).ravel()
    look = (greys - greys.mean()) / (_OTHER_GREY * np.sqrt(greys.size))
    brightness = greys.mean() / (2 * _OTHER_GREY)
    matrix = pose.matrix if pose else np.eye(4)
    place, heading = matrix[:3, 3] / _OTHER_PLACE_M, matrix[:3, 2] / _OTHER_HEADING_RAD
    return np.r_[place, heading, look, brightness]


class VariedChoice:
    """Keeps at most `size`. When full, the one goes whose worth, times its distance to the others,
    is least."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.names: list[str] = []
        self._points: list[np.ndarray] = []
        self._worths: list[float] = []
        self._crowding = np.empty(0)
        """For each, the sum of its nearness to the others."""

    def offer(self, name: str, point: np.ndarray, worth: float) -> list[str]:
        """The names that are not or no longer chosen, which may include this one."""
        copies = np.flatnonzero(self._nearness(point) > 1).tolist()
        if any(worth <= _BETTER_BY * self._worths[k] for k in copies):
            return [name]
        dropped = [self._remove(k) for k in reversed(copies)]
        nearness = self._nearness(point)
        self._crowding = np.append(self._crowding + nearness, nearness.sum())
        self.names.append(name)
        self._points.append(point)
        self._worths.append(worth)
        if len(self.names) > self._size:
            scores = self._worths / np.maximum(self._crowding, 1e-12) ** (1 / _POWER)
            scores[-1] /= _BETTER_BY  # Else each frame would displace the one before it.
            dropped.append(self._remove(int(scores.argmin())))
        return dropped

    def _nearness(self, point: np.ndarray) -> np.ndarray:
        distances = np.linalg.norm(np.reshape(self._points, (-1, len(point))) - point, axis=1)
        return np.maximum(distances, 1e-3) ** -_POWER

    def _remove(self, index: int) -> str:
        point, _ = self._points.pop(index), self._worths.pop(index)
        self._crowding = np.delete(self._crowding, index) - self._nearness(point)
        return self.names.pop(index)
