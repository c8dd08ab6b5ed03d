"""Save and load a network as one self-describing safetensors file."""

from __future__ import annotations

from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic
from mirror_seg_core.models import hub
from mirror_seg_core.models.base import SegmentationModel
from mirror_seg_core.models.blocks.frozen import frozen_part
from mirror_seg_core.models.card import METADATA_KEY, ModelCard, ModelSpec, read_card
from mirror_seg_core.models.registry import build_model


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
    card = ModelCard.model_validate({**dict(spec), **recorded})
    with atomic(path) as scratch:
        save_file(weights, scratch, {METADATA_KEY: card.model_dump_json()})


def load_checkpoint(
    path: Path, backbone: str | None = None, spec: ModelSpec | None = None
) -> SegmentationModel:
    """The network in evaluation mode.

    `backbone` overrides where its frozen part comes from, and `spec` how the network is built.
    """
    card = read_card(path)
    model = build_from_spec(spec or card, pretrained=False)
    part = frozen_part(model)
    if part and card.backbone:
        part[1].load(backbone or card.backbone.name, card.backbone)
    weights = load_file(path)
    if card.weights_sha256 not in (None, _fingerprint(weights)):
        raise MirrorSegError(f"{path} is corrupt: its weights have changed; copy it again.")
    restore_weights(model, weights, path)
    return model.eval()
