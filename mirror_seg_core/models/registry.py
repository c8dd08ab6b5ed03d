"""Build a network by name."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mirror_seg_core.compatibility import explaining_conflicts
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.architectures import ARCHITECTURES
from mirror_seg_core.models.card import describe

if TYPE_CHECKING:  # Reading a checkpoint's card must not load torch.
    from mirror_seg_core.models.base import SegmentationModel


@explaining_conflicts()
def build_model(name: str, pretrained: bool = False, **options: Any) -> SegmentationModel:
    """A new network. `pretrained` loads its backbones; without it nothing is downloaded."""
    if name not in ARCHITECTURES:
        raise MirrorSegError(f"No model is called {name!r}; choose from {list(ARCHITECTURES)}.")
    architecture = ARCHITECTURES[name]
    module = import_module(f"mirror_seg_core.models.{architecture.module}")
    try:
        checked = getattr(module, architecture.options)(**options)
    except ValidationError as error:
        raise MirrorSegError(f"Fix the options of {name}: {describe(error)}.") from error
    model = getattr(module, architecture.network)(checked, pretrained)
    model.settings = checked.model_dump(mode="json", exclude={"classes"})
    return model
