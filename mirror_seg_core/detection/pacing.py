"""Which frames of a camera the network runs on. The node and `replay` decide it alike."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.frame import Frame

DEFAULT_DETECT_RATE_HZ = 10.0
IDLE_INTERVAL_S = 0.5
"""Between detections while nothing in the picture moves."""
MAX_SILENCE_S = 1.0
"""Without a detection for this long, frames are no longer answered."""
SLOW_PERIOD_S = 0.1
"""A camera whose frames are this far apart leaves time to wait for the network."""
_EARLY = 0.85
"""A frame that comes at this share of an interval counts as on time, since stamps jitter."""
_THUMBNAIL = 32, 24
_CHANGED_CONTRAST, _NOISE_LEVELS = 0.06, 3
"""A thumbnail's pixel has changed if it differs by more than both: a share of the mean brightness,
and grey levels."""
_CHANGE_BUDGET_S = 0.005
"""The changed share of the picture times the wait: 5% may wait 0.1 s, and 1% half a second."""


def _thumbnail(rgb: np.ndarray) -> np.ndarray:
    samples = cv2.resize(
        rgb, (4 * _THUMBNAIL[0], 4 * _THUMBNAIL[1]), interpolation=cv2.INTER_NEAREST
    )
    return cv2.resize(
        cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY), _THUMBNAIL, None, 0, 0, cv2.INTER_AREA
    )


class Pacer:
    """Detects up to `rate_hz` while the picture changes, and seldom while it stands still."""

    def __init__(self, rate_hz: float = DEFAULT_DETECT_RATE_HZ) -> None:
        """A rate of 0 detects on every frame."""
        self.interval_s = 1 / rate_hz if rate_hz else 0.0
        self._last: tuple[float, np.ndarray] | None = None

    def wants_own_detection(self, gap_s: float, network_s: float = 0.0) -> bool:
        """Whether a frame's answer should wait for the network to run on that very frame.

        `gap_s` is the time since the frame before it: infinite for the first, and negative if
        stamps went back. `network_s` is how long the wait would be.
        """
        if not (self.interval_s and 0 <= gap_s < _EARLY * MAX_SILENCE_S):
            return True
        slow = gap_s >= _EARLY * max(self.interval_s, SLOW_PERIOD_S)
        return slow and (_EARLY * network_s < gap_s or gap_s >= _EARLY * IDLE_INTERVAL_S)

    def allows(self, frame: Frame) -> bool:
        """Whether the rate leaves room for a detection on this frame."""
        return not (self._last and 0 <= frame.stamp_s - self._last[0] < _EARLY * self.interval_s)

    def is_due(self, frame: Frame) -> bool:
        """Whether the network should run on this frame. It stays so until `detecting` is told."""
        if self._last is None or not self.interval_s:
            return True
        stamp_s, earlier = self._last
        waited_s = frame.stamp_s - stamp_s
        if not self.allows(frame):
            return False
        if not 0 <= waited_s < IDLE_INTERVAL_S:
            return True
        tolerance = max(_CHANGED_CONTRAST * earlier.mean(), _NOISE_LEVELS)
        changed = np.mean(cv2.absdiff(_thumbnail(frame.rgb), earlier) > tolerance)
        return bool(changed * waited_s >= _EARLY * _CHANGE_BUDGET_S)

    def detecting(self, frame: Frame) -> None:
        """The network takes this frame."""
        self._last = frame.stamp_s, _thumbnail(frame.rgb)
