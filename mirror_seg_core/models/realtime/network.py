"""The mirror paper's method on one DINOv2 pass."""

from __future__ import annotations

from itertools import pairwise
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from mirror_seg_core.models.base import Prediction, SegmentationModel
from mirror_seg_core.models.blocks.ddeb import DDEB, EPSILON
from mirror_seg_core.models.blocks.depth_branch import DepthBranch
from mirror_seg_core.models.blocks.frozen import DINOV2_SMALL, DinoSize, DinoTokens
from mirror_seg_core.models.blocks.layers import cbr, resize, resize_nearest
from mirror_seg_core.models.blocks.rgrcm import RGRCM
from mirror_seg_core.models.card import Fraction, Strict
from mirror_seg_core.models.realtime import depth_features
from mirror_seg_core.models.realtime.adapters import Adapters

DETAIL = 8
"""Depth is read, and logits are given, at this many pixels for each side of a token."""


class RealtimeOptions(Strict):
    classes: int = 2
    backbone: str = DINOV2_SMALL
    backbone_size: DinoSize = "small"
    layers: tuple[Annotated[int, Field(ge=1, le=12)], ...] = Field((7, 12), min_length=1)
    """The backbone's blocks whose tokens the decoder reads."""
    class_token: bool = True
    adapted_blocks: int = Field(0, ge=0, le=12)
    """This many of the backbone's last blocks are trained through low-rank adapters."""
    adapter_rank: int = Field(16, ge=1)
    width: int = 128
    blocks: int = 2
    dropout: Fraction = 0.15
    """Of whole channels of the tokens."""
    value_dropout: Fraction = 0
    """Of single values of the tokens."""
    depth_branch: bool = True
    correction: bool = True


class MonocularHead(nn.Sequential):
    """Tokens to the log depth of the true surface, up to scale, at twice their resolution."""

    def __init__(self, channels: int) -> None:
        super().__init__(cbr(channels, 48, 1), cbr(48, 48), nn.Conv2d(48, 4, 1), nn.PixelShuffle(2))


class ContextBlock(nn.Module):
    """Mixes each token with its neighbours, then with the whole picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        _, width, rows, columns = x.shape
        tokens = (x + self.local(x)).flatten(2).transpose(1, 2)
        heads = self.attend(tokens).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = heads.unbind(0)
        if self.training:  # On a CPU, the fused kernel's backward pass takes several times as long.
            attended = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        else:
            attended = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        tokens = tokens + self.mlp(tokens)
        return tokens.reshape(-1, rows, columns, width).permute(0, 3, 1, 2)


class Realtime(SegmentationModel):
    def __init__(self, options: RealtimeOptions, pretrained: bool) -> None:
        super().__init__()
        self.backbone = DinoTokens(options.backbone_size, options.layers, options.class_token)
        if pretrained:
            self.backbone.load(options.backbone)
        widths = (16, 32, options.width)
        self.value_dropout = options.value_dropout
        self.embed = nn.Sequential(
            nn.Dropout2d(options.dropout), cbr(self.backbone.channels, options.width, 1)
        )
        self.context = nn.Sequential(*(ContextBlock(options.width) for _ in range(options.blocks)))
        self.colour = cbr(3, widths[0])
        self.reduce = nn.ModuleList(cbr(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.refine = nn.ModuleList(cbr(width, width) for width in widths[:2])
        self.heads = nn.ModuleList(nn.Conv2d(width, options.classes, 1) for width in widths)
        self.depth_branch = None
        if options.depth_branch:
            self.depth_branch = DepthBranch((depth_features.CHANNELS, 16, 32, 64), widths)
        self.rgrcm = None
        if options.correction:
            self.monocular = MonocularHead(self.backbone.channels)
            self.ddeb = DDEB((16,))
            self.rgrcm = RGRCM(widths[0], 16, options.classes, (16, 16), (16, 16))
        self.adapters = Adapters(self.backbone, options.adapted_blocks, options.adapter_rank)

    def fix_backbone(self) -> None:
        self.adapters.merge_into(self.backbone)

    def forward(
        self, image: Tensor, depth: Tensor | None = None, frozen: Tensor | None = None
    ) -> Prediction:
        with self.adapters.applied_to(self.backbone):
            tokens = self.backbone(image) if frozen is None else frozen
        size = [DETAIL * int(side) for side in tokens.shape[-2:]]
        depth = torch.zeros_like(image[:, :1]) if depth is None else depth
        depth = resize_nearest(depth.float(), size)
        valid = (depth > 0).float()
        log_depth = depth_features.centred((depth + EPSILON).log(), valid)

        levels = self._decode(tokens, F.interpolate(image, size, mode="bilinear"), log_depth, valid)
        stages = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        main = resize(stages[0], depth)
        if self.rgrcm is None:
            return Prediction(main, (main, *stages[1:]))

        # Detached, or the monocular head would learn whatever helps segmentation, not surfaces.
        estimate = self.monocular(tokens)
        aligned = depth_features.centred(resize(estimate.detach().float(), depth), valid)
        evidence = self.ddeb(log_depth.sigmoid() * valid, aligned.sigmoid())
        logits, correction = self.rgrcm(main, levels[0], evidence)
        return Prediction(logits, (main, *stages[1:]), correction=correction, log_depth=estimate)

    def _decode(
        self, tokens: Tensor, image: Tensor, log_depth: Tensor, valid: Tensor
    ) -> list[Tensor]:
        """Decoder features at 4, 2 and 1 times the tokens' resolution."""
        if self.training and self.value_dropout:
            # One pattern for the whole batch, since drawing it is slow.
            tokens = tokens * F.dropout(torch.ones_like(tokens[:1]), self.value_dropout)
        sides = [self.colour(F.avg_pool2d(image - 0.5, 2)), 0, self.embed(tokens)]
        if self.depth_branch is not None:
            geometry = self.depth_branch(depth_features.scale_free_features(log_depth, valid))
            sides = [side + extra for side, extra in zip(sides, geometry, strict=True)]
        levels = [self.context(sides[2])]
        for k in (1, 0):
            coarse = F.interpolate(self.reduce[k](levels[0]), scale_factor=2.0, mode="bilinear")
            levels.insert(0, self.refine[k](coarse + sides[k]))
        return levels
