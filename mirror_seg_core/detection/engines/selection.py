"""Choose the engine for a device."""

from __future__ import annotations

import ctypes
import platform
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from mirror_seg_core.errors import MirrorSegError

DEVICES = "auto, cuda, cuda:N, cpu, openvino, openvino-float32, torch-cpu or torch-cuda"


class Engine(Protocol):
    description: str
    """What really runs, for logs."""
    lanes: int
    """How many threads may call it at once."""

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Class probabilities (C, h, w) from uint8 (H, W, 3) and scaled float32 depth (H, W)."""


def _gpu_count() -> int:
    """Asks the driver first, which spares a machine without one the import of torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _has_openvino() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and bool(find_spec("openvino"))


def devices_here() -> list[str]:
    """One for each engine that this machine can run, the fastest first."""
    gpu = ["cuda", "torch-cuda"] if _gpu_count() else []
    return [*gpu, *(["openvino", "openvino-float32"] if _has_openvino() else []), "torch-cpu"]


def resolve_device(device: str) -> str:
    """The engine that `device` stands for here; an error if there is none."""
    if device == "auto":
        return devices_here()[0]
    if device == "cpu":
        return "openvino" if _has_openvino() else "torch-cpu"
    if device in ("openvino", "openvino-float32"):
        if not find_spec("openvino"):
            raise MirrorSegError("OpenVINO is missing; `pip install openvino` or use device cpu.")
    elif cuda := re.fullmatch(r"(?:torch-)?cuda(?::(\d+))?", device):
        if int(cuda[1] or 0) >= _gpu_count():
            raise MirrorSegError(
                f"Device {device} was asked for, but torch sees no such GPU; "
                "install the driver and a CUDA build of torch, or use device auto."
            )
    elif device != "torch-cpu":
        raise MirrorSegError(f"Unknown device {device!r}; use {DEVICES}.")
    return device


def load_engine(
    checkpoint: Path, device: str, backbone: str | None, threads: int, lanes: int
) -> Engine:
    """`threads` limits the CPU threads; 0 leaves the choice to the engine."""
    device = resolve_device(device)
    if device.startswith("openvino"):
        from mirror_seg_core.detection.engines.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(checkpoint, backbone, threads, lanes, int8=device == "openvino")
    if device.startswith("cuda"):
        from mirror_seg_core.detection.engines.cuda_engine import CudaEngine

        return CudaEngine(checkpoint, device, backbone)
    from mirror_seg_core.detection.engines.torch_engine import TorchEngine

    return TorchEngine(checkpoint, device.removeprefix("torch-"), backbone, threads)
