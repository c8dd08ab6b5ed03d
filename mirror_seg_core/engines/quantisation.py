"""Make a transformer's linear layers 8-bit, calibrated on a bundled picture of rendered rooms."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_seg_core.card import resize_colour
from mirror_seg_core.files import read_rgb

_CALIBRATION = Path(__file__).parent / "calibration.jpg"
_CALIBRATION_FRAMES = 8
_WEIGHT_LIMIT = 63
"""Seven bits: processors without VNNI add two 8-bit products in 16 bits, which would overflow."""
_HEADROOM = 1.4


class Int8Linear(nn.Module):
    """A linear layer as a quantised 1x1 convolution, whose AVX2 kernel is twice as fast.

    A few input channels are far wider than the rest. Each gets a step of its own, somewhere
    between its own range and the widest, which shares the rounding error with the weights.
    """

    def __init__(self, layer: nn.Linear, seen: Tensor) -> None:
        """`seen` holds the lowest, the mean and the highest input (3, channels) of each picture."""
        super().__init__()
        low, mean, high = seen[:, 0].amin(0), seen[:, 1].mean(0), seen[:, 2].amax(0)
        span = (high - low).clamp(min=1e-3) * _HEADROOM
        step = span**0.4 * span.max() ** 0.6 / 255
        origin = (low + high) / 2 - 128 * step
        weight = layer.weight * step
        self.scale = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_LIMIT
        rounded = (weight / self.scale[:, None]).round() * self.scale[:, None]
        self.weight = rounded[..., None, None]
        self.zero = torch.zeros(layer.out_features, dtype=torch.int32)
        self.gain, self.shift = 1 / step, -origin / step
        # The last term cancels what rounding the weights does to an average input.
        self.bias = (
            layer.bias + layer.weight @ origin + (weight - rounded) @ ((mean - origin) / step)
        )

    def forward(self, x: Tensor) -> Tensor:
        _, tokens, width = map(int, x.shape)
        x = torch.fake_quantize_per_tensor_affine(x * self.gain + self.shift, 1.0, 0, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.scale, self.zero, 0, -128, 127
        )
        y = F.conv2d(x.reshape(1, 1, tokens, width).permute(0, 3, 1, 2), weight, self.bias)
        return y.permute(0, 2, 3, 1).reshape(1, tokens, -1)


class PolynomialGelu(nn.Module):
    """Within 0.004 of GELU, which is far less than an 8-bit step, in a quarter of its time."""

    def forward(self, x: Tensor) -> Tensor:
        t = x.clamp(-3.2, 3.2)
        square = t * t
        odd = 0.38504804 + square * (-0.05117853 + square * (0.00424373 - square * 0.000139435))
        return x * (0.5 + t * odd)


def quantise(backbone: nn.Module, size: tuple[int, int]) -> None:
    """Replace linear layers and activations, in place. The backbone then takes single images."""
    layers = {name: m for name, m in backbone.named_modules() if isinstance(m, nn.Linear)}
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        tokens = inputs[0].flatten(0, 1)
        seen[layer].append(torch.stack([tokens.amin(0), tokens.mean(0), tokens.amax(0)]))

    for layer in layers.values():
        layer.register_forward_pre_hook(watch)
    for frame in np.hsplit(read_rgb(_CALIBRATION), _CALIBRATION_FRAMES):
        backbone(torch.from_numpy(resize_colour(frame, size)).permute(2, 0, 1)[None] / 255)
    for name, layer in layers.items():
        parent, _, attribute = name.rpartition(".")
        setattr(
            backbone.get_submodule(parent), attribute, Int8Linear(layer, torch.stack(seen[layer]))
        )
    for module in backbone.modules():
        for name, child in module.named_children():
            if type(child).__name__ == "GELUActivation":
                setattr(module, name, PolynomialGelu())
