"""Save and load a network as one self-describing safetensors file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mirror_seg_core.compatibility import explaining_conflicts
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic
from mirror_seg_core.models import hub
from mirror_seg_core.models.base import SegmentationModel
from mirror_seg_core.models.blocks.frozen import frozen_part
from mirror_seg_core.models.card import (
    FORMAT_VERSION,
    METADATA_KEY,
    ModelCard,
    ModelSpec,
    read_card,
)
from mirror_seg_core.models.registry import build_model

_ADAPTERS = "adapters."
_NEW_CLASS_LOG_ODDS = 4.0
"""How much less likely than the background a class is before it has been trained."""


def build_from_spec(spec: ModelSpec, pretrained: bool) -> SegmentationModel:
    options = {**spec.options, "classes": len(spec.classes)}
    return build_model(spec.architecture, pretrained, **options)


def stored_weights(model: nn.Module) -> dict[str, Tensor]:
    """Everything but a frozen network that was loaded from elsewhere."""
    part = frozen_part(model)
    skipped = (f"{part[0]}.",) if part and part[1].identity else ()
    weights = model.state_dict().items()
    return {k: v.detach().cpu().contiguous() for k, v in weights if not k.startswith(skipped)}


def restore_weights(model: nn.Module, weights: dict[str, Tensor], source: Path) -> None:
    expected = {name: value.shape for name, value in stored_weights(model).items()}
    if expected != {name: value.shape for name, value in weights.items()}:
        raise MirrorSegError(
            f"The weights in {source} do not fit this model's options and classes; "
            "use the recipe that they were trained with."
        )
    model.load_state_dict(weights, strict=False)


def _fingerprint(weights: dict[str, Tensor]) -> str:
    return hub.fingerprint(value.numpy() for value in weights.values())


def save_checkpoint(path: Path, model: SegmentationModel, spec: ModelSpec) -> None:
    part, weights = frozen_part(model), stored_weights(model)
    recorded = {
        "options": model.settings,
        "backbone": part[1].identity if part else None,
        "weights_sha256": _fingerprint(weights),
    }
    _write(path, weights, ModelCard.model_validate({**dict(spec), **recorded}))


def save_with_card(path: Path, source: Path, card: ModelCard) -> None:
    """A copy of the checkpoint `source` that describes itself by `card`."""
    _write(
        path, _verified_weights(source), card.model_copy(update={"format_version": FORMAT_VERSION})
    )


def _write(path: Path, weights: dict[str, Tensor], card: ModelCard) -> None:
    with atomic(path) as scratch:
        save_file(weights, scratch, {METADATA_KEY: card.model_dump_json()})


def _read_into(model: SegmentationModel, path: Path, backbone: str | None) -> dict[str, Tensor]:
    """Load the checkpoint's frozen part into `model`, and return its own weights, verified."""
    card, part = read_card(path), frozen_part(model)
    if part and card.backbone:
        part[1].load(backbone or card.backbone.name, card.backbone)
    return _verified_weights(path)


def _verified_weights(path: Path) -> dict[str, Tensor]:
    weights = load_file(path)
    if read_card(path).weights_sha256 not in (None, _fingerprint(weights)):
        raise MirrorSegError(f"{path} is corrupt: its weights have changed; copy it again.")
    return weights


@explaining_conflicts()
def load_checkpoint(path: Path, backbone: str | None = None) -> SegmentationModel:
    """The network, for inference. `backbone` overrides where its frozen part comes from."""
    model = build_from_spec(read_card(path), pretrained=False)
    restore_weights(model, _read_into(model, path, backbone), path)
    model.fix_backbone()
    return model.eval()


def start_from(path: Path, backbone: str | None, spec: ModelSpec) -> SegmentationModel:
    """The network of `spec`, for training, with a checkpoint's weights.

    Added classes and adapters start afresh, as do the layers that read a backbone of another size.
    """
    card = read_card(path)
    sizes = [each.options.get("backbone_size", "small") for each in (card, spec)]
    other_backbone = sizes[0] != sizes[1]
    model = build_from_spec(spec, pretrained=other_backbone)
    given = _verified_weights(path) if other_backbone else _read_into(model, path, backbone)
    weights = {k: v for k, v in given.items() if not k.startswith(_ADAPTERS)}
    untrained = stored_weights(model)
    if not other_backbone:
        weights |= _on_same_layers(given, untrained)
    for name, fresh in untrained.items():
        old = weights.get(name)
        if old is None:
            if name.startswith(_ADAPTERS):
                weights[name] = fresh
        elif old.shape != fresh.shape:
            if (len(old), len(fresh)) == (len(card.classes), len(spec.classes)):
                weights[name] = _for_classes(old, card.classes, spec.classes)
            elif other_backbone:
                weights[name] = fresh
    restore_weights(model, weights, path)
    return model


def _on_same_layers(old: dict[str, Tensor], new: dict[str, Tensor]) -> dict[str, Tensor]:
    """The `old` adapters under their `new` names. Both are numbered up to the last layer."""
    before, after = (
        {name: name.split(".", 2) for name in weights if name.startswith(_ADAPTERS)}
        for weights in (old, new)
    )
    added = len({key[1] for key in after.values()}) - len({key[1] for key in before.values()})
    return {
        f"{_ADAPTERS}{int(number) + added}.{part}": old[name]
        for name, (_, number, part) in before.items()
    }


def _for_classes(rows: Tensor, old: Sequence[str], new: Sequence[str]) -> Tensor:
    """An output layer's weights or biases. A new class starts as a rare kind of background."""
    added = rows[0] - (_NEW_CLASS_LOG_ODDS if rows.ndim == 1 else 0)
    return torch.stack([rows[old.index(name)] if name in old else added for name in new])
