"""Run a network on a GPU in half precision, as one CUDA graph with one synchronisation a frame."""

from __future__ import annotations

import gc
import logging
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mirror_seg_core.detection.engines.folding import fold
from mirror_seg_core.detection.engines.torch_engine import FrameNetwork, blank_frame
from mirror_seg_core.errors import summary
from mirror_seg_core.models.checkpoints import load_checkpoint


class HalfNetwork(FrameNetwork):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__(model)
        fold(model, torch.float16)

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        # Autocast's cache frees weights that a graph would go on reading.
        with torch.autocast(rgb.device.type, torch.float16, cache_enabled=False):
            return super().forward(rgb, depth)


class _Graph:
    """The network for one input size, between buffers in pinned memory."""

    def __init__(self, network: HalfNetwork, height: int, width: int) -> None:
        self.network, self.stream = network, torch.cuda.Stream()
        self.inputs = [tensor.pin_memory() for tensor in blank_frame(width, height)]
        self.uploaded = [tensor.cuda() for tensor in self.inputs]
        torch.cuda.synchronize()
        with torch.cuda.stream(self.stream), torch.backends.cudnn.flags(True, benchmark=True):
            # Kernels are chosen, and what depends on the size alone is computed, before capture.
            for _ in range(3):
                self._run()
            self.stream.synchronize()
            self.graph: torch.cuda.CUDAGraph | None = torch.cuda.CUDAGraph()
            try:
                with torch.cuda.graph(
                    self.graph, stream=self.stream, capture_error_mode="thread_local"
                ):
                    self._run()
            except RuntimeError as error:
                self._do_without_graph(error)
        self.output = torch.empty(self.result.shape).pin_memory()

    def _do_without_graph(self, error: RuntimeError) -> None:
        """A backbone that reads values back to the host cannot be captured, but still runs."""
        # Ending a spoilt capture raises again, and says less than the error that spoilt it.
        cause = error.__context__ or error
        if "out of memory" in str(cause):
            raise cause
        self.graph = None
        self._run()  # Raises if the failure has left the GPU unusable.
        self.stream.synchronize()
        logging.getLogger(__name__).warning(
            "Running without a CUDA graph, and so more slowly: %s", summary(cause)
        )

    def _run(self) -> None:
        self.result = self.network(*self.uploaded).contiguous()

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        with torch.cuda.stream(self.stream):
            for given, pinned, uploaded in zip(
                (rgb, depth), self.inputs, self.uploaded, strict=True
            ):
                pinned.numpy()[...] = given
                uploaded.copy_(pinned, non_blocking=True)
            if self.graph is None:
                self._run()
            else:
                self.graph.replay()
            self.output.copy_(self.result, non_blocking=True)
        self.stream.synchronize()
        return self.output.numpy().copy()


class CudaEngine:
    lanes = 1

    def __init__(self, checkpoint: Path, device: str, backbone: str | None) -> None:
        gc.collect()  # An earlier engine's graph, freed during a capture, would spoil it.
        self.index = torch.device(device).index or 0
        self.network = HalfNetwork(load_checkpoint(checkpoint, backbone)).cuda(self.index).eval()
        self._on_gpu = f"PyTorch float16 on {torch.cuda.get_device_name(self.index)}"
        self.description = self._on_gpu
        self._graphs: dict[tuple[int, ...], _Graph] = {}

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        with torch.no_grad(), torch.cuda.device(self.index):
            if depth.shape not in self._graphs:
                self._graphs[depth.shape] = _Graph(self.network, *depth.shape)
                if self._graphs[depth.shape].graph is None:
                    self.description = f"{self._on_gpu}, without a CUDA graph"
            return self._graphs[depth.shape](rgb, depth)
