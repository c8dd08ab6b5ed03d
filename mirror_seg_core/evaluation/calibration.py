"""Choose a model's thresholds on labelled frames, so that it raises few enough alarms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.detection.masks import decide
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.evaluation.metrics import count_class, summarise
from mirror_seg_core.evaluation.scoring import Evaluation
from mirror_seg_core.geometry.depth import resize_nearest
from mirror_seg_core.models.card import ModelCard
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.progress import progress_bar

_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999)
_EXTENT_RATIOS = (0.2, 0.3, 0.4, 0.5)


class Answer(NamedTuple):
    """A frame's probabilities and labels, both at the network's resolution."""

    probabilities: np.ndarray
    labels: np.ndarray
    labelled: list[bool]


def collect_answers(evaluation: Evaluation, records: Sequence[Record]) -> list[Answer]:
    """A frame with depth gives two: as it was recorded, and through a simulated sensor."""
    predictor, through_sensor = evaluation.predictor, replace(evaluation, depth="sensor")

    def answer(task: tuple[Evaluation, Record]) -> Answer:
        sample = task[0].read(task[1])
        probabilities = predictor.run(*predictor.inputs(sample.rgb, sample.depth))
        labels = resize_nearest(sample.labels, probabilities.shape[:0:-1])
        return Answer(probabilities, labels, task[1].labelled)

    tasks = [(evaluation, r) for r in records] + [(through_sensor, r) for r in records if r.depth]
    running = progress_bar(overlapped(answer, tasks), "Running", total=len(tasks))
    return [future.result() for _, future in running]


def score(
    answers: Sequence[Answer], index: int, threshold: float, extent_ratio: float
) -> dict[str, Any]:
    counts = []
    for probabilities, labels, labelled in answers:
        if labelled[index]:
            mask = decide(probabilities[index], labels.shape[::-1], threshold, extent_ratio)
            counts.append(count_class(mask, probabilities[index], labels, index))
    return summarise(counts)


def calibrate(card: ModelCard, answers: Sequence[Answer], alarms: Mapping[str, float]) -> ModelCard:
    """Give each class of `alarms` the lowest threshold whose alarms stay within that percentage.

    The classes share the extent ratio with which the first of them then has the best IoU.
    """
    first = next(iter(alarms))
    ratios = {
        ratio: _lowest(card, answers, first, alarms[first], ratio) for ratio in _EXTENT_RATIOS
    }
    ratio = max(ratios, key=lambda option: ratios[option][1])
    chosen = {name: card.threshold_of(name) for name in card.classes[1:]}
    chosen |= {name: _lowest(card, answers, name, most, ratio)[0] for name, most in alarms.items()}
    threshold = chosen.pop(card.classes[1])
    return card.model_copy(
        update={"threshold": threshold, "class_thresholds": chosen, "extent_ratio": ratio}
    )


def _lowest(
    card: ModelCard, answers: Sequence[Answer], name: str, most_alarms: float, extent_ratio: float
) -> tuple[float, float]:
    """The threshold, or the highest if none will do, and its mean of pooled and per-image IoU."""
    for threshold in _THRESHOLDS:
        scores = score(answers, card.classes.index(name), threshold, extent_ratio)
        if scores["alarm_rate"] is None or not scores["frames_with_class"]:
            raise MirrorSegError(f"Give labelled frames both with and without {name}.")
        if scores["alarm_rate"] <= most_alarms:
            break
    return threshold, (scores["pooled"]["iou"] + scores["per_image"]["iou"]) / 2
