"""Small blocks that several networks share."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Standardise(nn.Module):
    """RGB in [0, 1] to ImageNet's zero mean and unit deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", Tensor(_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", Tensor(_DEVIATION).view(1, 3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.deviation


def resize(x: Tensor, like: Tensor, align_corners: bool = False) -> Tensor:
    """Bilinear, to the height and width of `like`."""
    if x.shape[-2:] == like.shape[-2:]:
        return x
    return F.interpolate(x, like.shape[-2:], mode="bilinear", align_corners=align_corners)


def resize_nearest(x: Tensor, size: Sequence[int]) -> Tensor:
    """torch's "nearest-exact" on the last two axes, which OpenVINO cannot convert."""
    for axis, wanted in zip((-2, -1), size, strict=True):
        if (given := int(x.shape[axis])) != wanted:
            centres = 2 * torch.arange(wanted, device=x.device) + 1
            x = x.index_select(x.ndim + axis, centres * given // (2 * wanted))
    return x


def cbr(
    inputs: int, outputs: int, kernel: int = 3, dilation: int = 1, bias: bool = False
) -> nn.Sequential:
    """Size-preserving convolution, BatchNorm, ReLU."""
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=bias),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def head(widths: Sequence[int], outputs: int) -> nn.Sequential:
    """3x3 blocks through `widths`, then a 1x1 convolution."""
    return nn.Sequential(
        *(cbr(*pair) for pair in pairwise(widths)), nn.Conv2d(widths[-1], outputs, 1)
    )


def pooling_blocks(widths: Sequence[int]) -> nn.Sequential:
    """3x3 blocks through `widths`, each followed by 2x2 max-pooling."""
    return nn.Sequential(
        *(nn.Sequential(cbr(*pair), nn.MaxPool2d(2, ceil_mode=True)) for pair in pairwise(widths))
    )


def gradients(x: Tensor) -> tuple[Tensor, Tensor]:
    """Forward differences along x and y, zero in the last column and row."""
    return (
        F.pad(x[..., 1:] - x[..., :-1], (0, 1)),
        F.pad(x[..., 1:, :] - x[..., :-1, :], (0, 0, 0, 1)),
    )
