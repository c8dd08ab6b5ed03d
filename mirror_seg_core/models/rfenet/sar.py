"""RFENet's Structurally Attentive Refinement: unsure points consult points on the boundary."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

_HEADS = 4


class SAR(nn.Module):
    def __init__(self, width: int, points: int = 256) -> None:
        super().__init__()
        self.points = points
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.output = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm = nn.LayerNorm(width)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.trunc_normal_(layer.weight, std=0.02)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, logits: Tensor, edge: Tensor) -> Tensor:
        """Rewrite `features` (N, C, h, w) where the class `logits` have the highest entropy."""
        tokens = features.flatten(2).transpose(1, 2)
        log_probability = logits.float().log_softmax(1)
        unsure = self._highest(-(log_probability.exp() * log_probability).sum(1), tokens)
        points, outline = tokens.gather(1, unsure), tokens.gather(1, self._highest(edge, tokens))

        projected = self.query(points), self.key(outline), self.value(outline)
        query, key, value = (x.unflatten(2, (_HEADS, -1)).transpose(1, 2) for x in projected)
        attended = F.scaled_dot_product_attention(query, key, value)
        points = points + self.output(attended.transpose(1, 2).flatten(2))
        points = self.norm(points + self.mlp(points))
        refined = tokens.scatter(1, unsure, points.to(tokens.dtype))
        return refined.transpose(1, 2).reshape(features.shape)

    def _highest(self, score: Tensor, tokens: Tensor) -> Tensor:
        """Indices (N, points, C) of the best-scoring tokens; all of them on a small map."""
        count = min(self.points, int(tokens.shape[1]))
        return score.flatten(1).topk(count).indices[..., None].expand(-1, -1, tokens.shape[2])
