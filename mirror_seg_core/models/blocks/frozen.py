"""Pretrained networks that are never trained, and so are not stored in checkpoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

from mirror_seg_core.models import hub
from mirror_seg_core.models.blocks.layers import Standardise
from mirror_seg_core.models.card import PATCH, Backbone

DINOV2_SMALL = "facebook/dinov2-small"
DEPTH_ANYTHING_SMALL = "depth-anything/Depth-Anything-V2-Small-hf"
DinoSize = Literal["small", "base"]
_SMALL = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": PATCH}
_BASE = _SMALL | {"hidden_size": 768, "num_attention_heads": 12}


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
    """DINOv2's normalised patch tokens after these `layers`, and its class token at each patch."""

    def __init__(
        self, size: DinoSize = "small", layers: Sequence[int] = (7, 12), class_token: bool = True
    ) -> None:
        config = transformers.Dinov2Config(**{"small": _SMALL, "base": _BASE}[size])
        super().__init__(transformers.Dinov2Model(config))
        self.layers, self.class_token = layers, class_token
        self.channels: int = (len(layers) + class_token) * config.hidden_size

    def forward(self, image: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, channels, H / 14, W / 14)."""
        image = _on_patch_grid(image, 1, "bilinear")
        output = self.network(self.standardise(image), output_hidden_states=True)
        last, config = output.last_hidden_state, self.network.config
        parts = [
            last[:, 1:]
            if layer == config.num_hidden_layers
            else F.layer_norm(output.hidden_states[layer][:, 1:], (config.hidden_size,))
            for layer in self.layers
        ]
        if self.class_token:
            parts.append(last[:, :1].expand_as(parts[0]))
        rows, columns = (side // PATCH for side in image.shape[-2:])
        return torch.cat(parts, 2).reshape(-1, rows, columns, self.channels).permute(0, 3, 1, 2)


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
