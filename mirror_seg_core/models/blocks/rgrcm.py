"""The Reliability-Guided Residual Correction Module."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mirror_seg_core.models.base import Correction
from mirror_seg_core.models.blocks.ddeb import EPSILON
from mirror_seg_core.models.blocks.layers import head, resize


def entropy(logits: Tensor) -> Tensor:
    """In bits, (N, 1, H, W): at most 1 for two classes."""
    probability = logits.float().softmax(1)
    return -(probability * (probability + EPSILON).log()).sum(1, keepdim=True) / math.log(2)


class RGRCM(nn.Module):
    """Corrects a prediction where it is unsure and the depth evidence looks reliable."""

    def __init__(
        self,
        features: int,
        evidence: int,
        classes: int,
        residual_widths: Sequence[int] = (64, 32),
        gate_widths: Sequence[int] = (32, 16),
    ) -> None:
        super().__init__()
        self.residual_head = head([features + evidence, *residual_widths], classes)
        self.gate_head = head([evidence + 1, *gate_widths], 1)

    def forward(
        self, main: Tensor, features: Tensor, evidence: Tensor
    ) -> tuple[Tensor, Correction]:
        """`main` logits at full size; decoder `features` and `evidence` at a smaller one."""
        evidence = resize(evidence, features)
        doubt = entropy(main)
        residual = resize(self.residual_head(torch.cat([features, evidence], 1)), main)
        trust = self.gate_head(torch.cat([evidence, resize(doubt, evidence)], 1)).sigmoid()
        gate = doubt * resize(trust, main)
        return main + gate * residual, Correction(main, doubt, gate, residual)
