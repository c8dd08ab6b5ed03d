"""Convert a checkpoint into an OpenVINO graph for one input size."""

from __future__ import annotations

import tempfile
import warnings
from pathlib import Path

import torch
import transformers

from mirror_seg_core.detection.engines.quantisation import quantise
from mirror_seg_core.detection.engines.runtime import openvino
from mirror_seg_core.detection.engines.torch_engine import FrameNetwork, blank_frame
from mirror_seg_core.models.checkpoints import load_checkpoint


@torch.no_grad()
def convert(
    checkpoint: Path, backbone: str | None, size: tuple[int, int], int8: bool, graph: Path
) -> None:
    """Write `graph` (.xml) and its weights (.bin); the graph appears last, when both are whole."""
    model = load_checkpoint(checkpoint, backbone)
    if int8:
        quantise(model.get_submodule("backbone"), size)
    # Tracing reads every property of the backbone, and one of them logs about its training loss.
    transformers.utils.logging.set_verbosity_error()
    example = blank_frame(*size)
    with warnings.catch_warnings():
        # They say that the trace holds for this size alone, which is all that is asked of it.
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(FrameNetwork(model).eval(), example, check_trace=False)
        shapes = [list(tensor.shape) for tensor in example]
        converted = openvino.convert_model(traced, example_input=example, input=shapes)
    graph.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=graph.parent) as scratch:
        openvino.save_model(converted, Path(scratch, graph.name), compress_to_fp16=False)
        for file in (graph.with_suffix(".bin"), graph):
            Path(scratch, file.name).replace(file)
