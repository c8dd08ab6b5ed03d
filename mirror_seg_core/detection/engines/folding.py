"""Do once, ahead of inference, what a network would otherwise repeat for every frame."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

_OF_SIZE_ALONE = ("interpolate_pos_encoding", "get_attn_mask", "_get_rel_pos_bias")
"""Methods of DINOv2 and Swin whose results do not depend on the picture."""


def fold(model: nn.Module, precision: torch.dtype) -> None:
    """Change a model in evaluation mode, in place. Run it under autocast to `precision` after.

    Only matrix products are rounded to it: depth, norms, entropy and logarithms stay float32.
    """
    for module in list(model.modules()):
        _fold_norms(module)
        if hasattr(module, "fused_attn"):
            module.fused_attn = True  # type: ignore[assignment]
        for name in _OF_SIZE_ALONE:
            if hasattr(module, name):
                setattr(module, name, _once_for_each_size(getattr(module, name)))
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.to(precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
        elif isinstance(module, nn.Linear):
            module.to(precision)


def _fold_norms(parent: nn.Module) -> None:
    """Where a BatchNorm surely follows a convolution: in a sequence, or as a ResNet's bnN."""
    for (before, conv), (name, norm) in pairwise(list(parent.named_children())):
        follows = isinstance(parent, nn.Sequential) or (
            type(parent).__module__ == "timm.models.resnet" and before == name.replace("bn", "conv")
        )
        if follows and type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
            setattr(parent, before, nn.utils.fuse_conv_bn_eval(conv, norm))
            setattr(parent, name, nn.Identity())


def _once_for_each_size(method: Callable[..., Any]) -> Callable[..., Any]:
    known: dict[str, Any] = {}

    def remembered(*arguments: Any, **options: Any) -> Any:
        key = repr(
            [a.shape if isinstance(a, Tensor) else a for a in (*arguments, *options.values())]
        )
        if key not in known:
            known[key] = method(*arguments, **options)
        return known[key]

    return remembered
