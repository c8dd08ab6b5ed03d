"""Choose the engine for a device."""

from __future__ import annotations

import ctypes
import gc
import logging
import platform
import re
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from mirror_seg_core.detection.engines import DEVICES
from mirror_seg_core.errors import MirrorSegError, summary
from mirror_seg_core.models.card import read_card


class Engine(Protocol):
    description: str
    """What really runs, for logs."""
    lanes: int
    """How many threads may call it at once."""

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Class probabilities (C, h, w) from uint8 (H, W, 3) and scaled float32 depth (H, W)."""


def blank_inputs(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """What makes an engine convert and compile its network for this input size."""
    return np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.float32)


def _has_driver() -> bool:
    """Asking the driver first spares a machine without one the import of torch."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def _is_jetson() -> bool:
    return "tegra" in platform.release()


def _has_openvino() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and bool(find_spec("openvino"))


def _gpu_problem(index: int = 0) -> str | None:
    """Why torch cannot compute on this GPU, and the fix; None if it can."""
    if not _has_driver():
        return (
            "torch sees no such GPU, as NVIDIA's driver is missing; "
            "install it, or in Docker use the nvidia runtime"
        )
    import torch

    build = "NVIDIA's torch for your JetPack" if _is_jetson() else "a build of torch for this GPU"
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} has no CUDA, and sees no such GPU; install {build}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They say at length what is returned below.
        try:
            torch.cuda.init()
        except RuntimeError as error:
            return (
                f"torch {torch.__version__} sees no such GPU ({summary(error, 160)}); "
                f"update the driver, or install {build}"
            )
        if index >= (count := torch.cuda.device_count()):
            return f"torch sees no such GPU, only {count}; count from cuda:0"
        try:
            # A GPU counts as available even if torch holds no kernels for it.
            torch.ones(1, device=f"cuda:{index}").add(1).item()
        except RuntimeError as error:
            if "no kernel image" not in str(error):
                return f"it fails ({summary(error, 160)}); see what nvidia-smi says"
            major, minor = torch.cuda.get_device_capability(index)
            return (
                f"torch {torch.__version__} has no kernels for the "
                f"{torch.cuda.get_device_name(index)} (sm_{major}{minor}); install {build}"
            )
    return None


def devices_here() -> list[str]:
    """One for each engine that this machine can run, the fastest first."""
    gpu = [] if _gpu_problem() else ["cuda", "torch-cuda"]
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
        if problem := _gpu_problem(int(cuda[1] or 0)):
            raise MirrorSegError(f"Device {device} cannot be used: {problem}, or use device cpu.")
    elif device != "torch-cpu":
        raise MirrorSegError(f"Unknown device {device!r}; use {DEVICES}.")
    return device


def load_engine(
    checkpoint: Path, device: str, backbone: str | None, threads: int, lanes: int
) -> Engine:
    """`threads` limits the CPU threads; 0 leaves the choice to the engine."""
    if device == "auto" and (_has_driver() or _is_jetson()):
        return _gpu_or_cpu_engine(checkpoint, backbone, threads, lanes)
    device = resolve_device(device)
    if device.startswith("openvino"):
        from mirror_seg_core.detection.engines.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(checkpoint, backbone, threads, lanes, int8=device == "openvino")
    if device.startswith("cuda"):
        try:
            return _cuda_engine(checkpoint, device, backbone)
        except RuntimeError as error:
            raise MirrorSegError(
                f"The model fails on {device} ({summary(error)}); use device torch-cuda or cpu."
            ) from error
    from mirror_seg_core.detection.engines.torch_engine import TorchEngine

    return TorchEngine(checkpoint, device.removeprefix("torch-"), backbone, threads)


def _cuda_engine(checkpoint: Path, device: str, backbone: str | None) -> Engine:
    """With every shape captured, so that what would fail on a later frame fails now."""
    from mirror_seg_core.detection.engines.cuda_engine import CudaEngine

    engine = CudaEngine(checkpoint, device, backbone)
    for size in read_card(checkpoint).input_sizes:
        if not np.isfinite(engine(*blank_inputs(*size))).all():
            raise RuntimeError("its values in float16 are not finite")
    return engine


def _gpu_or_cpu_engine(checkpoint: Path, backbone: str | None, threads: int, lanes: int) -> Engine:
    if not (problem := _gpu_problem()):
        try:
            return _cuda_engine(checkpoint, "cuda", backbone)
        except RuntimeError as error:
            problem = f"the model fails on it ({summary(error)}); try device torch-cuda"
        import torch

        gc.collect()
        with suppress(RuntimeError):
            torch.cuda.empty_cache()  # A Jetson's CPU needs the same memory.
    logging.getLogger(__name__).warning(
        "Running on the CPU, not the GPU: %s, or set device to cpu.", problem
    )
    engine = load_engine(checkpoint, "cpu", backbone, threads, lanes)
    engine.description += ", as the GPU is unusable"
    return engine
