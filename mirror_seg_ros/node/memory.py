"""Give a model's memory back to the system after a lifecycle cleanup."""

from __future__ import annotations

import ctypes
import gc
import sys
import weakref
from contextlib import suppress


class RetiredModels:
    """Reference cycles hold a model, and Python does not know how large it is."""

    def __init__(self) -> None:
        self._models: list[weakref.ref[object]] = []

    def add(self, model: object) -> None:
        self._models.append(weakref.ref(model))

    def free(self) -> None:
        """Call it now and then, since a model that a frame still uses outlives the first call."""
        if not self._models:
            return
        gc.collect()
        self._models = [model for model in self._models if model() is not None]
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        with suppress(AttributeError):  # Only glibc has this, and only it keeps freed pages.
            ctypes.CDLL(None).malloc_trim(0)
