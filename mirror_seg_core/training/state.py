"""All that a killed run needs to go on, in one safetensors file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic
from mirror_seg_core.models.card import FORMAT_VERSION, read_metadata
from mirror_seg_core.models.checkpoints import restore_weights, stored_weights
from mirror_seg_core.training.recipe import Recipe

_KEY = "mirror_seg_training"
_FREE_TO_CHANGE = {"workers", "save_every"}
_RENAMED = {"momentum": "momentum_buffer"}
"""Muon's state in format 1."""


@dataclass
class Progress:
    step: int = 0
    best: float = -1.0
    scaler: dict[str, Any] = field(default_factory=dict)
    """Of float16's loss scaling."""


def save_state(
    path: Path, model: nn.Module, optimiser: Optimizer, progress: Progress, recipe: Recipe
) -> None:
    tensors = {f"model/{name}": value for name, value in stored_weights(model).items()}
    for index, moments in optimiser.state_dict()["state"].items():
        arrays = {k: v for k, v in moments.items() if isinstance(v, Tensor)}
        tensors |= {f"optimiser/{index}/{k}": v.cpu().contiguous() for k, v in arrays.items()}
    record = {
        "format_version": FORMAT_VERSION,
        "progress": asdict(progress),
        "recipe": recipe.model_dump(mode="json"),
    }
    with atomic(path) as scratch:
        save_file(tensors, scratch, {_KEY: json.dumps(record)})


def load_state(path: Path, model: nn.Module, optimiser: Optimizer, recipe: Recipe) -> Progress:
    record = read_metadata(path, _KEY)
    earlier = Recipe.model_validate(record["recipe"])
    changed = {name for name, value in recipe if getattr(earlier, name) != value} - _FREE_TO_CHANGE
    if changed:
        raise MirrorSegError(
            f"{path.parent} was started with other values for {sorted(changed)}; "
            f"resume with {path.parent / 'recipe.yaml'}, or choose a new --out."
        )
    tensors = load_file(path)
    weights = {k.removeprefix("model/"): v for k, v in tensors.items() if k.startswith("model/")}
    restore_weights(model, weights, path)

    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    moments: dict[int, dict[str, Any]] = {}
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            like = parameters[int(index)].detach()
            # In the parameter's own memory layout, or the arithmetic would differ in its last bit.
            restored = like.clone().copy_(value) if value.ndim else value
            moments.setdefault(int(index), {})[_RENAMED.get(name, name)] = restored
    if recipe.optimiser.kind == "muon":
        for each in moments.values():
            each["use_muon"] = "momentum_buffer" in each
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return Progress(**record["progress"])
