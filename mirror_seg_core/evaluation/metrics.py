"""Segmentation scores for one class. IoU, BER, accuracy and alarms are percentages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mirror_seg_core.datasets.masks import IGNORE

BETA_SQUARED = 0.3
ALARM_SHARE = 0.01
"""A frame without the class raises an alarm if more than this share of it is flagged."""


class FrameCounts(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    absolute_error: float
    """Between probability and truth, summed over the pixels."""


def count_frame(mask: np.ndarray, probability: np.ndarray, truth: np.ndarray) -> FrameCounts:
    hits, flagged, present = (int(np.count_nonzero(m)) for m in (mask & truth, mask, truth))
    error = float(np.abs(probability - truth).sum(dtype=np.float64))
    return FrameCounts(
        hits, flagged - hits, present - hits, mask.size - flagged - present + hits, error
    )


def count_class(
    mask: np.ndarray, probability: np.ndarray, labels: np.ndarray, index: int
) -> FrameCounts:
    """The same for one class of a map of labels, without the pixels that it marks to ignore."""
    known = labels != IGNORE
    return count_frame(mask[known], probability[known], labels[known] == index)


def scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Every metric for counts (..., 5); NaN where one is undefined."""
    tp, fp, fn, tn, error = np.moveaxis(counts.astype(float), -1, 0)
    pixels = tp + fp + fn + tn
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "iou": 100 * tp / (tp + fp + fn),
            "f_beta": (1 + BETA_SQUARED) * tp / ((1 + BETA_SQUARED) * tp + BETA_SQUARED * fn + fp),
            "mae": error / pixels,
            "ber": 100 * (1 - (tp / (tp + fn) + tn / (tn + fp)) / 2),
            "accuracy": 100 * (tp + tn) / pixels,
        }


def _mean(values: np.ndarray) -> float | None:
    defined = np.ravel(values)[~np.isnan(np.ravel(values))]
    return float(defined.mean()) if defined.size else None


def summarise(frames: Sequence[FrameCounts] | np.ndarray) -> dict[str, Any]:
    """`pooled` sums pixels over all frames; `per_image` averages the frames that show the class."""
    counts = np.asarray(frames, float).reshape(-1, 5)
    present = counts[:, 0] + counts[:, 2] > 0
    empty = counts[~present]
    sizeable = counts[counts[:, 0] + counts[:, 2] > ALARM_SHARE * counts[:, :4].sum(1)]
    return {
        "frames": len(counts),
        "frames_with_class": int(present.sum()),
        "pooled": {name: _mean(value) for name, value in scores(counts.sum(0)).items()},
        "per_image": {name: _mean(value) for name, value in scores(counts[present]).items()},
        "found_rate": _mean(100.0 * (sizeable[:, 0] >= sizeable[:, 2])),
        "alarm_rate": _mean(100.0 * (empty[:, 1] > ALARM_SHARE * empty[:, :4].sum(1))),
    }


def bootstrap(
    frames: Sequence[FrameCounts], groups: Sequence[str], draws: int = 1000
) -> dict[str, Any]:
    """95% intervals in the shape of `summarise`, from resampling whole groups of frames."""
    counts, rng = np.asarray(frames, float), np.random.default_rng(0)
    names, group_of = np.unique(groups, return_inverse=True)
    summaries = []
    for _ in range(draws):
        picks = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        summaries.append(summarise(np.repeat(counts, picks[group_of], axis=0)))

    def interval(values: list[float | None]) -> list[float] | None:
        defined = [value for value in values if value is not None]
        return np.percentile(defined, [2.5, 97.5]).tolist() if defined else None

    intervals: dict[str, Any] = {
        kind: {name: interval([s[kind][name] for s in summaries]) for name in summaries[0][kind]}
        for kind in ("pooled", "per_image")
    }
    rates = ("found_rate", "alarm_rate")
    return intervals | {name: interval([s[name] for s in summaries]) for name in rates}
