"""Run a network in plain PyTorch: eagerly, in float32."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mirror_seg_core.models.base import Prediction
from mirror_seg_core.models.checkpoints import load_checkpoint


def blank_frame(width: int, height: int) -> tuple[Tensor, Tensor]:
    """Inputs for a `FrameNetwork`."""
    return torch.zeros(height, width, 3, dtype=torch.uint8), torch.zeros(height, width)


class FrameNetwork(nn.Module):
    """A network with an engine's inputs and outputs: one frame in, probabilities out."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def predict(self, rgb: Tensor, depth: Tensor) -> Prediction:
        return self.model(rgb.float()[None].permute(0, 3, 1, 2) / 255, depth[None, None])

    def forward(self, rgb: Tensor, depth: Tensor) -> Tensor:
        return self.predict(rgb, depth).logits[0].float().softmax(0)


class TorchEngine:
    lanes = 1

    def __init__(self, checkpoint: Path, device: str, backbone: str | None, threads: int) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.device = torch.device(device)
        self.network = FrameNetwork(load_checkpoint(checkpoint, backbone)).to(self.device).eval()
        where = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "the CPU"
        self.description = f"PyTorch float32 on {where}"

    def __call__(self, rgb: np.ndarray, depth: np.ndarray) -> np.ndarray:
        inputs = [torch.from_numpy(array).to(self.device) for array in (rgb, depth)]
        with torch.inference_mode():
            return self.network(*inputs).cpu().numpy()
