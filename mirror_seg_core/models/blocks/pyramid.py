"""Any timm backbone as four feature maps, with the adjustments that the two papers need."""

from __future__ import annotations

from typing import Any

import timm
import torch.nn.functional as F
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.blocks.layers import Standardise


class _PadFirstBlock(SwinTransformerBlock):
    """Pads to whole windows before shifting them, as SATNet does; timm shifts first."""

    def _attn(self, x: Tensor) -> Tensor:
        _, height, width, _ = x.shape
        padding = (
            0,
            0,
            0,
            -int(width) % self.window_size[1],
            0,
            -int(height) % self.window_size[0],
        )
        return super()._attn(F.pad(x, padding))[:, :height, :width]


class Pyramid(nn.Module):
    """`weights` is a local file to take in place of the download; `stride` dilates a ResNet."""

    def __init__(
        self, name: str, pretrained: bool, weights: str | None = None, stride: int = 32
    ) -> None:
        super().__init__()
        self.is_swin = name.startswith("swin_")
        settings: dict[str, Any] = {} if stride == 32 else {"output_stride": stride}
        if self.is_swin:
            # Built for a small image, timm would never shift the last stage's windows.
            settings |= {"img_size": 512, "strict_img_size": False, "drop_path_rate": 0.3}
        if weights and pretrained:
            settings["pretrained_cfg_overlay"] = {"file": weights}
        try:
            self.network: Any = timm.create_model(
                name, pretrained, features_only=True, out_indices=(-4, -3, -2, -1), **settings
            )
        except (OSError, RuntimeError, TypeError, AssertionError, IndexError) as error:
            raise MirrorSegError(
                f"Could not load the backbone {name} ({type(error).__name__}); name a timm model "
                "with four scales and, if it cannot be downloaded, set backbone_weights to a file."
            ) from error
        self.channels: list[int] = self.network.feature_info.channels()
        self.standardise = Standardise()
        self.norms = nn.ModuleList(
            nn.LayerNorm(width) if self.is_swin else nn.Identity() for width in self.channels
        )
        for module in self.network.modules():
            if isinstance(module, SwinTransformerBlock):
                module.__class__ = _PadFirstBlock
        self._dilate_first_blocks()

    def _dilate_first_blocks(self) -> None:
        """timm gives a ResNet stage's first block the previous dilation; RFENet gives its own."""
        for name in ("layer3", "layer4"):
            stage = getattr(self.network, name, nn.Identity())
            convs = [m for m in stage.modules() if getattr(m, "kernel_size", None) == (3, 3)]
            for conv in convs:
                conv.dilation = conv.padding = convs[-1].dilation

    def forward(self, image: Tensor) -> list[Tensor]:
        """RGB (N, 3, H, W) in [0, 1] to four maps (N, channels[k], h, w), finest first."""
        image = self.standardise(image)
        if self.is_swin:
            image = F.pad(image, (0, -int(image.shape[3]) % 4, 0, -int(image.shape[2]) % 4))
        levels = [norm(x) for norm, x in zip(self.norms, self.network(image), strict=True)]
        if getattr(self.network, "output_fmt", "NCHW") == "NHWC":
            return [level.permute(0, 3, 1, 2) for level in levels]
        return levels
