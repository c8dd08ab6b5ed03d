"""Keep every core busy while frames are read, run and written."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def overlapped(
    work: Callable[[Item], Outcome], items: Iterable[Item], at_once: int = 2
) -> Iterator[tuple[Item, Future[Outcome]]]:
    """Each item, in order, with its work under way. Only `at_once` more are taken ahead."""
    with ThreadPoolExecutor(at_once) as pool:
        pending: deque[tuple[Item, Future[Outcome]]] = deque()
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) > at_once:
                yield pending.popleft()
        yield from pending
