"""The contract that every network keeps."""

from __future__ import annotations

from typing import Any, NamedTuple

from torch import Tensor, nn


class Correction(NamedTuple):
    """What RGRCM did: final = main + gate * residual."""

    main: Tensor
    entropy: Tensor
    gate: Tensor
    residual: Tensor


class Prediction(NamedTuple):
    """`logits` (N, classes, h, w) covers the whole image. The rest serves losses and reports."""

    logits: Tensor
    stages: tuple[Tensor, ...] = ()
    edges: tuple[Tensor, ...] = ()
    correction: Correction | None = None
    log_depth: Tensor | None = None


class SegmentationModel(nn.Module):
    settings: dict[str, Any]
    """Every option, defaults too, so that a checkpoint outlives a change of the defaults."""

    def fix_backbone(self) -> None:
        """Stop adapting a frozen backbone, and fold what was learned into its weights."""

    def forward(
        self, image: Tensor, depth: Tensor | None = None, frozen: Tensor | None = None
    ) -> Prediction:
        """Segment a batch.

        Args:
            image: (N, 3, H, W), RGB in [0, 1].
            depth: (N, 1, H, W) in [0, 1], 0 where missing; None if all of it is.
            frozen: the output of the network's frozen part, if training has cached it.
        """
        raise NotImplementedError
