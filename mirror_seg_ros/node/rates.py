"""How fast and how evenly one camera's frames come and go, and what that means for Nav2."""

from __future__ import annotations

import threading
from collections import deque
from typing import NamedTuple

import numpy as np

NAV2_MAX_GAP_S = 0.5
"""`expected_update_rate` in config/nav2.yaml."""
NAV2_MAX_AGE_S = 1.0
"""`source_timeout` there."""
_WINDOW_S = 5.0
_MAX_TRANSIT_S = 30.0
"""A stamp older than this on arrival is from another clock."""
_CLOCK_SKEW_S = 0.1
_BURST_FRAMES, _BURST_SHARE, _BUNCHED, _HELD_UP_S = 8, 0.12, 0.3, 0.1
"""Of at least 8 frames, 12% come after under 0.3 of their stamps' gap, and one is 0.1 s late."""
_PROFILE = "start the driver with FASTRTPS_DEFAULT_PROFILES_FILE set to config/shared_memory.xml"


class Arrival(NamedTuple):
    at_s: float
    """On the monotonic clock."""
    gap_s: float
    stamp_gap_s: float
    """Both gaps are to the frame before, and infinite for the first."""
    transit_s: float | None
    """From the stamp to the arrival; None if the two are on different clocks."""


class Rates:
    """Thread-safe. Every `now_s` is on the monotonic clock."""

    def __init__(self) -> None:
        self._arrivals: deque[Arrival] = deque(maxlen=1000)
        self._outputs: deque[tuple[float, float, float]] = deque(maxlen=1000)
        self._previous = -np.inf, -np.inf
        self._published_s: float | None = None
        self._held_up_s = -np.inf
        self._lock = threading.Lock()

    def arrived(self, now_s: float, stamp_s: float, ros_time_s: float) -> Arrival:
        transit_s = ros_time_s - stamp_s
        known = max(transit_s, 0) if -_CLOCK_SKEW_S < transit_s < _MAX_TRANSIT_S else None
        arrival = Arrival(now_s, now_s - self._previous[0], stamp_s - self._previous[1], known)
        self._previous = now_s, stamp_s
        with self._lock:
            self._arrivals.append(arrival)
        return arrival

    def published(self, now_s: float, arrival: Arrival) -> None:
        gap_s = 0 if self._published_s is None else now_s - self._published_s
        self._published_s = now_s
        with self._lock:
            self._outputs.append((now_s, now_s - arrival.at_s + (arrival.transit_s or 0), gap_s))

    def skipped(self) -> None:
        """A frame was refused or unwanted, so the gap that it leaves says nothing of speed."""
        self._published_s = None

    def held_up(self, now_s: float) -> None:
        """The node was late to take its inputs, so their timing is not the camera's doing."""
        self._held_up_s = now_s

    def _recent(self, now_s: float) -> tuple[list[Arrival], np.ndarray]:
        """Arrivals, and outputs as rows of a time, a latency and the gap before it."""
        with self._lock:
            arrivals = [each for each in self._arrivals if now_s - each.at_s < _WINDOW_S]
            outputs = [each for each in self._outputs if now_s - each[0] < _WINDOW_S]
        return arrivals, np.reshape(outputs, (-1, 3))

    def values(self, now_s: float) -> dict[str, str]:
        arrivals, outputs = self._recent(now_s)
        values = {
            "input_rate_hz": f"{len(arrivals) / _WINDOW_S:.1f}",
            "output_rate_hz": f"{len(outputs) / _WINDOW_S:.1f}",
        }
        if arrivals and len(outputs):
            values["latency_from"] = "arrival" if arrivals[-1].transit_s is None else "stamp"
            for percent in (50, 90, 99):
                latency_s = np.percentile(outputs[:, 1], percent)
                values[f"latency_p{percent}_ms"] = f"{1000 * latency_s:.1f}"
        return values

    def warnings(self, now_s: float, may_blame_camera: bool = True) -> list[str]:
        arrivals, outputs = self._recent(now_s)
        may_blame_camera &= now_s - self._held_up_s > _WINDOW_S
        found = [_too_slow(arrivals, outputs, may_blame_camera)]
        if may_blame_camera:
            found.append(_bursts(arrivals))
        return [text for text in found if text]


def _too_slow(arrivals: list[Arrival], outputs: np.ndarray, may_blame_camera: bool) -> str | None:
    if len(outputs) < 2:
        return None
    gap_s, latency_s = outputs[1:, 2].max(), np.median(outputs[:, 1])
    fix = "choose a lighter model or a lower resolution, or free some CPU"
    camera_gap_s = max((each.gap_s for each in arrivals[1:]), default=0)
    transit_s = np.median([each.transit_s or 0 for each in arrivals] or 0)
    if may_blame_camera and camera_gap_s > max(NAV2_MAX_GAP_S, gap_s / 2):
        fix = f"the camera's frames come that seldom, so raise its rate, or {_PROFILE}"
    elif may_blame_camera and transit_s > NAV2_MAX_AGE_S / 2:
        fix = "the frames are old on arrival, so check the camera's clock and link"
    if gap_s > NAV2_MAX_GAP_S:
        finding = f"outputs are up to {gap_s:.2f} s apart, and it allows {NAV2_MAX_GAP_S} s"
    elif latency_s + gap_s > NAV2_MAX_AGE_S:
        finding = f"outputs get {latency_s + gap_s:.2f} s old, and it allows {NAV2_MAX_AGE_S} s"
    else:
        return None
    return f"Too slow for the shipped Nav2 configuration: {finding}; {fix}."


def _bursts(arrivals: list[Arrival]) -> str | None:
    steps = [(a.gap_s, a.stamp_gap_s) for a in arrivals if 0 < a.stamp_gap_s < _WINDOW_S]
    if len(steps) < _BURST_FRAMES:
        return None
    gaps, stamp_gaps = np.transpose(steps)
    in_real_time = 0.5 < gaps.sum() / stamp_gaps.sum() < 2
    bunched = np.mean(gaps < _BUNCHED * stamp_gaps) >= _BURST_SHARE
    if not (in_real_time and bunched and (gaps - stamp_gaps).max() > _HELD_UP_S):
        return None
    return f"Frames arrive late and in bursts, as without the shared-memory profile; {_PROFILE}."
