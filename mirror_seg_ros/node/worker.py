"""A thread that works through a burst of frames, but skips to the newest when it falls behind."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import median
from typing import Any, NamedTuple

_PATIENCE_PERIODS, _PATIENCE_S = 4, (0.25, 1.0)
"""A job may wait for so many periods, within these limits, before a newer one replaces it."""
_MAX_WAITING = 12
_FULL_LOAD = 0.9


class _Job(NamedTuple):
    arguments: tuple[Any, ...]
    period_s: float
    submitted_s: float


class Worker:
    def __init__(self, work: Callable[..., None]) -> None:
        self.dropped = 0
        self._work = work
        self._waiting: deque[_Job] = deque(maxlen=_MAX_WAITING)
        self._durations: deque[float] = deque([0.0], maxlen=7)
        self._closing = False
        self._changed = threading.Condition()
        thread = ThreadPoolExecutor(1, "answer")
        self._running = thread.submit(self._run)
        thread.shutdown(wait=False)

    def submit(self, *arguments: Any, period_s: float) -> None:
        """`period_s` is how far apart jobs would come if they came evenly."""
        with self._changed:
            self.dropped += len(self._waiting) == _MAX_WAITING
            self._waiting.append(_Job(arguments, period_s, time.monotonic()))
            self._changed.notify()

    def close(self) -> Future[None]:
        """Drop the jobs that have not started. The future ends with the one in hand."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        return self._running

    def _take(self) -> _Job | None:
        with self._changed:
            waiting = self._waiting
            self._changed.wait_for(lambda: self._closing or waiting)
            while len(waiting) > 1 and self._is_behind(waiting[0], waiting[-1].period_s):
                waiting.popleft()
                self.dropped += 1
            return None if self._closing else waiting.popleft()

    def _is_behind(self, oldest: _Job, period_s: float) -> bool:
        patience_s = min(max(_PATIENCE_PERIODS * period_s, _PATIENCE_S[0]), _PATIENCE_S[1])
        is_overloaded = median(self._durations) > _FULL_LOAD * period_s
        return is_overloaded or time.monotonic() - oldest.submitted_s > patience_s

    def _run(self) -> None:
        while job := self._take():
            started_s = time.monotonic()
            self._work(*job.arguments)
            self._durations.append(time.monotonic() - started_s)
