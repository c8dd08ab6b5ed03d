"""SATNet, and the mirror paper's network, which adds a depth branch and RGRCM to it."""

from __future__ import annotations

from typing import Literal

import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor, nn

from mirror_seg_core.models.base import Prediction, SegmentationModel
from mirror_seg_core.models.blocks.ddeb import DDEB
from mirror_seg_core.models.blocks.depth_branch import DepthBranch
from mirror_seg_core.models.blocks.frozen import DEPTH_ANYTHING_SMALL
from mirror_seg_core.models.blocks.layers import cbr, resize
from mirror_seg_core.models.blocks.pyramid import Pyramid
from mirror_seg_core.models.blocks.rgrcm import RGRCM
from mirror_seg_core.models.card import Strict
from mirror_seg_core.models.satnet.monocular import MonocularDepth

_DILATIONS = (4, 6, 8, 2)


class SATNetOptions(Strict):
    classes: int = 2
    backbone: str = "swin_small_patch4_window7_224.ms_in1k"
    backbone_weights: str | None = None
    widths: tuple[int, int, int, int] | None = None
    """Narrows the decoder; by default it is as wide as the backbone."""
    depth_branch: Literal["none", "sensor", "monocular"] = "none"
    evidence: Literal["none", "simple", "dual"] = "none"
    monocular: str = DEPTH_ANYTHING_SMALL
    monocular_side: int = 518

    @model_validator(mode="after")
    def _simple_evidence_has_a_source(self) -> SATNetOptions:
        if self.evidence == "simple" and self.depth_branch == "none":
            raise ValueError("simple evidence comes from the depth branch, so set depth_branch")
        return self


class RGRCMOptions(SATNetOptions):
    depth_branch: Literal["none", "sensor", "monocular"] = "sensor"
    evidence: Literal["none", "simple", "dual"] = "dual"


class ECA(nn.Module):
    """Efficient channel attention."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(x.mean((2, 3))[:, None]).sigmoid().transpose(1, 2)[..., None]


def _norm_relu(width: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]


class SAAM(nn.Module):
    """Symmetry-aware attention: each stream attends to what the two have in common."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fuse = nn.Sequential(
            nn.Conv2d(2 * width, width, 3, padding=1),
            nn.Conv2d(width, width, 1),
            *_norm_relu(width),
        )
        self.eca = nn.ModuleList([ECA(), ECA()])

    def forward(self, x: Tensor, y: Tensor) -> list[Tensor]:
        common = self.fuse(torch.cat([x, y], 1)).flatten(2).transpose(1, 2)[:, None]
        outputs = []
        for eca, stream in zip(self.eca, (x, y), strict=True):
            query = stream.flatten(2).transpose(1, 2)[:, None]
            attended = F.scaled_dot_product_attention(query, common, common)
            outputs.append(eca(attended[:, 0].transpose(1, 2).reshape(stream.shape)))
        return outputs


def _fuse(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, width, 1), cbr(width, width, bias=True))


class Contrast(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.local = cbr(width, width, bias=True)
        self.context = cbr(width, width, dilation=dilation, bias=True)
        self.finish = nn.Sequential(*_norm_relu(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(self.local(x) - self.context(x))


class CFDM(nn.Module):
    """One level of the contrast and fusion decoder."""

    def __init__(self, width: int, coarser: int | None, dilation: int) -> None:
        super().__init__()
        self.lift = _fuse(coarser, width) if coarser else None
        self.join = _fuse(2 * width, width)
        self.contrasts = nn.ModuleList(Contrast(width, dilation) for _ in range(3))
        self.merge = _fuse(3 * width, width)

    def forward(self, x: Tensor, y: Tensor, coarser: Tensor | None) -> Tensor:
        streams = [x, y, self.join(torch.cat([x, y], 1))]
        if self.lift is not None and coarser is not None:
            lifted = self.lift(resize(coarser, x))
            streams = [stream + lifted for stream in streams]
        contrasts = [block(stream) for block, stream in zip(self.contrasts, streams, strict=True)]
        return self.merge(torch.cat(contrasts, 1))


class SATNet(SegmentationModel):
    def __init__(self, options: SATNetOptions, pretrained: bool) -> None:
        super().__init__()
        self.options = options
        self.backbone = Pyramid(options.backbone, pretrained, options.backbone_weights)
        widths = options.widths or self.backbone.channels
        self.narrow = nn.ModuleList(
            cbr(*pair, kernel=1) if options.widths else nn.Identity()
            for pair in zip(self.backbone.channels, widths, strict=True)
        )
        self.saam = nn.ModuleList(SAAM(width) for width in widths[2:])
        levels = zip(widths, [*widths[1:], None], _DILATIONS, strict=True)
        self.cfdm = nn.ModuleList(CFDM(*level) for level in levels)
        self.heads = nn.ModuleList(nn.Conv2d(width, options.classes, 1) for width in widths)

        self.monocular = None
        if options.evidence == "dual" or options.depth_branch == "monocular":
            self.monocular = MonocularDepth(options.monocular, options.monocular_side, pretrained)
        if options.depth_branch != "none":
            self.depth_branch = DepthBranch((1, 16, 32, 64, 128, 256), widths)
        if options.evidence == "dual":
            self.ddeb = DDEB((32, 32))
        if options.evidence != "none":
            evidence_width = 32 if options.evidence == "dual" else widths[0]
            self.rgrcm = RGRCM(widths[0], evidence_width, options.classes)

    def forward(
        self, image: Tensor, depth: Tensor | None = None, frozen: Tensor | None = None
    ) -> Prediction:
        depth = torch.zeros_like(image[:, :1]) if depth is None else depth
        if frozen is None and self.monocular is not None:
            frozen = self.monocular(image)

        streams = self._encode(image)
        if self.options.depth_branch != "none":
            geometry = self.depth_branch(depth if self.options.depth_branch == "sensor" else frozen)
            for pair, level in zip(streams, geometry, strict=True):
                pair[:] = [stream + resize(level, stream) for stream in pair]

        features, stages = None, []
        for k in (3, 2, 1, 0):
            features = self.cfdm[k](*streams[k], features)
            stages.append(resize(self.heads[k](features), image))
        stages.reverse()
        if self.options.evidence == "none":
            return Prediction(stages[0], tuple(stages))
        evidence = self.ddeb(depth, frozen) if self.options.evidence == "dual" else geometry[0]
        logits, correction = self.rgrcm(stages[0], features, evidence)
        return Prediction(logits, tuple(stages), correction=correction)

    def _encode(self, image: Tensor) -> list[list[Tensor]]:
        """For each level, the features of the image and those of its flip, flipped back."""
        streams = []
        levels = self.backbone(torch.cat([image, image.flip(3)]))
        for k, level in enumerate(levels):
            x, flipped = self.narrow[k](level).chunk(2)
            streams.append([x, flipped.flip(3)] if k < 2 else self.saam[k - 2](x, flipped.flip(3)))
        return streams
