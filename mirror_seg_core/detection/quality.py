"""Recognise pictures in which the network's silence means nothing."""

from __future__ import annotations

import cv2
import numpy as np

_DARK_LEVEL = 35
"""Of 255, for the brightest tenth of the picture. Lit rooms give 65 or more."""
_SATURATED_LEVEL, _GLARE_SHARE = 248, 0.4
"""Rooms with windows or lamps in view saturate up to a quarter of the picture."""
_WASHED_OUT_LEVEL = 210
"""For the darkest tenth."""
_LEAST_SHARPNESS = 0.15
"""Second over first differences, in mean squares. Sharp pictures give about 0.6, and a blur of
0.8% of the picture's width 0.1."""
_LEAST_GRADIENT = 4.0
"""A mean square in grey levels. Below it there is no edge whose sharpness could be told."""


def why_blind(grey: np.ndarray) -> str | None:
    """What is wrong with a small grey picture, as words that follow "the picture is"."""
    below = cv2.calcHist([grey], [0], None, [256], [0, 256]).cumsum() / grey.size
    if below[_DARK_LEVEL] > 0.9:
        return "too dark"
    if below[_SATURATED_LEVEL - 1] < 1 - _GLARE_SHARE or below[_WASHED_OUT_LEVEL] < 0.1:
        return "overexposed"
    # Each direction by itself, since motion blurs along one.
    for before, centre, after in (
        (grey[:-2], grey[1:-1], grey[2:]),
        (grey[:, :-2], grey[:, 1:-1], grey[:, 2:]),
    ):
        first = cv2.norm(before, after, cv2.NORM_L2SQR)
        # The squares of the second differences follow from those of single and double steps.
        second = 2 * sum(cv2.norm(centre, side, cv2.NORM_L2SQR) for side in (before, after)) - first
        if first > _LEAST_GRADIENT * grey.size and second < _LEAST_SHARPNESS * first:
            return "blurred"
    return None
