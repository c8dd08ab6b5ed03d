"""One camera's turns on the network, which runs beside the answers."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from statistics import median_low
from typing import Any

from mirror_seg_core.detection.pacing import MAX_SILENCE_S, Pacer
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.stream import DecodedFrame, Stream
from mirror_seg_ros.node.rates import Arrival

_SLOW = (
    "The first frame of a new shape is compiled for, once; run `mirror-seg prepare` beforehand, "
    "or choose a lighter model."
)


class Detecting:
    """Each camera has at most one turn waiting on the network's one thread, so turns are fair."""

    def __init__(
        self,
        network: Executor,
        stream: Stream,
        rate_hz: float,
        on_error: Callable[[Exception], None],
    ) -> None:
        self.detections = 0
        self._network, self._stream, self._on_error = network, stream, on_error
        self._pacer = Pacer(rate_hz)
        self._lock = threading.Lock()
        self._offered: tuple[DecodedFrame, Arrival] | None = None
        self._turn: Future[Any] | None = None
        """The newest turn, which waits as long as `_offered` is set."""
        self._delivered_s = self._detected_arrival_s = -math.inf
        self._asked_s, self._is_closed = 0.0, False
        self._waits: deque[float] = deque([0.0], maxlen=7)

    @property
    def age_s(self) -> float:
        """Since the newest detection's frame arrived."""
        return time.monotonic() - self._detected_arrival_s

    @property
    def problem(self) -> str | None:
        if self._is_busy and time.monotonic() - self._asked_s > MAX_SILENCE_S and self._is_silent:
            return f"A frame is taking seconds, so nothing is published. {_SLOW}"
        return None

    @property
    def _is_busy(self) -> bool:
        return not (self._turn is None or self._turn.done())

    @property
    def _is_silent(self) -> bool:
        return time.monotonic() - self._delivered_s > MAX_SILENCE_S

    def before_answer(self, decoded: DecodedFrame, arrival: Arrival) -> Any:
        """This frame's own detections if it is to wait for them, else None. Raises by rule 5."""
        gap_s = max(arrival.gap_s, arrival.stamp_gap_s) if arrival.stamp_gap_s >= 0 else -1
        if self._pacer.wants_own_detection(gap_s, median_low(self._waits)):
            return self._offer(decoded, arrival).result()
        if not self._is_silent:
            return None
        if not self._is_busy and self._pacer.allows(decoded.frame):
            return self._offer(decoded, arrival).result()
        self.after_answer(decoded, arrival)
        raise MirrorSegError(
            f"The network has delivered nothing for {MAX_SILENCE_S:g} s; raise detect_rate if it "
            "is low, choose a lighter model, or free some CPU."
        )

    def after_answer(self, decoded: DecodedFrame, arrival: Arrival) -> None:
        """Offer the network a frame that did not wait for it."""
        if self._pacer.is_due(decoded.frame):
            self._offer(decoded, arrival)

    def close(self) -> None:
        """A turn that is under way no longer reaches the map."""
        self._is_closed = True

    def _offer(self, decoded: DecodedFrame, arrival: Arrival) -> Future[Any]:
        with self._lock:
            if self._offered is None or self._turn is None:
                if not self._is_busy:
                    self._asked_s = time.monotonic()
                self._turn = self._network.submit(self._take_turn)
            self._offered = decoded, arrival
            return self._turn

    def _take_turn(self) -> Any:
        with self._lock:
            offered, self._offered = self._offered, None
        assert offered
        decoded, arrival = offered
        try:
            self._pacer.detecting(decoded.frame)
            detections = self._stream.detect(decoded)
            if not self._is_closed:
                self._stream.update(decoded, detections)
        except Exception as error:
            self._on_error(error)
            raise
        self._delivered_s, self._detected_arrival_s = time.monotonic(), arrival.at_s
        self._waits.append(self._delivered_s - arrival.at_s)
        self._asked_s = self._delivered_s
        self.detections += 1
        return detections
