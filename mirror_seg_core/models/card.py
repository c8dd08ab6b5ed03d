"""What a checkpoint says about itself. Reading it needs no torch and unpickles nothing."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from safetensors import SafetensorError, safe_open

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.architectures import ARCHITECTURES, Architecture
from mirror_seg_core.models.catalogue import SHIPPED

FORMAT_VERSION = 2
METADATA_KEY = "mirror_seg"
DEFAULT_CHECKPOINT = SHIPPED["default"]
BUNDLED_CHECKPOINT = "checkpoint.safetensors"
PATCH = 14
_ASPECTS = (9 / 21, 9 / 16, 3 / 4, 1, 4 / 3, 16 / 9, 21 / 9)

Fraction = Annotated[float, Field(ge=0, le=1)]
Side = Annotated[int, Field(ge=32, le=2048)]


class Strict(BaseModel):
    """A record that refuses unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def describe(error: ValidationError) -> str:
    problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
    return "; ".join(problems)


class DepthScaling(Strict):
    """How depth becomes the network's input in [0, 1].

    `normalised` means that a data set's authors scaled it by a rule that a camera cannot repeat.
    """

    kind: Literal["metric", "normalised"] = "metric"
    range_m: float = Field(default=10.0, gt=0)

    def __call__(self, depth: Any) -> Any:
        """For an array or a tensor."""
        return (depth / self.range_m).clip(max=1) if self.kind == "metric" else depth


class Backbone(Strict):
    """A frozen network that the checkpoint needs but does not hold."""

    name: str
    sha256: str


class ModelSpec(Strict):
    """The part of a checkpoint that a training recipe chooses."""

    architecture: str
    options: dict[str, Any] = {}
    classes: tuple[str, ...] = Field(default=("background", "mirror"), min_length=2)
    input_size: tuple[Side, Side]
    """Width and height."""
    keep_aspect: bool = False
    depth_scaling: DepthScaling = DepthScaling()
    threshold: Fraction = 0.5
    """A region counts if its probability exceeds this somewhere..."""
    extent_ratio: Fraction = 1.0
    """...and it reaches as far as the probability exceeds `threshold * extent_ratio`."""
    class_thresholds: dict[str, Fraction] = {}
    """For these classes, in place of `threshold`."""
    default_classes: tuple[str, ...] = ()
    """Those that are flagged unless a user names others; if empty, all but the background."""

    @field_validator("architecture")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in ARCHITECTURES:
            raise ValueError(f"choose from {list(ARCHITECTURES)}")
        return name

    @model_validator(mode="after")
    def _names_its_own_classes(self) -> ModelSpec:
        if unknown := {*self.class_thresholds, *self.default_classes} - set(self.classes[1:]):
            raise ValueError(f"{sorted(unknown)} is not among the classes {self.classes[1:]}")
        return self

    @property
    def traits(self) -> Architecture:
        return ARCHITECTURES[self.architecture]

    def threshold_of(self, class_name: str) -> float:
        return self.class_thresholds.get(class_name, self.threshold)

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """The input size for such a frame: as many pixels, in the nearest of a few shapes."""
        if not self.keep_aspect:
            return self.input_size
        aspect = min(_ASPECTS, key=lambda option: abs(math.log(option * height / width)))
        patches = self.input_size[0] * self.input_size[1] / PATCH**2
        return tuple(PATCH * round(math.sqrt(patches * a)) for a in (aspect, 1 / aspect))  # type: ignore[return-value]

    @property
    def input_sizes(self) -> list[tuple[int, int]]:
        """Every size that `size_for` can give."""
        return list(dict.fromkeys(self.size_for(round(1000 * a), 1000) for a in _ASPECTS))


class ModelCard(ModelSpec):
    format_version: int = FORMAT_VERSION
    backbone: Backbone | None = None
    weights_sha256: str | None = None

    def class_indices(self, names: Sequence[str] | None = None) -> list[int]:
        """Of these foreground classes, or of the default ones."""
        known = list(self.classes[1:])
        if unknown := set(names or ()) - set(known):
            raise MirrorSegError(f"This model has no class {sorted(unknown)}; choose from {known}.")
        return sorted({self.classes.index(name) for name in names or self.default_classes or known})

    def require_camera_depth(self) -> None:
        if self.depth_scaling.kind != "metric":
            raise MirrorSegError(
                "This model was trained on depth normalised by an unknown rule, which a camera "
                "cannot reproduce; train it with model.depth_scaling.kind=metric."
            )


def find_checkpoint(model: str | Path) -> Path:
    path = (
        SHIPPED[model] if isinstance(model, str) and model in SHIPPED else Path(model).expanduser()
    )
    if (path / BUNDLED_CHECKPOINT).is_file():
        return path / BUNDLED_CHECKPOINT
    if not path.is_file():
        raise MirrorSegError(
            f"No checkpoint at {path}; give a .safetensors file, a bundle's folder or "
            f"{' or '.join(map(repr, SHIPPED))}."
        )
    return path


def read_metadata(path: Path, key: str) -> dict[str, Any]:
    """The versioned JSON record that one of our safetensors files keeps under `key`."""
    try:
        with safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})[key])
        is_newer = record["format_version"] > FORMAT_VERSION
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MirrorSegError(
            f"{path} is corrupt or is not such a file as `mirror-seg train` writes; "
            "copy it again, or use the 'default' model."
        ) from error
    if is_newer:
        raise MirrorSegError(
            f"{path} has a newer format than this release; upgrade mirror_seg_ros."
        )
    return record


def read_card(path: Path) -> ModelCard:
    try:
        return ModelCard.model_validate(read_metadata(path, METADATA_KEY))
    except ValidationError as error:
        raise MirrorSegError(f"{path} is corrupt ({describe(error)}); copy it again.") from error
