"""RFENet's Selective Mutual Evolution: semantic and boundary features sharpen each other."""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor, nn

from mirror_seg_core.models.blocks.layers import cbr

Direction = Literal["mutual", "semantic", "boundary", "none"]


class SME(nn.Module):
    """With `direction` "semantic" or "boundary", only that stream is enhanced."""

    def __init__(self, width: int, direction: Direction = "mutual") -> None:
        super().__init__()
        self.direction = direction
        half = width // 2
        self.branches = nn.ModuleList(
            nn.Sequential(
                cbr(2 * width, half, bias=True),
                cbr(half, half, kernel, dilation, bias=True),
                cbr(half, half, bias=True),
            )
            for kernel, dilation in ((5, 2), (9, 4))
        )
        self.attention = nn.Conv2d(2 * half, 2, 1)

    def forward(self, semantic: Tensor, boundary: Tensor) -> tuple[Tensor, Tensor]:
        """Both (N, width, h, w). In one-way variants no gradient crosses to the other stream."""
        joint = torch.cat(
            [
                semantic.detach() if self.direction == "boundary" else semantic,
                boundary.detach() if self.direction == "semantic" else boundary,
            ],
            1,
        )
        weights = self.attention(
            torch.cat([branch(joint) for branch in self.branches], 1)
        ).sigmoid()
        if self.direction != "boundary":
            semantic = semantic * (1 + weights[:, :1])
        if self.direction != "semantic":
            boundary = boundary * (1 + weights[:, 1:])
        return semantic, boundary
