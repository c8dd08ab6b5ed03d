"""The frozen monocular depth map that the mirror paper compares the sensor with."""

from __future__ import annotations

from safetensors.torch import load_file
from torch import Tensor, nn

from mirror_seg_core.models.blocks.frozen import DINOV2_SMALL, DepthAnything, DinoTokens
from mirror_seg_core.models.blocks.layers import resize
from mirror_seg_core.models.catalogue import MONOCULAR_HEAD
from mirror_seg_core.models.realtime.network import MonocularHead

STAND_IN = "realtime"


class RealtimeDepth(nn.Module):
    """The shipped monocular head, giving inverse depth as Depth Anything does.

    The head is stored in each checkpoint that uses it, so new shipped weights change no old model.
    """

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        self.backbone = DinoTokens()
        self.head = MonocularHead(self.backbone.channels)
        if pretrained:
            self.backbone.load(DINOV2_SMALL)
            self.head.load_state_dict(load_file(MONOCULAR_HEAD))

    def forward(self, image: Tensor) -> Tensor:
        return (-self.head(self.backbone(image))).exp()


class MonocularDepth(nn.Module):
    """`source` is a Depth Anything V2 model, by name or folder, or "realtime"."""

    def __init__(self, source: str, side: int, pretrained: bool) -> None:
        super().__init__()
        self.estimator = RealtimeDepth(pretrained) if source == STAND_IN else DepthAnything(side)
        if pretrained and isinstance(self.estimator, DepthAnything):
            self.estimator.load(source)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> MonocularDepth:
        return super().train(False)

    def forward(self, image: Tensor) -> Tensor:
        """(N, 3, H, W) to inverse depth (N, 1, H, W), stretched to [0, 1] in each image."""
        inverse = resize(self.estimator(image).float(), image, align_corners=True)
        inverse = inverse - inverse.amin((2, 3), keepdim=True)
        return inverse / inverse.amax((2, 3), keepdim=True).clamp(min=1e-6)
