"""Run a network in OpenVINO. Once it has been converted, torch is not even imported."""

from __future__ import annotations

import hashlib
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from mirror_seg_core.detection.engines.runtime import openvino
from mirror_seg_core.files import cache_folder
from mirror_seg_core.models import hub
from mirror_seg_core.models.card import read_card

_PACKAGE = Path(__file__).parents[2]
_SOURCES = sorted([*_PACKAGE.glob("models/**/*.py"), *_PACKAGE.glob("detection/engines/*.py")])


class OpenVinoEngine:
    def __init__(
        self, checkpoint: Path, backbone: str | None, threads: int, lanes: int, int8: bool
    ) -> None:
        card = read_card(checkpoint)
        self.checkpoint, self.backbone, self.threads = checkpoint, backbone, threads
        self.int8 = int8 and card.traits.frozen_tokens
        self.description = f"OpenVINO {'int8' if self.int8 else 'float32'} on the CPU"
        self.lanes = min(lanes, threads or lanes)
        self._idle: dict[tuple[int, ...], SimpleQueue[Any]] = {}
        self._compiling = threading.Lock()

        # A conversion is reused only while all that went into it is the same.
        digest = hashlib.sha256(f"{openvino.get_version()} {self.int8}".encode())
        for source in (checkpoint, *_SOURCES):
            digest.update(source.read_bytes())
        if backbone and card.backbone:
            hub.verify(backbone, card.backbone)
        self.folder = cache_folder("openvino") / digest.hexdigest()[:24]

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        idle = self._idle_requests(rgb, depth)
        request = idle.get()
        try:
            return request.infer([rgb, depth], share_inputs=True)[0]
        finally:
            idle.put(request)

    def _idle_requests(self, rgb: np.ndarray, depth: np.ndarray) -> SimpleQueue[Any]:
        shape = depth.shape
        with self._compiling:
            if shape not in self._idle:
                compiled = self._compile(*shape)
                requests = [compiled.create_infer_request() for _ in range(self.lanes)]
                # OpenVINO's bindings deadlock if two threads are the first to wrap an array.
                requests[0].infer([rgb, depth], share_inputs=True)
                self._idle[shape] = SimpleQueue()
                for request in requests:
                    self._idle[shape].put(request)
            return self._idle[shape]

    def _compile(self, height: int, width: int) -> Any:
        graph = self.folder / f"{width}x{height}.xml"
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            # bfloat16 would round depth to steps of centimetres.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": self.threads,
            "ENABLE_CPU_PINNING": False,
        }
        if self.lanes > 1:
            settings |= {"PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": str(self.lanes)}
        # Absent, or cut short by a loss of power.
        with suppress(RuntimeError):
            return openvino.Core().compile_model(graph, "CPU", settings)
        from mirror_seg_core.detection.engines.conversion import convert

        convert(self.checkpoint, self.backbone, (width, height), self.int8, graph)
        return openvino.Core().compile_model(graph, "CPU", settings)
