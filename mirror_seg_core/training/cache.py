"""Keep what a frozen network computes on disk, so that it runs once for each picture."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.files import atomic, cache_folder


class ArrayCache:
    """`context` names all that the arrays depend on, besides a record's files and a view number."""

    def __init__(self, *context: object) -> None:
        self.folder = cache_folder("training") / _digest(context)
        self._stems: dict[Record, str] = {}

    def path(self, record: Record, view: int) -> Path:
        if record not in self._stems:
            stamps = [(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in record.files]
            self._stems[record] = _digest(stamps)
        return self.folder / f"{self._stems[record]}_{view}.safetensors"

    def holds(self, record: Record, view: int) -> bool:
        """False also for a file that a crash or a full disk cut short."""
        try:
            with safe_open(self.path(record, view), "numpy"):
                return True
        except (FileNotFoundError, SafetensorError):
            return False

    def read(self, record: Record, view: int) -> dict[str, np.ndarray]:
        return load_file(self.path(record, view))

    def write(self, record: Record, view: int, arrays: dict[str, np.ndarray]) -> None:
        with atomic(self.path(record, view)) as scratch:
            save_file({k: np.ascontiguousarray(v) for k, v in arrays.items()}, scratch)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
