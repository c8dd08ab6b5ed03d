"""A 360-degree 2D lidar, which mirrors and glass fool."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)
RANGE_MIN_M, RANGE_MAX_M = 0.12, 12.0
_NOISE_M = 0.01
_DROPOUT_SHARE = 0.005
_HEAD_ON_COSINE = np.cos(np.radians(1.5))
"""A beam this square to a pane comes straight back from it."""


class Beams(NamedTuple):
    """What perfect beams meet, as arrays (scans, beams). Lengths are in metres."""

    first: np.ndarray
    """To the first surface, mirrors and glass included."""
    through: np.ndarray
    """To the first matte surface, by way of mirrors and glass."""
    reflected: np.ndarray
    """Whether a mirror turned the beam."""
    on_pane: np.ndarray
    """Whether the first surface is a mirror or glass."""
    cosine: np.ndarray
    """Of the angle of incidence there."""


def draw_loss(rng: np.random.Generator) -> float:
    """The share of beams that a lidar loses on panes: none, all, or some."""
    return float(rng.choice([0, 1, rng.uniform(0.2, 0.8)], p=[0.5, 0.15, 0.35]))


def measure_ranges(beams: Beams, loss: float, rng: np.random.Generator) -> np.ndarray:
    """float32 metres, with +inf for no return."""
    lost = rng.random(beams.first.shape) < np.where(beams.on_pane, loss, _DROPOUT_SHARE)
    ranges = np.where(lost, np.inf, beams.through)
    ranges = np.where(beams.on_pane & (beams.cosine > _HEAD_ON_COSINE), beams.first, ranges)
    ranges += rng.normal(0, _NOISE_M, ranges.shape)
    return np.where(ranges < RANGE_MAX_M, ranges, np.inf).astype(np.float32)
