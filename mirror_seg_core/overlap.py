"""Keep every core busy while frames are read, run and written."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

LANES = 2
"""Frames under way at once. On half of the cores each, they never wait for each other."""

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def overlapped(
    work: Callable[[Item], Outcome], items: Iterable[Item], lanes: int = LANES
) -> Iterator[tuple[Item, Future[Outcome]]]:
    """Each item, in order, with its work under way. Only `lanes` more are taken ahead."""
    with ThreadPoolExecutor(lanes) as pool:
        pending: deque[tuple[Item, Future[Outcome]]] = deque()
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) > lanes:
                yield pending.popleft()
        yield from pending
