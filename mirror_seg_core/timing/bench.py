"""Time models on engines against a baseline from the same run, as the rows of a table."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from mirror_seg_core.detection.engines.selection import devices_here, resolve_device
from mirror_seg_core.models.card import ModelSpec, find_checkpoint
from mirror_seg_core.timing.trial import WHOLE, Outcome, Size, Trial, fill_cache, measure

PAPER_MODELS = {
    "satnet": ModelSpec(architecture="satnet", input_size=(416, 416)),
    "rgrcm": ModelSpec(architecture="rgrcm", input_size=(416, 416)),
    "rfenet": ModelSpec(architecture="rfenet", input_size=(512, 512)),
}
SIZES = ((424, 240), (640, 480), (1280, 720))
_BASELINE = "rgrcm"
_STAGES = ("odometry", "inputs", "network", "planes", "map", "depths", "clouds")
T = TypeVar("T")
Row = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """`models` are checkpoints, or names of `PAPER_MODELS`. No `devices` means all there are."""

    models: Sequence[str]
    devices: Sequence[str]
    sizes: Sequence[Size]
    backbone: str | None
    threads: int
    seconds: float


def _apart(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write_untrained(name: str, path: Path) -> None:
    """Weights do not change a network's speed, and these need no download."""
    import torch

    from mirror_seg_core.models.checkpoints import build_from_spec, save_checkpoint

    torch.manual_seed(0)
    spec = PAPER_MODELS[name]
    save_checkpoint(path, build_from_spec(spec, pretrained=False), spec)


def _with_cache(cache: str | None, function: Callable[..., T], *arguments: Any) -> T:
    if cache:
        os.environ["MIRROR_SEG_CACHE"] = cache
    return function(*arguments)


def _run(
    model: str, device: str, sizes: Sequence[Size], settings: Settings, scratch: Path
) -> Outcome:
    cache, backbone = None, settings.backbone
    if model in PAPER_MODELS:
        # Gigabytes of graphs for untrained weights do not belong in the user's cache.
        checkpoint, cache, backbone = scratch / f"{model}.safetensors", str(scratch), None
        if not checkpoint.exists():
            _apart(_write_untrained, model, checkpoint)
    else:
        checkpoint = find_checkpoint(model)
    trial = Trial(checkpoint, device, backbone, settings.threads, sizes, settings.seconds)
    if device.startswith("openvino"):
        _apart(_with_cache, cache, fill_cache, trial)
    return _apart(_with_cache, cache, measure, trial, time.time())


def _eager(device: str) -> str:
    """Plain PyTorch on the same hardware."""
    return f"torch-{device.removeprefix('torch-')}" if "cuda" in device else "torch-cpu"


def run_bench(settings: Settings) -> Iterator[Row]:
    """A row for each model, engine and size. The first rows are the baselines."""
    devices = list(dict.fromkeys(map(resolve_device, settings.devices or devices_here())))
    for model in set(settings.models) - set(PAPER_MODELS):
        find_checkpoint(model)
    # The baseline needs timm, which a Jetson does not get by default.
    baselines = [(_BASELINE, _eager(device)) for device in devices if find_spec("timm")]
    wanted = [
        # Only `realtime` has an int8 form.
        (model, "openvino-float32" if (model in PAPER_MODELS and device == "openvino") else device)
        for model in settings.models
        # Eager first, since the other engines are compared with it.
        for device in sorted(devices, key=lambda device: device != _eager(device))
    ]
    network_ms: dict[tuple[str, str], float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for model, device in dict.fromkeys(baselines + wanted):
            sizes = settings.sizes if (model, device) in wanted else settings.sizes[:1]
            outcome = _run(model, device, sizes, settings, Path(scratch))
            own = sum(timing.stages_ms["network"] for timing in outcome.timings) / len(sizes)
            network_ms[model, device] = own
            eager = network_ms.get((model, _eager(device)))
            baseline = network_ms.get((_BASELINE, _eager(device)))
            for timing in outcome.timings:
                whole = timing.stages_ms[WHOLE]
                yield {
                    "model": Path(model).name,
                    "engine": outcome.engine,
                    "size": "{}x{}".format(*timing.size),
                    "frames": timing.frames,
                    **{f"{stage}_ms": timing.stages_ms[stage] for stage in _STAGES},
                    "whole_ms": whole,
                    "p99_ms": timing.p99_ms,
                    "vs_baseline": baseline / whole if baseline else None,
                    "network_vs_eager": eager / own if eager else None,
                    "start_s": outcome.start_s,
                    "peak_mib": outcome.peak_mib,
                }
