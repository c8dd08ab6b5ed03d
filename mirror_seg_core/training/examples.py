"""The stream of training examples. Example N depends only on the seed and N, so a run resumes."""

from __future__ import annotations

from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import foreground
from mirror_seg_core.datasets.samples import Record, Sample
from mirror_seg_core.datasets.sensor import degrade, seen_through, with_open_space, without_returns
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.training.bundled import REHEARSAL_SET, bundled_records
from mirror_seg_core.training.recipe import Recipe
from mirror_seg_core.training.views import PLAIN, View, Views

Batch = dict[str, torch.Tensor]
_FEWEST_SCENES = 4
"""With fewer, holding out a whole scene would cost too many of the frames."""
_REHEARSAL_VIEWS = 2


def _records(recipe: Recipe, path: Path) -> list[Record]:
    return find_records(path, recipe.model.classes, recipe.model.depth_scaling.kind)


def split_records(recipe: Recipe, path: Path) -> tuple[list[Record], list[Record]]:
    """A folder's frames to train on, and those to hold out. Names are taken to sort by time."""
    records = _records(recipe, path)
    if not recipe.hold_out:
        return records, []
    if len(records) < 2:
        raise MirrorSegError(f"{path} has one labelled frame, so none can be held out; add more.")
    scenes = [r.name.rpartition("/")[0] or r.group or r.name for r in records]
    if len(set(scenes)) < _FEWEST_SCENES:
        scenes = [record.name for record in records]
    distinct = list(dict.fromkeys(scenes))
    count = np.clip(round(recipe.hold_out * len(distinct)), 1, len(distinct) - 1)
    last = set(distinct[-count:])
    held_out = [record for record, scene in zip(records, scenes, strict=True) if scene in last]
    names = {record.name for record in held_out}
    return [record for record in records if record.name not in names], held_out


def training_views(recipe: Recipe, root: Path) -> list[View]:
    """One epoch. Every mask is read here, so that a bad one is named before training starts."""
    views: list[View] = []
    any_foreground = False
    for source in recipe.train:
        records, _ = split_records(recipe, root / source.path)
        if source.tag and not (records := [r for r in records if source.tag in r.tags]):
            raise MirrorSegError(
                f"No frame of {source.path} has the tag {source.tag}; add it to index.csv."
            )
        for record in records[:: source.every]:
            shows_some = bool(foreground(record.read_labels()).any())
            any_foreground |= shows_some
            count = (source.foreground_views if shows_some else None) or source.views
            views += [(record, number) for number in range(count)] * source.repeats
    if not any_foreground and not recipe.start_from:
        raise MirrorSegError(f"Every mask under {root} is empty; foreground must be above 0.")
    return _with_rehearsal(recipe, views) if recipe.rehearsal else views


def _with_rehearsal(recipe: Recipe, views: list[View]) -> list[View]:
    """Whichever part falls short of its share is repeated."""
    records = bundled_records(REHEARSAL_SET, recipe.model.classes)
    rehearsed = [(record, number) for number in range(_REHEARSAL_VIEWS) for record in records]
    if not rehearsed:
        return views
    shares = 1 - recipe.rehearsal, recipe.rehearsal
    parts = list(zip((views, rehearsed), shares, strict=True))
    total = max(len(part) / share for part, share in parts)
    return [view for part, share in parts for view in islice(cycle(part), round(total * share))]


def validation_views(recipe: Recipe, root: Path) -> list[View]:
    if recipe.validation is None:
        return []
    return [(record, PLAIN) for record in _records(recipe, root / recipe.validation)]


class Examples(Dataset[Batch]):
    """With `training`, indices run on through reshuffled epochs."""

    def __init__(self, source: Views, views: list[View], training: bool) -> None:
        self.source, self.views, self.training = source, views, training
        self._epoch, self._order = -1, np.arange(len(views))

    def __getitem__(self, index: int) -> Batch:
        recipe = self.source.recipe
        epoch, position = divmod(index, len(self.views))
        if self.training and epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([recipe.seed, 0, epoch]).permutation(
                len(self.views)
            )
        rng = np.random.default_rng([recipe.seed, 1, index])
        record, number = self.views[self._order[position]]
        sample, frozen = self.source.get((record, number), rng)
        opens = self.training and recipe.augmentation.open_space and record.true_depth is None
        if opens and sample.depth.any() and rng.random() < recipe.augmentation.open_space:
            sample = replace(sample, depth=with_open_space(sample.depth, rng))
        if self.source.makes_up_depth(record):
            kept = self.training and rng.random() < recipe.augmentation.made_up_depth
            sample = replace(sample, depth=seen_through(sample, rng) if kept else 0 * sample.depth)
        if self.training:
            sample = self._as_measured(sample, rng)
        example = {
            "image": torch.from_numpy(sample.rgb).permute(2, 0, 1) / 255,
            "depth": torch.from_numpy(recipe.model.depth_scaling(sample.depth))[None].float(),
            "labels": torch.from_numpy(sample.labels),
            "labelled": torch.tensor(record.labelled),
            "true_depth": torch.from_numpy(sample.true_depth),
        }
        if frozen is not None:
            example["frozen"] = torch.from_numpy(frozen)
        return example

    def _as_measured(self, sample: Sample, rng: np.random.Generator) -> Sample:
        settings = self.source.recipe.augmentation
        if not sample.depth.any():
            return sample
        if settings.sensor:
            sample = degrade(sample, rng)
        if rng.random() < settings.no_return:
            sample = replace(sample, depth=without_returns(sample, rng))
        return sample
