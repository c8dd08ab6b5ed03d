"""What carries over from one frame of a stream to the next."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from mirror_seg_core.geometry.odometry import Motion, Odometer
from mirror_seg_core.geometry.region import FILLING_SHARE, Region
from mirror_seg_core.mapping.holding import Hold

MAX_GAP_S = 0.5
_RISE, _FALL = 0.9, 0.3
_RECENT_FRAMES = 4
_BLIND_SPEED, _TOP_SPEED = 1.5, 2.5
"""In m/s: what is assumed when a mirror fills the view and depth does not tell, and the most that
is believed."""


class Tracker:
    """Smooths predictions and remembers planes. Pass `tracker.at(stamp)` with every frame."""

    def __init__(self, smoothing: bool = True) -> None:
        self.smoothing = smoothing
        self._stamp, self._elapsed_s = -np.inf, 0.0
        self._forget()

    def _forget(self) -> None:
        self.regions: Sequence[Region] = ()
        self.mask: np.ndarray | None = None
        self._probability: np.ndarray | None = None
        self._columns: deque[np.ndarray] = deque(maxlen=_RECENT_FRAMES)

    def at(self, stamp_s: float) -> Tracker:
        """Move on to this time, and forget everything if it went backwards or skipped."""
        self._stamp, self._elapsed_s = stamp_s, stamp_s - self._stamp
        if not (self.smoothing and 0 <= self._elapsed_s <= MAX_GAP_S):
            self._forget()
        return self

    def smooth(self, probability: np.ndarray) -> np.ndarray:
        """Quick to believe in a mirror, and slower to let it go."""
        earlier = self._probability
        if earlier is not None and earlier.shape == probability.shape:
            change = probability - earlier
            probability = earlier + np.maximum(_RISE * change, _FALL * change)
        self._probability = probability
        return probability

    def carry_over(
        self, rgb: np.ndarray, depth: np.ndarray, mask: np.ndarray
    ) -> tuple[np.ndarray, list[Region]]:
        """This frame's mask with what is held, and the last frame's regions as they lie now."""
        self._flagged, motion = mask, self._motion(rgb, depth)
        if motion is None:
            self._odometer, self._hold, self._speed = Odometer(rgb, depth), Hold(), 0.0
            self.regions = ()
            return mask, []
        regions = [region.after(motion) for region in self.regions]
        return self._hold.follow(regions[0], motion, self._elapsed_s, mask), regions

    def _motion(self, rgb: np.ndarray, depth: np.ndarray) -> Motion | None:
        """None if there is no mirror to follow, or the scene is another."""
        if self.mask is None or self.mask.shape != depth.shape or not self.regions:
            return None
        blind = np.count_nonzero(self.mask) > FILLING_SHARE * depth.size
        guess = (_BLIND_SPEED if blind else self._speed) * self._elapsed_s
        return self._odometer.step(rgb, depth, self.regions[0].intrinsics, guess)

    def remember(self, regions: Sequence[Region], mask: np.ndarray) -> None:
        """`regions` come largest first, and `mask` is the final one."""
        if regions:
            self._hold.update(regions[0], self._flagged, mask)
        if regions and self.regions:
            advance = self.regions[0].distance - regions[0].distance
            if abs(advance) < _TOP_SPEED * self._elapsed_s:
                self._speed += 0.5 * (advance / self._elapsed_s - self._speed)
        if self.mask is not None and self.mask.shape != mask.shape:
            self._columns.clear()
        self.regions, self.mask = regions, mask.copy()
        self._columns.append(np.asarray(mask.any(0)))

    @property
    def recent_columns(self) -> np.ndarray:
        """Which image columns showed a mirror in the last few frames."""
        return np.any(self._columns, axis=0)
