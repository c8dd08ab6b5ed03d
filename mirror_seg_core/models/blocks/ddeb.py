"""The Dual-Depth Evidence Block: where do the sensor and a monocular estimate disagree?"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_seg_core.models.blocks.layers import gradients, pooling_blocks

EPSILON = 1e-6


def evidence(sensor: Tensor, monocular: Tensor) -> Tensor:
    """The paper's eight channels (N, 8, H, W) from two depths (N, 1, H, W) in [0, 1]."""
    sensor, monocular = sensor.float(), monocular.float()
    difference = sensor - monocular
    along_x, along_y = gradients(difference)
    moments = F.pad(torch.cat([sensor, sensor * sensor], 1), (2, 2, 2, 2), mode="replicate")
    mean, mean_square = F.avg_pool2d(F.avg_pool2d(moments, (1, 5), 1), (5, 1), 1).chunk(2, 1)
    channels = [
        sensor,
        monocular,
        difference.abs(),
        ((sensor + EPSILON).log() - (monocular + EPSILON).log()).abs(),
        along_x.abs(),
        along_y.abs(),
        ((sensor > 0) & (monocular > 0)).float(),
        (mean_square - mean * mean).clamp(min=0),
    ]
    return torch.cat(channels, 1)


class DDEB(nn.Module):
    """Encodes the evidence; each of `widths` halves its resolution."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder = pooling_blocks([8, *widths])

    def forward(self, sensor: Tensor, monocular: Tensor) -> Tensor:
        channels = evidence(sensor, monocular)
        return self.encoder(channels.contiguous(memory_format=torch.channels_last))
