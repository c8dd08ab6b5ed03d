"""Pair colour and depth messages by their stamps or, where those are zero, by their arrival."""

from __future__ import annotations

import math
from collections import deque
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from mirror_seg_core.messages.images import Message, stamp_ns

DEFAULT_TOLERANCE_S = 0.017
"""Half a frame at 30 Hz, so that two free-running 30 Hz streams always pair."""
MAX_TOLERANCE_S = 1.0
Side = Literal["colour", "depth"]
_WAITING, _RECENT = 30, 8


class _Arrived(NamedTuple):
    stamp_ns: int
    arrival_ns: int
    message: Message


class Paired(NamedTuple):
    colour: Message
    depth: Message
    stamp_ns: int
    """The depth image's stamp, or its arrival if it has none."""


class Pairer:
    """Each message is used once, with its nearest partner within the tolerance.

    The tolerance never exceeds half the faster stream's period, where a neighbouring frame would
    pass for the partner. Arrival times scatter, so they are allowed all of that half period.
    """

    def __init__(self, tolerance_s: float | None = None) -> None:
        self.tolerance_ns = round(
            1e9 * (DEFAULT_TOLERANCE_S if tolerance_s is None else tolerance_s)
        )
        self.received = {"colour": 0, "depth": 0}
        self.paired = 0
        self.usual_period_ns = math.inf
        """For pairing by arrival, until the streams have shown their own."""
        self._waiting: dict[str, deque[_Arrived]] = {
            side: deque(maxlen=_WAITING) for side in self.received
        }
        self._recent: dict[str, deque[_Arrived]] = {
            side: deque(maxlen=_RECENT) for side in self.received
        }
        self._unstamped = dict.fromkeys(self.received, 0)
        """How many messages in a row had a stamp of zero."""
        self._missed_gaps_ns: deque[int] = deque(maxlen=_RECENT)

    @property
    def unpaired(self) -> int:
        return sum(self.received.values()) - 2 * self.paired

    @property
    def warning(self) -> str | None:
        """A single zero is no fault, since simulated time starts there."""
        if max(self._unstamped.values()) < 2:
            return None
        sides = " and ".join(side for side, count in self._unstamped.items() if count)
        return (
            f"The stamps of {sides} are zero, so images are paired by their arrival time; "
            "have the driver stamp them."
        )

    def describe_mismatch(self) -> str:
        colour, depth = ([self._time(each) for each in side] for side in self._recent.values())
        if not (colour and depth):
            return "Only one of colour and depth has messages; check the topics."
        if any(self._unstamped.values()):
            return (
                "Colour or depth has stamps of zero, and the two never arrive together; "
                "have the driver stamp them."
            )
        offset = min((d - c for d in depth for c in colour), key=abs)
        if self.paired and abs(offset) <= self._limit_ns():
            return (
                "Colour and depth stamps match, but most images are lost on the way; start the "
                "driver with the DDS profile config/shared_memory.xml."
            )
        if abs(offset) > self._period_ns():
            offset = depth[-1] - colour[-1]
        finding = f"Colour and depth stamps never pair: depth is {offset / 1e6:+.0f} ms from colour"
        # A lone message has no neighbour to be mistaken for.
        cap_ns = self._period_ns() / 2 if min(len(colour), len(depth)) > 1 else math.inf
        gap_ns = min(self._missed_gaps_ns, default=math.inf)
        if gap_ns > min(cap_ns, 1e9 * MAX_TOLERANCE_S):
            return (
                f"{finding}, more than half a frame. Stamp both from one clock, and turn on the "
                "driver's synchronisation (RealSense: enable_sync)."
            )
        # Half a frame leaves the most room for jitter.
        advised_ns = min(cap_ns if cap_ns < math.inf else 1.1 * gap_ns, 1e9 * MAX_TOLERANCE_S)
        return (
            f"{finding}, and the tolerance is {self.tolerance_ns / 1e6:.0f} ms. Turn on the "
            "driver's synchronisation (RealSense: enable_sync), or raise the pairing tolerance to "
            f"{math.ceil(advised_ns / 1e6) / 1000:g} s."
        )

    def _time(self, arrived: _Arrived) -> int:
        return arrived.arrival_ns if any(self._unstamped.values()) else arrived.stamp_ns

    def _period_ns(self) -> float:
        steps = (
            [b - a for a, b in pairwise(map(self._time, recent)) if b > a]
            for recent in self._recent.values()
        )
        return min((median(each) for each in steps if each), default=math.inf)

    def _limit_ns(self) -> float:
        half_period = self._period_ns() / 2
        for_arrival = half_period if half_period < math.inf else self.usual_period_ns / 2
        if any(self._unstamped.values()) and for_arrival < math.inf:
            return for_arrival
        return min(self.tolerance_ns, half_period)

    def add(self, side: Side, message: Message, arrival_ns: int = 0) -> Paired | None:
        """The pair that this message completes, if any."""
        new, recent = _Arrived(stamp_ns(message), arrival_ns, message), self._recent[side]
        own, others = self._waiting[side], self._waiting["depth" if side == "colour" else "colour"]
        self._unstamped[side] = 0 if new.stamp_ns else self._unstamped[side] + 1
        if recent and self._time(new) < self._time(recent[-1]):
            # A bag has looped or a camera has restarted: what waits is from the old timeline.
            own.clear()
            recent.clear()
        recent.append(new._replace(message=None))
        self.received[side] += 1

        gaps = [abs(self._time(other) - self._time(new)) for other in others]
        if not gaps or min(gaps) > self._limit_ns():
            self._missed_gaps_ns.extend([min(gaps)] if gaps else [])
            own.append(new)
            return None
        for _ in range(gaps.index(min(gaps))):
            others.popleft()
        own.clear()
        self.paired += 1
        colour, depth = (new, others.popleft()) if side == "colour" else (others.popleft(), new)
        return Paired(colour.message, depth.message, depth.stamp_ns or depth.arrival_ns)
