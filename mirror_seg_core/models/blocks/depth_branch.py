"""The mirror paper's depth branch."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor, nn

from mirror_seg_core.models.blocks.layers import cbr, pooling_blocks


class DepthBranch(nn.Module):
    """Pooling blocks through `widths`; the last ones are projected to the decoder's `outputs`."""

    def __init__(self, widths: Sequence[int], outputs: Sequence[int]) -> None:
        super().__init__()
        self.blocks = pooling_blocks(widths)
        tapped = zip(widths[-len(outputs) :], outputs, strict=True)
        self.projections = nn.ModuleList(cbr(*pair, kernel=1) for pair in tapped)

    def forward(self, depth: Tensor) -> list[Tensor]:
        """(N, widths[0], H, W) to one map for each decoder level, finest first."""
        levels = []
        for block in self.blocks:
            depth = block(depth)
            levels.append(depth)
        tapped = levels[-len(self.projections) :]
        return [project(level) for project, level in zip(self.projections, tapped, strict=True)]
