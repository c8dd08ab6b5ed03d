"""Run a model over a labelled set and score it at the labels' resolution."""

from __future__ import annotations

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import cv2
import numpy as np

from mirror_seg_core.datasets.labels.choice import origin_warnings
from mirror_seg_core.datasets.samples import Record, Sample
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.detection.masks import class_masks
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.detection.preprocessing import network_inputs
from mirror_seg_core.evaluation.corruptions import CORRUPTIONS
from mirror_seg_core.evaluation.metrics import FrameCounts, bootstrap, count_class, summarise
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.progress import progress_bar

CLEAN = "clean"
Counts = dict[str, dict[str, dict[Record, FrameCounts]]]
"""Condition, then class, then each frame that is labelled for the class."""


@dataclass(frozen=True)
class Evaluation:
    """`threshold` replaces the checkpoint's region rule by a plain cut, as in the papers."""

    predictor: Predictor
    depth: Literal["recorded", "sensor", "none"] = "recorded"
    threshold: float | None = None
    corruptions: bool = False

    def read(self, record: Record) -> Sample:
        sample = record.read()
        if self.depth == "sensor":
            return replace(sample, depth=measure(sample, _seeded(record)))
        return replace(sample, depth=0 * sample.depth) if self.depth == "none" else sample

    def masks(self, probabilities: np.ndarray, size: tuple[int, int]) -> dict[str, np.ndarray]:
        card = self.predictor.card
        if self.threshold is not None:
            plain = {"threshold": self.threshold, "extent_ratio": 1, "class_thresholds": {}}
            card = card.model_copy(update=plain)
        return class_masks(card, probabilities, size)

    def count(self, records: Sequence[Record]) -> Counts:
        counts: Counts = defaultdict(lambda: defaultdict(dict))
        counting = overlapped(self._count_one, records)
        for record, frame in progress_bar(counting, "Scoring", total=len(records), unit="frame"):
            for (condition, name), counted in frame.result().items():
                counts[condition][name][record] = counted
        return counts

    def _count_one(self, record: Record) -> dict[tuple[str, str], FrameCounts]:
        sample, card = self.read(record), self.predictor.card
        size = sample.labels.shape[1], sample.labels.shape[0]
        conditions = {CLEAN: self.predictor.inputs(sample.rgb, sample.depth)}
        if self.corruptions:
            whole = card.depth_scaling(sample.depth)
            for name, spoil in CORRUPTIONS.items():
                conditions[name] = network_inputs(card, sample.rgb, spoil(whole, _seeded(record)))
        counts = {}
        for condition, inputs in conditions.items():
            probabilities = self.predictor.run(*inputs)
            for k, (name, mask) in enumerate(self.masks(probabilities, size).items(), 1):
                if record.labelled[k]:
                    probability = cv2.resize(probabilities[k], size)
                    counts[condition, name] = count_class(mask, probability, sample.labels, k)
        return counts

    def summary(self, counts: Counts) -> dict[str, Any]:
        spoilt = [condition for condition in CORRUPTIONS if condition in counts]
        classes = {
            name: {
                **summarise([*frames.values()]),
                "intervals_95": bootstrap([*frames.values()], [r.group or r.name for r in frames]),
                "corruptions": {k: summarise([*counts[k][name].values()]) for k in spoilt},
                "subjects": _by_subject(frames),
            }
            for name, frames in counts[CLEAN].items()
        }
        pooled = [each["pooled"]["iou"] for each in classes.values() if each["frames_with_class"]]
        return {
            "model": self.predictor.checkpoint.name,
            "engine": self.predictor.engine.description,
            "depth": self.depth,
            "threshold": self.threshold,
            "classes": classes,
            "label_warnings": origin_warnings({r for each in counts[CLEAN].values() for r in each}),
            "mean_pooled_iou": float(np.mean(pooled)) if pooled else None,
            "subjects": next(iter(classes.values()))["subjects"],
        }


def _seeded(record: Record) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(record.name.encode()))


def _by_subject(frames: dict[Record, FrameCounts]) -> dict[str, Any]:
    """Scores by tag and, for rendered sets, by the fixture that the camera looked at."""
    subjects = defaultdict(list)
    for record, frame in frames.items():
        for tag in record.tags:
            subjects[tag].append(frame)
        meta = record.image.parent.parent / "meta" / f"{record.image.stem}.json"
        if record.true_depth and meta.is_file():
            subjects[json.loads(meta.read_text())["subject"]].append(frame)
    return {name: summarise(subjects[name]) for name in sorted(subjects)}
