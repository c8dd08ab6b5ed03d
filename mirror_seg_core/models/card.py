"""What a checkpoint says about itself. Reading it needs no torch and unpickles nothing."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from mirror_seg_core.errors import MirrorSegError

FORMAT_VERSION = 1
METADATA_KEY = "mirror_seg"
DEFAULT_CHECKPOINT = Path(__file__).parent / "weights" / "realtime.safetensors"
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

    architecture: Literal["realtime", "satnet", "rgrcm", "rfenet"]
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

    def size_for(self, width: int, height: int) -> tuple[int, int]:
        """The input size for such a frame: as many pixels, in the nearest of a few shapes."""
        if not self.keep_aspect:
            return self.input_size
        aspect = min(_ASPECTS, key=lambda option: abs(math.log(option * height / width)))
        patches = self.input_size[0] * self.input_size[1] / PATCH**2
        return tuple(PATCH * round(math.sqrt(patches * a)) for a in (aspect, 1 / aspect))  # type: ignore[return-value]


class ModelCard(ModelSpec):
    format_version: int = FORMAT_VERSION
    backbone: Backbone | None = None
    weights_sha256: str | None = None

    def class_indices(self, names: Sequence[str] | None) -> list[int]:
        """Of these foreground classes, or of all of them."""
        known = list(self.classes[1:])
        if unknown := set(names or ()) - set(known):
            raise MirrorSegError(f"This model has no class {sorted(unknown)}; choose from {known}.")
        return sorted({self.classes.index(name) for name in names or known})

    def require_camera_depth(self) -> None:
        if self.depth_scaling.kind != "metric":
            raise MirrorSegError(
                "This model was trained on depth normalised by an unknown rule, which a camera "
                "cannot reproduce; train it with model.depth_scaling.kind=metric."
            )


def resize_colour(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The one way in which training and inference bring a picture to the network's size.

    Halving first gives nearly what area averaging gives, at a fraction of its cost.
    """
    while rgb.shape[1] >= 2 * size[0] and rgb.shape[0] >= 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)


def find_checkpoint(model: str | Path) -> Path:
    path = DEFAULT_CHECKPOINT if model == "default" else Path(model).expanduser()
    if (path / BUNDLED_CHECKPOINT).is_file():
        return path / BUNDLED_CHECKPOINT
    if not path.is_file():
        raise MirrorSegError(
            f"No checkpoint at {path}; give a .safetensors file, a bundle's folder or 'default'."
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
