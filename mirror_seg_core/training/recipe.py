"""A training recipe: its fields, and how it is read from YAML."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.card import (
    Fraction,
    ModelSpec,
    Side,
    Strict,
    describe,
    find_checkpoint,
    read_card,
)

RECIPES = Path(__file__).parent / "recipes"


class Source(Strict):
    """A labelled folder, relative to `--data`, and how often its frames come up in an epoch."""

    path: str
    views: PositiveInt = 1
    """Differently augmented views of each frame."""
    foreground_views: PositiveInt | None = None
    """The same, for frames that show a mirror or glass."""
    repeats: PositiveInt = 1
    """Times that each view comes up."""
    every: PositiveInt = 1
    """Take only every n-th frame."""
    tag: str | None = None
    """Take only the frames that have this among their `tags` in `index.csv`."""


class Augmentation(Strict):
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    """A crop's sides are the frame's divided by a number from this range; below 1 it is padded."""
    keep_foreground: bool = False
    """Move the crop so that it shows some of the foreground."""
    close_up: Fraction = 0
    """Chance of a crop round one mirror or pane, or round its lower part, in place of `zoom`."""
    stretch: float = Field(default=1, ge=1)
    """The most by which a crop is made wider or narrower."""
    roll_degrees: NonNegativeFloat = 0
    """Standard deviation of the camera's roll."""
    keystone: float = Field(default=0, ge=0, le=0.2)
    """Standard deviation of the narrowing to one edge that a pitched or turned camera gives."""
    flip: Fraction = 0
    colour: Fraction = 0
    """Chance of a change in brightness and contrast, of up to 20%."""
    tint: Fraction = 0
    """Chance of a change in saturation and white balance."""
    blur: Fraction = 0
    blur_sigma: tuple[PositiveFloat, PositiveFloat] | None = None
    """Without it, the kernel is 3 or 5 pixels wide."""
    noise: Fraction = 0
    dim: Fraction = 0
    """Chance of dim light, down to a fifth of the brightness."""
    grey: Fraction = 0
    motion_blur: Fraction = 0
    bicubic: bool = False
    sensor: bool = False
    """Simulate depth holes and noise, anew for every draw."""
    no_return: Fraction = 0
    """Chance that mirrors and glass return next to no depth, anew for every draw."""
    open_space: Fraction = 0
    """Chance that a real frame's far part is pushed farther, so that a step alone is no mirror."""
    made_up_depth: Fraction = 0
    """Chance that a frame without depth gets an estimate, anew for every draw."""


class Loss(Strict):
    final: NonNegativeFloat = 1
    stages: tuple[NonNegativeFloat, ...] = (1.5, 1.0, 1.25, 1.25)
    """Finest first; for RFENet, in the cascade's order."""
    safe: NonNegativeFloat = 0.1
    safe_alpha: NonNegativeFloat = 5
    edge: NonNegativeFloat = 0.25
    edge_thickness: PositiveInt = 8
    dice: NonNegativeFloat = 0
    image_dice: NonNegativeFloat = 0
    """Dice of each frame that shows a class, so that small mirrors count as much as large ones."""
    monocular: NonNegativeFloat = 1


class Optimiser(Strict):
    kind: Literal["adamw", "sgd", "muon"] = "adamw"
    rate: PositiveFloat
    weight_decay: NonNegativeFloat = 0.01
    decay_backbone_norms: bool = True
    warmup_steps: int = Field(0, ge=0)
    power: NonNegativeFloat = 1
    """Of the polynomial decay."""
    per_epoch: bool = False
    """Lower the rate once an epoch, not every step."""
    clip_norm: PositiveFloat | None = None


class Recipe(Strict):
    model: ModelSpec
    inference_size: tuple[Side, Side] | None = None
    """Recorded in the checkpoints in place of `model.input_size`, to trade accuracy for speed."""
    pretrained: bool = True
    start_from: str | None = None
    """A checkpoint or a shipped model, which gives the first weights and the `model` section."""
    train: tuple[Source, ...] = Field(min_length=1)
    hold_out: float = Field(default=0, ge=0, lt=1)
    """This share of each folder is not trained on: its last scenes, or else its last frames."""
    rehearsal: float = Field(default=0, ge=0, le=0.9)
    """About this share of the examples are bundled renders, so that the model forgets less."""
    validation: str | None = None
    augmentation: Augmentation = Augmentation()
    loss: Loss = Loss()
    optimiser: Optimiser
    batch: int = Field(ge=2)
    """Over all processes together."""
    epochs: PositiveInt = 1
    steps: PositiveInt | None = None
    """Takes the place of `epochs`."""
    cache_tokens: bool | Literal["int8"] = False
    """For `realtime`: fix the views, and run the backbone on each only once.

    The backbone's adapters then stay as they are. `int8` runs it in OpenVINO, as a robot does.
    """
    batch_norm: Literal["local", "synchronised", "frozen"] = "local"
    precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    save_every: PositiveInt = 1000
    """Steps between validations and checkpoints."""
    workers: int = Field(0, ge=0)
    seed: int = Field(0, ge=0)

    @field_validator("precision", mode="before")
    @classmethod
    def _unquoted_no(cls, value: object) -> object:
        """YAML reads a bare `no` as false."""
        return "no" if value is False else value

    @property
    def saved_model(self) -> ModelSpec:
        size = self.inference_size or self.model.input_size
        return self.model.model_copy(update={"input_size": size})


def _merge(base: Any, change: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return {**base, **{key: _merge(base.get(key), value) for key, value in change.items()}}


def _parse(text: bytes | str, source: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise MirrorSegError(f"Fix the YAML in {source}: {' '.join(str(error).split())}") from error


def _read(name: str, folder: Path, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    candidates = (folder / name, RECIPES / f"{name}.yaml")
    path = next((path.resolve() for path in candidates if path.is_file()), None)
    if path is None:
        shipped = ", ".join(sorted(path.stem for path in RECIPES.glob("*.yaml")))
        raise MirrorSegError(f"No recipe {name}; give a YAML file or one of {shipped}.")
    if path in seen:
        raise MirrorSegError(f"{path} extends itself; remove an `extends`.")
    fields = _parse(path.read_bytes(), path)
    if not isinstance(fields, dict):
        raise MirrorSegError(f"{path} is not a recipe; write `key: value` lines.")
    parent = fields.pop("extends", None)
    return _merge(_read(str(parent), path.parent, (*seen, path)), fields) if parent else fields


def _inherited_model(fields: dict[str, Any]) -> dict[str, Any]:
    """The `model` section of `start_from`, less what it says of classes that the recipe drops."""
    card = read_card(find_checkpoint(str(fields["start_from"])))
    own = fields.get("model")
    kept = own.get("classes") if isinstance(own, dict) else None
    kept = kept if isinstance(kept, list) else card.classes
    return card.model_dump(include=set(ModelSpec.model_fields)) | {
        "class_thresholds": {k: v for k, v in card.class_thresholds.items() if k in kept},
        "default_classes": [name for name in card.default_classes if name in kept],
    }


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe or a file, then apply each `dotted.key=value`."""
    fields = _read(name, Path())
    for override in overrides:
        keys, equals, text = override.partition("=")
        if not equals:
            raise MirrorSegError(f"--set {override} has no value; write key=value.")
        change = _parse(text, f"--set {override}")
        for key in reversed(keys.split(".")):
            change = {key: change}
        fields = _merge(fields, change)
    if fields.get("start_from"):
        fields = _merge({"model": _inherited_model(fields)}, fields)
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        raise MirrorSegError(f"Fix the recipe {name}: {describe(error)}.") from error
    if recipe.cache_tokens and not recipe.model.traits.frozen_tokens:
        raise MirrorSegError("This model has no tokens to cache; set cache_tokens to false.")
    return recipe
