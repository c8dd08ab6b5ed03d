"""Recognise pictures in which the network's silence means nothing."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

_DARK_LEVEL = 35
"""Of 255, for the brightest tenth of the picture. Lit rooms give 65 or more."""
_SATURATED_LEVEL, _GLARE_SHARE = 248, 0.4
"""Rooms with windows or lamps in view saturate up to a quarter of the picture."""
_WASHED_OUT_LEVEL = 210
"""For the darkest tenth."""
_BLANK_LEVELS = 3
"""Between the darkest and the brightest hundredth."""
_LEAST_SHARPNESS = 0.15
"""Sharp pictures give about 0.6, and a blur of 0.8% of the picture's width 0.1."""
_LEAST_GRADIENT = 4.0
"""A mean square in grey levels. Below it there is no edge whose sharpness could be told."""
_DIMMED_SHARE, _BLURRED_SHARE = 0.4, 0.5


@dataclass(frozen=True)
class Quality:
    brightness: int
    """The grey level that a tenth of the picture exceeds."""
    sharpness: float
    """Second over first differences, in mean squares, along the more blurred of x and y."""
    blind: str | None
    """What keeps the network from judging it, as words that follow "the picture is"."""

    def is_much_worse_than(self, other: Quality) -> bool:
        return (
            self.brightness < _DIMMED_SHARE * other.brightness
            or self.sharpness < _BLURRED_SHARE * min(other.sharpness, 1)
        )


def measure_quality(grey: np.ndarray) -> Quality:
    """Of a frame's thumbnail."""
    below = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum() / grey.size
    darkest, dark, bright, brightest = below.searchsorted((0.01, 0.1, 0.9, 0.99)).tolist()
    sharpness = min(
        _sharpness(grey[:-2], grey[1:-1], grey[2:]),
        _sharpness(grey[:, :-2], grey[:, 1:-1], grey[:, 2:]),
    )
    faults = {
        "too dark": bright <= _DARK_LEVEL,
        "overexposed": below[_SATURATED_LEVEL - 1] < 1 - _GLARE_SHARE or dark > _WASHED_OUT_LEVEL,
        "blank": brightest - darkest <= _BLANK_LEVELS,
        "blurred": sharpness < _LEAST_SHARPNESS,
    }
    return Quality(bright, sharpness, next(filter(faults.get, faults), None))


def _sharpness(before: np.ndarray, centre: np.ndarray, after: np.ndarray) -> float:
    first = cv2.norm(before, after, cv2.NORM_L2SQR)
    # The squares of the second differences follow from those of single and double steps.
    second = 2 * sum(cv2.norm(centre, side, cv2.NORM_L2SQR) for side in (before, after)) - first
    return second / first if first > _LEAST_GRADIENT * centre.size else np.inf
