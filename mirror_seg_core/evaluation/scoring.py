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
from tqdm import tqdm

from mirror_seg_core.datasets.samples import Record, Sample
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.detection.masks import decide
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.evaluation.corruptions import CORRUPTIONS
from mirror_seg_core.evaluation.metrics import FrameCounts, bootstrap, count_frame, summarise
from mirror_seg_core.overlap import overlapped

CLEAN = "clean"
Counts = dict[str, dict[str, list[FrameCounts]]]
"""Condition, then class, then frame."""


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

    def masks(self, probabilities: np.ndarray, size: tuple[int, int]) -> list[np.ndarray]:
        """One for each foreground class. With several, the likeliest class wins."""
        if len(probabilities) > 2 and self.threshold is None:
            winner = np.argmax([cv2.resize(each, size) for each in probabilities], axis=0)
            return [winner == k for k in range(1, len(probabilities))]
        card = self.predictor.card
        rule = (
            (card.threshold, card.extent_ratio) if self.threshold is None else (self.threshold, 1)
        )
        return [decide(each, size, *rule) for each in probabilities[1:]]

    def count(self, records: Sequence[Record]) -> Counts:
        counts: Counts = defaultdict(lambda: defaultdict(list))
        counting = overlapped(self._count_one, records)
        for _, frame in tqdm(counting, "Scoring", len(records), unit="frame", disable=None):
            for (condition, name), counted in frame.result().items():
                counts[condition][name].append(counted)
        return counts

    def _count_one(self, record: Record) -> dict[tuple[str, str], FrameCounts]:
        sample, classes = self.read(record), self.predictor.card.classes
        size = sample.labels.shape[1], sample.labels.shape[0]
        rgb, depth = self.predictor.inputs(sample.rgb, sample.depth)
        conditions = {CLEAN: depth}
        if self.corruptions:
            whole = self.predictor.card.depth_scaling(sample.depth)
            for name, spoil in CORRUPTIONS.items():
                spoilt = spoil(whole, _seeded(record))
                conditions[name] = self.predictor.resize_depth(spoilt, depth.shape[::-1])
        counts = {}
        for condition, seen in conditions.items():
            probabilities = self.predictor.run(rgb, seen)
            for k, mask in enumerate(self.masks(probabilities, size), 1):
                probability = cv2.resize(probabilities[k], size)
                counts[condition, classes[k]] = count_frame(mask, probability, sample.labels == k)
        return counts

    def summary(self, records: Sequence[Record], counts: Counts) -> dict[str, Any]:
        groups = [record.group or record.name for record in records]
        classes = {
            name: {
                **summarise(frames),
                "intervals_95": bootstrap(frames, groups),
                "corruptions": {k: summarise(counts[k][name]) for k in CORRUPTIONS if k in counts},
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
            "mean_pooled_iou": float(np.mean(pooled)) if pooled else None,
            "subjects": _by_subject(records, next(iter(counts[CLEAN].values()))),
        }


def _seeded(record: Record) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(record.name.encode()))


def _by_subject(records: Sequence[Record], frames: Sequence[FrameCounts]) -> dict[str, Any]:
    """For rendered sets: the first class's scores by the fixture that the camera looked at."""
    subjects = defaultdict(list)
    for record, frame in zip(records, frames, strict=True):
        meta = record.image.parent.parent / "meta" / f"{record.image.stem}.json"
        if record.true_depth and meta.is_file():
            subjects[json.loads(meta.read_text())["subject"]].append(frame)
    return {name: summarise(subjects[name]) for name in sorted(subjects)}
