"""Write a checkpoint as one ONNX file, for TensorRT and other runtimes."""

from __future__ import annotations

import logging
import warnings
from pathlib import Path

import onnxscript  # noqa: F401  # So that its absence is named before any work is done.
import torch
from torch import Tensor, nn

from mirror_seg_core.detection.engines.torch_engine import FrameNetwork, blank_frame
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic
from mirror_seg_core.models.bundles import bundled_backbone
from mirror_seg_core.models.card import METADATA_KEY, DepthScaling, find_checkpoint, read_card
from mirror_seg_core.models.checkpoints import load_checkpoint


class _MetricNetwork(FrameNetwork):
    """Takes depth in metres, so that its user need not know the checkpoint's scaling."""

    def __init__(self, model: nn.Module, scaling: DepthScaling) -> None:
        super().__init__(model)
        self.scaling = scaling

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        measured = torch.where((depth > 0) & (depth < torch.inf), depth, 0)
        return super().forward(rgb, self.scaling(measured))


def write_onnx(
    model: str, backbone: str | None, frame_size: tuple[int, int], path: Path
) -> tuple[int, int]:
    """Returns the input's width and height, which are the network's for frames of this shape."""
    checkpoint = find_checkpoint(model)
    card = read_card(checkpoint)
    card.require_camera_depth()
    if path.exists():
        raise MirrorSegError(f"{path} exists; choose a new --out.")
    size = card.size_for(*frame_size)
    loaded = load_checkpoint(checkpoint, backbone or bundled_backbone(checkpoint))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), atomic(path) as scratch:
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            _MetricNetwork(loaded, card.depth_scaling).eval(),
            blank_frame(*size),
            input_names=["rgb", "depth"],
            output_names=["probabilities"],
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        # The exporter's notes on each node hold the paths of the machine that ran it.
        for node in program.model.graph:
            node.metadata_props.clear()
        program.model.metadata_props[METADATA_KEY] = card.model_dump_json()
        program.save(scratch, external_data=False)
    return size
