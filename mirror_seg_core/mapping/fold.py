"""Tell a mirror from a doorway by folding what is seen behind it back through its plane.

A reflection lands on the room that recent frames and scans have measured. What lies behind a
doorway lands in space that they have seen to be empty. Floors, and the walls of a straight
corridor, land wherever the plane is put, and so count for nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.rigid import distance_and_angle, invert, transform_points
from mirror_seg_core.mapping.rectangle import Rectangle

_SLOTS = 32
_LIFETIME_S, _REFRESH_S = 40.0, 0.2
_NEW_VIEW_M, _NEW_VIEW_RAD = 0.5, 0.45
_COLUMNS, _ROWS = 240, 64
_BIN_RAD = 2 * np.pi / _COLUMNS
_EDGE_M = 0.5
"""Neighbouring ranges that differ by more belong to two things, and nothing lands between them."""
_LANDING_M, _LANDING_SHARE = 0.06, 0.015
_EMPTY_M, _EMPTY_SHARE = 0.25, 0.06
"""How near a measured range a point lands, and how far short of it empty space begins."""
_SHIFTS_M, _TURNS_RAD = (
    grid.ravel()
    for grid in np.meshgrid(np.linspace(-0.08, 0.08, 5), np.radians(np.arange(-4, 5, 2)))
)
"""The errors of a plane that are searched."""
_CONTROL_SHIFTS_M = np.array([-0.35, 0.35])
"""A point that also lands through a plane this far off says nothing."""
_ROBOT_RADIUS_M = 0.6
_FEWEST_POINTS = 10
_MIRROR_SHARE = 0.4
"""Of the points, at least so many land for a mirror..."""
_OPENING_SHARE, _OPENING_EMPTY_SHARE = 0.1, 0.2
"""...and for an opening at most so many, while at least that many fall into empty space."""


@dataclass(frozen=True)
class Fold:
    """Counts of points, for the plane that explains them best."""

    landed: int = 0
    in_empty_space: int = 0
    elsewhere: int = 0
    """Near a measured surface but not on it, or behind one."""

    @property
    def verdict(self) -> int:
        """1 for a mirror, -1 for an opening, and 0 if it does not tell."""
        total = self.landed + self.in_empty_space + self.elsewhere
        if self.landed >= max(_FEWEST_POINTS, _MIRROR_SHARE * total, 4 * self.in_empty_space):
            return 1
        is_empty = self.in_empty_space >= max(_FEWEST_POINTS / 2, _OPENING_EMPTY_SHARE * total)
        return -int(total >= _FEWEST_POINTS and is_empty and self.landed <= _OPENING_SHARE * total)


class LocalMap:
    """Recent raw measurements, each as ranges by azimuth and elevation from where it was taken."""

    def __init__(self) -> None:
        self._ranges = np.zeros((_SLOTS, _ROWS * _COLUMNS, 2), np.float32)
        """The nearest and the farthest range round each direction."""
        self._from_world = np.zeros((_SLOTS, 4, 4))
        self._taken_s = np.full(_SLOTS, -np.inf)
        self._newest: dict[str, tuple[int, np.ndarray]] = {}
        """For each sensor: its newest slot, and its pose when that slot was opened."""

    def free_slot(self, sensor: str, to_world: np.ndarray, now_s: float) -> int | None:
        """Where a measurement from this pose belongs, or None if it would add nothing."""
        if sensor in self._newest:
            slot, opened_at = self._newest[sensor]
            distance, angle = distance_and_angle(opened_at, to_world)
            if distance < _NEW_VIEW_M and angle < _NEW_VIEW_RAD:
                return slot if now_s - self._taken_s[slot] > _REFRESH_S else None
        slot = int(self._taken_s.argmin())
        self._newest = {name: own for name, own in self._newest.items() if own[0] != slot}
        self._newest[sensor] = slot, to_world
        return slot

    def store(self, slot: int, points: np.ndarray, to_world: np.ndarray, now_s: float) -> None:
        """`points` (n, 3) are in a sensor frame whose x points forward."""
        bins, ranges = _polar(points)
        image = np.zeros((_ROWS, _COLUMNS), np.float32)
        image.put(bins, ranges)
        image[[0, -1]] = 0
        square = np.ones((3, 3), np.uint8)
        nearest = cv2.erode(np.where(image > 0, image, np.float32(np.inf)), square)
        self._ranges[slot, :, 0], self._ranges[slot, :, 1] = (
            nearest.ravel(),
            cv2.dilate(image, square).ravel(),
        )
        self._from_world[slot], self._taken_s[slot] = invert(to_world), now_s

    def fold(
        self, rectangle: Rectangle, seen: np.ndarray, origin: np.ndarray, now_s: float
    ) -> Fold:
        """`seen` are world points (n, 3), measured behind `rectangle` from about `origin`."""
        slots = np.flatnonzero(now_s - self._taken_s < _LIFETIME_S)
        if len(seen) < _FEWEST_POINTS or not len(slots):
            return Fold()
        local = rectangle.local(seen)
        folded = transform_points(rectangle.to_world, local * (1, 1, -1))

        # Each point is judged by the nearest measurement that could have seen it.
        transforms = self._from_world[slots]
        bins, ranges = _polar(
            folded @ transforms[:, :3, :3].transpose(0, 2, 1) + transforms[:, None, :3, 3]
        )
        farthest = self._ranges[slots[:, None], bins, 1]
        covered = (farthest > 0).any(0)
        ranges[(farthest == 0) | (ranges > farthest + _EDGE_M)] = np.inf
        # The robot sees itself in a mirror, where its own measurements found nothing.
        clear = clear_of_robot(folded - origin, rectangle.to_world[:3, 1])
        usable = (ranges.min(0) < np.inf) & clear
        hidden = int((covered & ~usable & clear).sum())
        if not usable.any():
            return Fold()
        judges = slots[
            np.where(ranges < np.inf, self._taken_s[slots, None], -np.inf).argmax(0)[usable]
        ]
        landed, empty = self._test(rectangle, local[usable], judges, _SHIFTS_M, _TURNS_RAD)
        best = int((landed.sum(1) - empty.sum(1)).argmax())
        shifts, turns = _SHIFTS_M[best] + _CONTROL_SHIFTS_M, _TURNS_RAD[[best, best]]
        anywhere = self._test(rectangle, local[usable], judges, shifts, turns)[0].any(0)
        return Fold(
            int((landed[best] & ~anywhere).sum()),
            int(empty[best].sum()),
            int((~landed[best] & ~empty[best]).sum()) + hidden,
        )

    def _test(
        self,
        rectangle: Rectangle,
        local: np.ndarray,
        judges: np.ndarray,
        shifts: np.ndarray,
        turns: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(planes, points): which land on a measurement, and which in empty space."""
        normals = np.column_stack([np.sin(turns), 0 * turns, np.cos(turns)])
        middle = (rectangle.bounds[::2].mean(), 0, 0)
        heights = normals @ (local - middle).T - shifts[:, None]
        transforms = self._from_world[judges] @ rectangle.to_world
        folded = local - 2 * heights[..., None] * normals[:, None]
        moved = folded.transpose(1, 0, 2) @ transforms[:, :3, :3].transpose(0, 2, 1)
        bins, ranges = _polar(moved.transpose(1, 0, 2) + transforms[:, :3, 3])
        nearest, farthest = np.moveaxis(self._ranges[judges, bins], 2, 0)
        slack = _LANDING_M + _LANDING_SHARE * ranges
        landed = (
            (ranges > nearest - slack)
            & (ranges < farthest + slack)
            & (farthest < nearest + _EDGE_M)
        )
        return landed, (farthest > 0) & (ranges * (1 + _EMPTY_SHARE) + _EMPTY_M < nearest)


def clear_of_robot(offsets: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Which points, as offsets (n, 3) from the camera, lie outside the robot's upright cylinder."""
    return np.square(offsets).sum(1) - np.square(offsets @ up) > _ROBOT_RADIUS_M**2


def _polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's bin and range. The first and last rows take all that is too steep."""
    x, y, z = np.moveaxis(points.astype(np.float32), -1, 0)
    level = np.sqrt(x * x + y * y)
    columns = (np.arctan2(y, x) / _BIN_RAD + _COLUMNS / 2).astype(int) % _COLUMNS
    rows = (np.arctan2(z, level) / _BIN_RAD + (_ROWS + 1) / 2).astype(int).clip(0, _ROWS - 1)
    return rows * _COLUMNS + columns, np.sqrt(level * level + z * z)
