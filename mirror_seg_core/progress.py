"""Progress as a bar on a terminal, and as a line now and then in a log."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_LOG_INTERVAL_S = 30


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self, file=sys.stderr, flush=True)


def progress_bar(items: Iterable[Any] | None, title: str, **options: Any) -> tqdm:
    if sys.stderr.isatty():
        return tqdm(items, title, **options)
    interval = dict.fromkeys(("delay", "mininterval", "maxinterval"), _LOG_INTERVAL_S)
    return _Lines(items, title, ncols=0, miniters=1, **interval, **options)
