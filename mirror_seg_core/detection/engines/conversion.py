"""Convert a checkpoint into an OpenVINO graph for one input size."""

from __future__ import annotations

import copy
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mirror_seg_core.detection.engines.quantisation import calibrate, quantise
from mirror_seg_core.detection.engines.runtime import openvino
from mirror_seg_core.detection.engines.torch_engine import FrameNetwork, blank_frame
from mirror_seg_core.files import atomic
from mirror_seg_core.models.card import read_card
from mirror_seg_core.models.checkpoints import load_checkpoint


@torch.no_grad()
def convert(
    checkpoint: Path, backbone: str | None, size: tuple[int, int], int8: bool, graph: Path
) -> None:
    """Write `graph` (.xml) and its weights (.bin); the graph appears last, when both are whole."""
    model = load_checkpoint(checkpoint, backbone)
    if int8:
        network, kept = model.get_submodule("backbone"), graph.with_name("int8.safetensors")
        quantise(network, _calibration(network, read_card(checkpoint).input_size, kept))
    converted = _traced(FrameNetwork(model), blank_frame(*size))
    graph.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=graph.parent) as scratch:
        openvino.save_model(converted, Path(scratch, graph.name), compress_to_fp16=False)
        for file in (graph.with_suffix(".bin"), graph):
            Path(scratch, file.name).replace(file)


@torch.no_grad()
def int8_backbone(backbone: nn.Module, size: tuple[int, int]) -> Callable[[Tensor], Tensor]:
    """A function of a batch of pictures that gives the tokens which the int8 engine computes."""
    backbone = copy.deepcopy(backbone).cpu()
    quantise(backbone, calibrate(backbone, size))
    graph = _traced(backbone, (torch.zeros(1, 3, size[1], size[0]),))
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    run = openvino.Core().compile_model(graph, "CPU", settings | {"ENABLE_CPU_PINNING": False})
    return lambda images: torch.cat(
        [torch.from_numpy(run(image.cpu().contiguous().numpy())[0]) for image in images.split(1)]
    )


def _calibration(backbone: nn.Module, size: tuple[int, int], kept: Path) -> dict[str, Tensor]:
    """Computed for the first shape of frame, and kept for the others."""
    with suppress(FileNotFoundError, SafetensorError):
        return load_file(kept)
    calibration = calibrate(backbone, size)
    with atomic(kept) as scratch:
        scratch.write_bytes(save(calibration))
    return calibration


def _traced(network: nn.Module, example: tuple[Tensor, ...]) -> Any:
    # Tracing reads every property of the backbone, and one of them logs about its training loss.
    transformers.utils.logging.set_verbosity_error()
    with warnings.catch_warnings():
        # They say that the trace holds for this size alone, which is all that is asked of it.
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(network.eval(), example, check_trace=False)
        shapes = [list(tensor.shape) for tensor in example]
        return openvino.convert_model(traced, example_input=example, input=shapes)
