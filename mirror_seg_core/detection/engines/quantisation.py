"""Make a transformer's linear layers 8-bit, calibrated on a bundled picture of rendered rooms."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_seg_core.detection.preprocessing import resize_colour
from mirror_seg_core.files import read_rgb

_CALIBRATION = Path(__file__).parent / "calibration.jpg"
_CALIBRATION_FRAMES = 8
_WEIGHT_LIMIT = 63
"""Seven bits: processors without VNNI add two 8-bit products in 16 bits, which would overflow."""
_HEADROOM = 1.1
_DAMPING = 0.1
_BLOCK = 64


def _round_columns(weight: Tensor, covariance: Tensor) -> Tensor:
    """Round one column at a time, and let later ones make up for it where inputs are correlated.

    This is the method of GPTQ (Frantar et al., 2023).
    """
    variance = covariance.diagonal()
    order = variance.argsort(descending=True)
    damped = (covariance + torch.diag(_DAMPING * (variance + variance.median())))[order][:, order]
    factor = torch.linalg.cholesky(damped.flip(0, 1)).flip(0, 1)
    carry = (factor / factor.diagonal()).T.contiguous()
    exact = weight.T[order]
    rounded, error = torch.empty_like(exact), torch.empty_like(exact)
    for start in range(0, len(exact), _BLOCK):
        block = slice(start, start + _BLOCK)
        wanted = exact[block] + carry[block, :start] @ error[:start]
        for k, column in enumerate(wanted, start):
            column = column + carry[k, start:k] @ error[start:k]
            rounded[k] = column.round().clamp(-_WEIGHT_LIMIT, _WEIGHT_LIMIT)
            error[k] = exact[k] - rounded[k]
    return rounded[order.argsort()].T.contiguous()


def calibrate_layer(layer: nn.Linear, seen: Tensor) -> dict[str, Tensor]:
    """The arguments of an `Int8Linear`, from typical inputs (n, channels).

    A few input channels are far wider than the rest, and get steps of their own. The others share
    one, which leaves room for what the calibration did not show.
    """
    low, mean, high = seen.amin(0), seen.mean(0), seen.amax(0)
    span = (high - low).clamp(min=1e-3)
    step = _HEADROOM * span.maximum(1.5 * span.quantile(0.9)) / 255
    # What follows GELU has one long tail, which gets most of the spare range.
    origin = low - (255 * step - span) * (mean - low) / span
    weight = layer.weight * step
    scale = weight.abs().amax(1).clamp(min=1e-12) / _WEIGHT_LIMIT
    levels = _round_columns(weight / scale[:, None], (seen / step).T.cov())
    # Cancels what rounding the weights does to an average input.
    drift = (weight - levels * scale[:, None]) @ ((mean - origin) / step)
    return {
        "levels": levels.to(torch.int8),
        "scale": scale,
        "gain": 1 / step,
        "shift": -origin / step,
        "bias": layer.bias + layer.weight @ origin + drift,
    }


class Int8Linear(nn.Module):
    """A linear layer as a quantised 1x1 convolution, whose AVX2 kernel is twice as fast."""

    def __init__(
        self, levels: Tensor, scale: Tensor, gain: Tensor, shift: Tensor, bias: Tensor
    ) -> None:
        super().__init__()
        self.weight = (levels * scale[:, None])[..., None, None]
        self.zero = torch.zeros(len(levels), dtype=torch.int32)
        self.scale, self.gain, self.shift, self.bias = scale, gain, shift, bias

    def forward(self, x: Tensor) -> Tensor:
        _, tokens, width = map(int, x.shape)
        x = torch.fake_quantize_per_tensor_affine(x * self.gain + self.shift, 1.0, 0, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            self.weight, self.scale, self.zero, 0, -128, 127
        )
        y = F.conv2d(x.reshape(1, 1, tokens, width).permute(0, 3, 1, 2), weight, self.bias)
        return y.permute(0, 2, 3, 1).reshape(1, tokens, -1)


class PolynomialGelu(nn.Module):
    """Within 0.002 of GELU, and cheaper."""

    def forward(self, x: Tensor) -> Tensor:
        t = x.clamp(-3.4, 3.4)
        square = t * t
        tail = 0.00706568517 + square * (-0.000452299964 + square * 1.18909371e-05)
        return x * (0.5 + t * (0.395764236 + square * (-0.0611203292 + square * tail)))


def _calibration_pictures(size: tuple[int, int]) -> Iterator[np.ndarray]:
    for frame in np.hsplit(read_rgb(_CALIBRATION), _CALIBRATION_FRAMES):
        height, width = (2 * side // 3 for side in frame.shape[:2])
        for view in (frame, frame[-height:, ::-1][:, :width, ::-1], frame[:height, :width] // 2):
            yield resize_colour(np.ascontiguousarray(view), size)


def calibrate(backbone: nn.Module, size: tuple[int, int]) -> dict[str, Tensor]:
    """What `quantise` needs. This is the slow part, and it holds for other input sizes too."""
    names = {module: name for name, module in backbone.named_modules()}
    calibration: dict[str, Tensor] = {}

    def record(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        for key, value in calibrate_layer(layer, inputs[0].flatten(0, 1)).items():
            calibration[f"{names[layer]}/{key}"] = value

    pictures = np.stack(list(_calibration_pictures(size)))
    with ExitStack() as hooks:
        for module in names:
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_pre_hook(record))
        backbone(torch.from_numpy(pictures).permute(0, 3, 1, 2) / 255)
    return calibration


def quantise(backbone: nn.Module, calibration: dict[str, Tensor]) -> None:
    """Replace linear layers and activations, in place. The backbone then takes single images."""
    for name, module in list(backbone.named_modules()):
        parent, _, child = name.rpartition(".")
        if isinstance(module, nn.Linear):
            own = {k.split("/")[1]: v for k, v in calibration.items() if k.startswith(f"{name}/")}
            setattr(backbone.get_submodule(parent), child, Int8Linear(**own))
        elif type(module).__name__ == "GELUActivation":
            setattr(backbone.get_submodule(parent), child, PolynomialGelu())
