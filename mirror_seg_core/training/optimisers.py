"""Both papers' optimisers and schedules, and Muon, which gets further in a short run."""

from __future__ import annotations

from functools import partial

import timm.optim
import torch
from torch import nn

from mirror_seg_core.training.recipe import Optimiser


def build_optimiser(model: nn.Module, settings: Optimiser) -> torch.optim.Optimizer:
    decayed: list[nn.Parameter] = []
    spared: list[nn.Parameter] = []
    for name, parameter in model.named_parameters():
        is_norm = name.startswith("backbone.") and ("norm" in name or "position" in name)
        if parameter.requires_grad:
            (spared if is_norm and not settings.decay_backbone_norms else decayed).append(parameter)
    groups = [
        {"params": decayed, "weight_decay": settings.weight_decay},
        {"params": spared, "weight_decay": 0.0},
    ]
    if settings.kind == "sgd":
        return torch.optim.SGD(groups, settings.rate, momentum=0.9)
    if settings.kind == "muon":
        if decayed[0].is_cpu:
            _orthogonalise_in_float32()
        return timm.optim.Muon(groups, settings.rate, momentum=0.9, nesterov=True)
    return torch.optim.AdamW(groups, settings.rate, foreach=True)


def _orthogonalise_in_float32() -> None:
    """timm has no option for it, and its bfloat16 takes most of a step on many CPUs."""
    muon = timm.optim.muon
    muon.zeropower_via_newtonschulz = partial(muon.zeropower_via_newtonschulz, dtype=torch.float32)


def learning_rate(settings: Optimiser, step: int, steps: int, steps_per_epoch: int) -> float:
    """Linear warm-up times polynomial decay, for the step counted from 0."""
    warmup = min(1, (step + 1) / max(settings.warmup_steps, 1))
    if settings.per_epoch:
        step -= step % steps_per_epoch
    return settings.rate * warmup * (1 - step / steps) ** settings.power
