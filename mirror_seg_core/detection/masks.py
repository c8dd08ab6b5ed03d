"""Decide for whole regions which pixels are flagged."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.models.card import ModelSpec


def decide(
    probability: np.ndarray,
    size: tuple[int, int],
    threshold: float,
    extent_ratio: float,
) -> np.ndarray:
    """A bool mask of (width, height): regions above `threshold * extent_ratio` whose core
    exceeds `threshold`. A sure mirror is then covered to its edge, and a faint blob is dropped.
    """
    extent = threshold * extent_ratio
    count, labels = cv2.connectedComponents((probability > extent).view(np.uint8))
    kept = np.zeros(count, bool)
    kept[labels[probability > threshold]] = True
    if not kept.any():
        return np.zeros(size[::-1], bool)
    kept[0] = True
    return cv2.resize(probability * kept[labels], size) > extent


def class_masks(
    spec: ModelSpec, probabilities: np.ndarray, size: tuple[int, int]
) -> dict[str, np.ndarray]:
    """The mask of each class but the background, by the model's own thresholds."""
    return {
        name: decide(probability, size, spec.threshold_of(name), spec.extent_ratio)
        for name, probability in zip(spec.classes[1:], probabilities[1:], strict=True)
    }
