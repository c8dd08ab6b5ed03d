"""Build a network by name."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.card import describe

if TYPE_CHECKING:  # Reading a checkpoint's card must not load torch.
    from mirror_seg_core.models.base import SegmentationModel

# Imported on demand, since timm and transformers each take seconds to load.
_ARCHITECTURES = {
    "realtime": ("realtime.network", "Realtime", "RealtimeOptions"),
    "satnet": ("satnet.network", "SATNet", "SATNetOptions"),
    "rgrcm": ("satnet.network", "SATNet", "RGRCMOptions"),
    "rfenet": ("rfenet.network", "RFENet", "RFENetOptions"),
}


def build_model(name: str, pretrained: bool = False, **options: Any) -> SegmentationModel:
    """A new network. `pretrained` loads its backbones; without it nothing is downloaded."""
    if name not in _ARCHITECTURES:
        raise MirrorSegError(f"No model is called {name!r}; choose from {list(_ARCHITECTURES)}.")
    file, network, settings = _ARCHITECTURES[name]
    module = import_module(f"mirror_seg_core.models.{file}")
    try:
        checked = getattr(module, settings)(**options)
    except ValidationError as error:
        raise MirrorSegError(f"Fix the options of {name}: {describe(error)}.") from error
    model = getattr(module, network)(checked, pretrained)
    model.settings = checked.model_dump(mode="json", exclude={"classes"})
    return model
