"""Where training examples come from: files read live, or with a frozen network's work cached."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import cv2
import numpy as np
import torch
from torch import nn

from mirror_seg_core.datasets.samples import Record, Sample
from mirror_seg_core.detection.preprocessing import resize_colour
from mirror_seg_core.files import read_rgb
from mirror_seg_core.models import hub
from mirror_seg_core.models.base import SegmentationModel
from mirror_seg_core.models.card import PATCH
from mirror_seg_core.models.catalogue import MONOCULAR_HEAD
from mirror_seg_core.models.realtime.network import DETAIL
from mirror_seg_core.models.satnet.monocular import MonocularDepth, RealtimeDepth
from mirror_seg_core.progress import progress_bar
from mirror_seg_core.training.augmentation import augment
from mirror_seg_core.training.cache import ArrayCache
from mirror_seg_core.training.recipe import Recipe

View = tuple[Record, int]
PLAIN = -1
"""The number of a record's view without augmentation."""
_MADE_UP_SIDE = 154
_MADE_UP_MEDIAN_M = 2.5


class Views:
    """Reads and augments a frame on every draw."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._estimates = ArrayCache("made-up depth", MONOCULAR_HEAD.read_bytes())

    @torch.inference_mode()
    def prepare(self, views: Sequence[View], model: nn.Module, device: torch.device) -> None:
        """Compute whatever `get` needs for these views and does not have yet."""
        records = dict.fromkeys(record for record, _ in views if self.makes_up_depth(record))
        if missing := [record for record in records if not self._estimates.holds(record, 0)]:
            estimator = RealtimeDepth(pretrained=True).to(device).eval()
            for record in progress_bar(missing, "Made-up depth"):
                rgb = resize_colour(read_rgb(record.image), (_MADE_UP_SIDE, _MADE_UP_SIDE))
                depth = 1 / estimator(_as_batch([rgb], device))[0, 0]
                depth *= _MADE_UP_MEDIAN_M / depth.median()
                self._estimates.write(record, 0, {"depth": depth.cpu().numpy()})

    def makes_up_depth(self, record: Record) -> bool:
        """If so, its sample's `depth` is an estimate of the true surfaces from colour."""
        return record.depth is None and self.recipe.augmentation.made_up_depth > 0

    def _read(self, record: Record) -> Sample:
        sample = record.read()
        if not self.makes_up_depth(record):
            return sample
        estimate = self._estimates.read(record, 0)["depth"]
        return replace(sample, depth=cv2.resize(estimate, sample.labels.shape[::-1]))

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        """The sample, and the frozen network's output for it, channels first, if that is kept."""
        return self._shape(self._read(view[0]), view[1], rng), None

    def _shape(self, sample: Sample, number: int, rng: np.random.Generator) -> Sample:
        if number == PLAIN:
            return sample.resized(self.recipe.model, self.recipe.model.input_size)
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
        super().prepare(views, model, device)
        records = dict.fromkeys(record for record, _ in views)
        missing = [record for record in records if not self.cache.holds(record, 0)]
        for record in progress_bar(missing, "Monocular depth"):
            rgb = read_rgb(record.image)
            shrink = min(1, min(self.recipe.model.input_size) / min(rgb.shape[:2]))
            rgb = resize_colour(rgb, (round(rgb.shape[1] * shrink), round(rgb.shape[0] * shrink)))
            estimate = model.get_submodule("monocular")(_as_batch([rgb], device))[0, 0]
            self.cache.write(record, 0, {"map": (estimate * 255).byte().cpu().numpy()})

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        sample = self._read(view[0])
        stored = self.cache.read(view[0], 0)["map"].astype(np.float32) / 255
        sample = replace(sample, monocular=cv2.resize(stored, sample.labels.shape[::-1]))
        sample = self._shape(sample, view[1], rng)
        return sample, np.asarray(sample.monocular)[None]


class TokenViews(Views):
    """Keeps fixed views with their backbone tokens, at the size that the decoder reads."""

    def __init__(self, recipe: Recipe, cache: ArrayCache) -> None:
        super().__init__(recipe)
        self.cache = cache

    @torch.no_grad()
    def prepare(self, views: Sequence[View], model: nn.Module, device: torch.device) -> None:
        missing = [view for view in dict.fromkeys(views) if not self.cache.holds(*view)]
        if not missing:
            return
        super().prepare(missing, model, device)
        spec = self.recipe.model
        backbone: Callable[[torch.Tensor], torch.Tensor] = model.get_submodule("backbone")
        if self.recipe.cache_tokens == "int8":
            from mirror_seg_core.detection.engines.conversion import int8_backbone

            backbone = int8_backbone(model.get_submodule("backbone"), spec.input_size)
        width, height = (DETAIL * round(side / PATCH) for side in spec.input_size)
        for record, own in groupby(progress_bar(missing, "Backbone tokens"), itemgetter(0)):
            whole, numbers = self._read(record), [number for _, number in own]
            samples = [self._shape(whole, n, _fixed_generator(record, n)) for n in numbers]
            batch = backbone(_as_batch([sample.rgb for sample in samples], device)).half().cpu()
            for number, sample, tokens in zip(numbers, samples, batch, strict=True):
                maps = vars(sample.resized(spec, (width, height))).items()
                arrays = {name: values for name, values in maps if values is not None}
                arrays["tokens"] = tokens.permute(1, 2, 0).numpy()
                self.cache.write(record, number, arrays)

    def get(self, view: View, rng: np.random.Generator) -> tuple[Sample, np.ndarray | None]:
        arrays = self.cache.read(*view)
        tokens = arrays.pop("tokens").transpose(2, 0, 1)
        return Sample(**arrays), tokens


def _fixed_generator(record: Record, number: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(record.name.encode()), number - PLAIN])


def _fingerprint(network: nn.Module) -> str:
    return hub.fingerprint(value.cpu().numpy() for value in network.state_dict().values())


def choose_views(recipe: Recipe, model: SegmentationModel) -> Views:
    spec = recipe.model
    if recipe.cache_tokens:
        backbone = model.get_submodule("backbone")
        weights = _fingerprint(backbone)
        tokens = weights, backbone.layers, backbone.class_token, recipe.cache_tokens
        fixed = recipe.augmentation.model_dump(exclude={"sensor", "no_return", "open_space"})
        fixed["made_up_depth"] = bool(fixed["made_up_depth"])
        context = spec.input_size, spec.keep_aspect, spec.classes, fixed
        return TokenViews(recipe, ArrayCache("tokens", *tokens, *context))
    monocular = getattr(model, "monocular", None)
    if isinstance(monocular, MonocularDepth):
        weights = _fingerprint(monocular)
        side = spec.options.get("monocular_side")
        return MonocularViews(recipe, ArrayCache("maps", weights, side, spec.input_size))
    return Views(recipe)
