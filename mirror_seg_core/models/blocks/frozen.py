"""Pretrained networks that are never trained, and so are not stored in checkpoints."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from mirror_seg_core.models import hub
from mirror_seg_core.models.blocks.layers import Standardise
from mirror_seg_core.models.card import PATCH, Backbone

DINOV2_SMALL = "facebook/dinov2-small"
DEPTH_ANYTHING_SMALL = "depth-anything/Depth-Anything-V2-Small-hf"
_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": PATCH}


class FrozenNetwork(nn.Module):
    """A transformers model, random until `load` has been called."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.standardise = Standardise()
        self.network = network.eval().requires_grad_(False)
        self.identity: Backbone | None = None

    def load(self, name: str, expected: Backbone | None = None) -> None:
        """Load by hub name or from a folder, and refuse weights other than the `expected` ones."""
        self.identity = hub.verify(name, expected)
        transformers.utils.logging.disable_progress_bar()
        self.network = type(self.network).from_pretrained(hub.locate(name), use_safetensors=True)
        self.network.eval().requires_grad_(False)

    def train(self, mode: bool = True) -> FrozenNetwork:
        return super().train(False)


def frozen_part(model: nn.Module) -> tuple[str, FrozenNetwork] | None:
    """The model's frozen network, with its name among the modules."""
    parts = ((n, m) for n, m in model.named_modules() if isinstance(m, FrozenNetwork))
    return next(parts, None)


def _on_patch_grid(image: Tensor, scale: float, mode: str) -> Tensor:
    size = [PATCH * max(1, round(int(side) * scale / PATCH)) for side in image.shape[-2:]]
    return image if size == list(image.shape[-2:]) else F.interpolate(image, size, mode=mode)


class DinoTokens(FrozenNetwork):
    """DINOv2-small's patch tokens from its middle and its end, and its class token."""

    width = 384

    def __init__(self) -> None:
        super().__init__(transformers.Dinov2Model(transformers.Dinov2Config(**_SMALL)))

    def forward(self, image: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, 3 * width, H / 14, W / 14); the class token is repeated."""
        image = _on_patch_grid(image, 1, "bilinear")
        output = self.network(self.standardise(image), output_hidden_states=True)
        middle = F.layer_norm(output.hidden_states[7][:, 1:], (self.width,))
        last = output.last_hidden_state
        tokens = torch.cat([middle, last[:, 1:], last[:, :1].expand_as(middle)], 2)
        rows, columns = (side // PATCH for side in image.shape[-2:])
        return tokens.reshape(-1, rows, columns, 3 * self.width).permute(0, 3, 1, 2)


class DepthAnything(FrozenNetwork):
    """Depth Anything V2: relative inverse depth, larger for nearer."""

    def __init__(self, side: int) -> None:
        encoder = transformers.Dinov2Config(
            **_SMALL, out_indices=[3, 6, 9, 12], reshape_hidden_states=False
        )
        config = transformers.DepthAnythingConfig(backbone_config=encoder)
        super().__init__(transformers.DepthAnythingForDepthEstimation(config))
        self.side = side

    def forward(self, image: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, 1, h, w), with the shorter side at `side`."""
        image = _on_patch_grid(image, self.side / int(min(image.shape[-2:])), "bicubic")
        return self.network(self.standardise(image)).predicted_depth[:, None]
