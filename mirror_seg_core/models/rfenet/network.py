"""RFENet, the glass paper's network."""

from __future__ import annotations

from functools import partial
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from mirror_seg_core.models.base import Prediction, SegmentationModel
from mirror_seg_core.models.blocks.layers import cbr, head, resize
from mirror_seg_core.models.blocks.pyramid import Pyramid
from mirror_seg_core.models.card import Strict
from mirror_seg_core.models.rfenet.sar import SAR
from mirror_seg_core.models.rfenet.sme import SME, Direction

_resize = partial(resize, align_corners=True)


class RFENetOptions(Strict):
    classes: int = 3
    backbone: str = "resnet50s.gluon_in1k"
    backbone_weights: str | None = None
    output_stride: Literal[8, 16] = 8
    width: int = Field(256, gt=0, multiple_of=4)
    sme: Direction = "mutual"
    sar: bool = True
    cascade: bool = True


class ASPP(nn.Module):
    def __init__(self, inputs: int, width: int, output_stride: int) -> None:
        super().__init__()
        rates = [rate * 16 // output_stride for rate in (6, 12, 18)]
        self.pooled = cbr(inputs, width, 1)
        self.branches = nn.ModuleList(
            [cbr(inputs, width, 1), *(cbr(inputs, width, dilation=rate) for rate in rates)]
        )
        self.project = nn.Conv2d(5 * width, width, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        local = [branch(x) for branch in self.branches]
        pooled = self.pooled(x.mean((2, 3), keepdim=True)).expand_as(local[0])
        return self.project(torch.cat([pooled, *local], 1))


class Join(nn.Module):
    """B([B(fine); up(B(coarse))]), from which every input of the cascade is made."""

    def __init__(self, fine: int, coarse: int, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = cbr(fine, width), cbr(coarse, width)
        self.merge = cbr(2 * width, width)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.merge(torch.cat([self.fine(fine), _resize(self.coarse(coarse), fine)], 1))


class Stage(nn.Module):
    """SME, the two heads and SAR. The paper's baseline puts the heads right on the inputs."""

    def __init__(self, options: RFENetOptions) -> None:
        super().__init__()
        width = options.width
        self.sme = None if options.sme == "none" else SME(width, options.sme)
        self.sar = SAR(width) if options.sar else None
        self.semantic, self.boundary = (
            cbr(width, width) if self.sme or self.sar else nn.Identity() for _ in range(2)
        )
        self.class_head = head([width, width], options.classes)
        self.edge_head = head([width, width], 1)

    def forward(self, semantic: Tensor, boundary: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The two evolved streams, the refined features and the edge logit."""
        if self.sme is not None:
            semantic, boundary = self.sme(semantic, boundary)
        refined, edge = self.semantic(semantic), self.edge_head(self.boundary(boundary))
        if self.sar is not None:
            refined = self.sar(refined, self.class_head(refined).detach(), edge.detach())
        return semantic, boundary, refined, edge


class RFENet(SegmentationModel):
    def __init__(self, options: RFENetOptions, pretrained: bool) -> None:
        super().__init__()
        width, count = options.width, 4 if options.cascade else 1
        self.backbone = Pyramid(
            options.backbone, pretrained, options.backbone_weights, options.output_stride
        )
        channels = self.backbone.channels
        self.aspp = ASPP(channels[3], width, options.output_stride)
        self.semantic_inputs = nn.ModuleList(
            Join(width, channels[-t], width) for t in range(1, count)
        )
        self.boundary_inputs = nn.ModuleList(Join(channels[0], width, width) for _ in range(count))
        self.stages = nn.ModuleList(Stage(options) for _ in range(count))
        self.output = head([count * width, width, width], options.classes)

    def forward(
        self, image: Tensor, depth: Tensor | None = None, frozen: Tensor | None = None
    ) -> Prediction:
        levels = self.backbone(image)
        boundary = self.aspp(levels[3])
        semantic = _resize(boundary, levels[0])
        features, stages, edges = [], [], []
        for t, stage in enumerate(self.stages):
            if t:
                semantic = self.semantic_inputs[t - 1](semantic, levels[-t])
            boundary = self.boundary_inputs[t](levels[0], boundary)
            semantic, boundary, refined, edge = stage(semantic, boundary)
            features.append(refined)
            stages.append(_resize(stage.get_submodule("class_head")(refined), image))
            edges.append(_resize(edge, image))
        logits = _resize(self.output(torch.cat(features, 1)), image)
        return Prediction(logits, tuple(stages), tuple(edges))
