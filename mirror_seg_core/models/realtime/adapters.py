"""Low-rank adaptation (Hu et al., 2022): train small corrections to a frozen transformer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn

from mirror_seg_core.models.blocks.frozen import FrozenNetwork

_ATTENTION = "_attn_implementation"


class Adapter(nn.Module):
    """What is added to one linear layer's output; nothing before training."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = nn.Linear(layer.in_features, rank, bias=False)
        self.up = nn.Linear(rank, layer.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def correct(self, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + self.up(self.down(inputs[0]))


class Adapters(nn.ModuleList):
    """One for each linear layer in a backbone's last `blocks`."""

    def __init__(self, backbone: FrozenNetwork, blocks: int, rank: int) -> None:
        layers = _linear_layers(backbone)
        spared = len(layers) - blocks * len(layers) // backbone.network.config.num_hidden_layers
        super().__init__(Adapter(layer, rank) for layer in layers[spared:])
        self.merged = False

    def _pending(self, backbone: FrozenNetwork) -> list[tuple[nn.Linear, Adapter]]:
        if self.merged or not len(self):
            return []
        return list(zip(_linear_layers(backbone)[-len(self) :], self, strict=True))  # type: ignore[arg-type]

    @contextmanager
    def applied_to(self, backbone: FrozenNetwork) -> Iterator[None]:
        with ExitStack() as hooks:
            for layer, adapter in self._pending(backbone):
                hooks.enter_context(layer.register_forward_hook(adapter.correct))
            if (
                torch.is_grad_enabled()
                and self._pending(backbone)
                and next(self.parameters()).is_cpu
            ):
                # The fused attention's backward pass takes several times as long on a CPU.
                config = backbone.network.config
                hooks.callback(setattr, config, _ATTENTION, getattr(config, _ATTENTION))
                setattr(config, _ATTENTION, "eager")
            yield

    @torch.no_grad()
    def merge_into(self, backbone: FrozenNetwork) -> None:
        """Add them to the backbone's weights for good, where they cost no time."""
        for layer, adapter in self._pending(backbone):
            layer.weight.data = layer.weight + adapter.up.weight @ adapter.down.weight
        self.requires_grad_(False).merged = True


def _linear_layers(backbone: FrozenNetwork) -> list[nn.Linear]:
    """By position, since their names differ between releases of transformers."""
    return [module for module in backbone.modules() if isinstance(module, nn.Linear)]
