"""Where training examples come from: files read live, or with a frozen network's work cached."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from mirror_seg_core.datasets.samples import Record, Sample
from mirror_seg_core.files import read_rgb
from mirror_seg_core.models.blocks.frozen import frozen_part
from mirror_seg_core.models.card import PATCH, resize_colour
from mirror_seg_core.models.realtime.network import DETAIL
from mirror_seg_core.models.satnet.monocular import MonocularDepth
from mirror_seg_core.training.augmentation import augment
from mirror_seg_core.training.cache import ArrayCache
from mirror_seg_core.training.recipe import Recipe

View = tuple[Record, int]
PLAIN = -1
"""The number of a record's view without augmentation."""


class Views:
    """Reads and augments a frame on every draw."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def prepare(self, views: Sequence[View], model: nn.Module, device: torch.device) -> None:
        """Compute whatever `get` needs for these views and does not have yet."""

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        """The sample, and the frozen network's output for it, channels first, if that is kept."""
        return self._shape(view[0].read(), view[1], rng), None

    def _shape(self, sample: Sample, number: int, rng: np.random.Generator) -> Sample:
        if number == PLAIN:
            return sample.resized(self.recipe.model.input_size)
        return augment(sample, self.recipe.model, self.recipe.augmentation, rng)


def _as_batch(images: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255


class MonocularViews(Views):
    """Keeps each frame's monocular map, made from the unaugmented picture in 8 bits."""

    def __init__(self, recipe: Recipe, cache: ArrayCache) -> None:
        super().__init__(recipe)
        self.cache = cache

    @torch.inference_mode()
    def prepare(self, views: Sequence[View], model: nn.Module, device: torch.device) -> None:
        records = dict.fromkeys(record for record, _ in views)
        missing = [record for record in records if not self.cache.path(record, 0).exists()]
        for record in tqdm(missing, "Monocular depth", disable=None):
            rgb = read_rgb(record.image)
            shrink = min(1, min(self.recipe.model.input_size) / min(rgb.shape[:2]))
            rgb = resize_colour(rgb, (round(rgb.shape[1] * shrink), round(rgb.shape[0] * shrink)))
            estimate = model.get_submodule("monocular")(_as_batch([rgb], device))[0, 0]
            self.cache.write(record, 0, {"map": (estimate * 255).byte().cpu().numpy()})

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        sample = view[0].read()
        stored = self.cache.read(view[0], 0)["map"].astype(np.float32) / 255
        sample = replace(sample, monocular=cv2.resize(stored, sample.labels.shape[::-1]))
        sample = self._shape(sample, view[1], rng)
        return sample, np.asarray(sample.monocular)[None]


class TokenViews(Views):
    """Keeps fixed views with their backbone tokens, at the size that the decoder reads."""

    def __init__(self, recipe: Recipe, cache: ArrayCache) -> None:
        super().__init__(recipe)
        self.cache = cache

    @torch.inference_mode()
    def prepare(self, views: Sequence[View], model: nn.Module, device: torch.device) -> None:
        missing = [view for view in dict.fromkeys(views) if not self.cache.path(*view).exists()]
        width, height = (DETAIL * round(side / PATCH) for side in self.recipe.model.input_size)
        for start in tqdm(range(0, len(missing), 4), "Backbone tokens", disable=None):
            chunk = missing[start : start + 4]
            samples = [self._fixed_view(*view) for view in chunk]
            tokens = model.get_submodule("backbone")(_as_batch([s.rgb for s in samples], device))
            for view, sample, own in zip(chunk, samples, tokens.half().cpu(), strict=True):
                maps = vars(sample.resized((width, height))).items()
                arrays = {name: values for name, values in maps if values is not None}
                self.cache.write(*view, {**arrays, "tokens": own.permute(1, 2, 0).numpy()})

    def _fixed_view(self, record: Record, number: int) -> Sample:
        rng = np.random.default_rng([zlib.crc32(record.name.encode()), number - PLAIN])
        return self._shape(record.read(), number, rng)

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        arrays = self.cache.read(*view)
        tokens = arrays.pop("tokens").transpose(2, 0, 1)
        return Sample(**arrays), tokens


def choose_views(recipe: Recipe, model: nn.Module) -> Views:
    part, spec = frozen_part(model), recipe.model
    # A frozen network without an identity is random, and differs with the seed.
    network = (part[1].identity or recipe.seed) if part else None
    if recipe.cache_tokens:
        fixed = recipe.augmentation.model_dump(exclude={"sensor"})
        context = (spec.input_size, spec.keep_aspect, spec.classes, fixed)
        return TokenViews(recipe, ArrayCache("tokens", network, *context))
    monocular = getattr(model, "monocular", None)
    if isinstance(monocular, MonocularDepth):
        weights = sum(float(value.double().sum()) for value in monocular.parameters())
        side = spec.options.get("monocular_side")
        return MonocularViews(recipe, ArrayCache("maps", network, weights, side, spec.input_size))
    return Views(recipe)
