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
_FIRST, _SECOND = np.array([[-1, 0, 1]], np.float32), np.array([[1, -2, 1]], np.float32)


def why_blind(thumbnail: np.ndarray) -> str | None:
    """What is wrong with a small grey picture, as words that follow "the picture is"."""
    below = np.bincount(thumbnail.ravel(), minlength=256).cumsum() / thumbnail.size
    if below[_DARK_LEVEL] > 0.9:
        return "too dark"
    if below[_SATURATED_LEVEL - 1] < 1 - _GLARE_SHARE or below[_WASHED_OUT_LEVEL] < 0.1:
        return "overexposed"
    # Each direction by itself, since motion blurs along one.
    for first, second in ((_FIRST, _SECOND), (_FIRST.T, _SECOND.T)):
        gradient = _mean_square(thumbnail, first)
        if (
            gradient > _LEAST_GRADIENT
            and _mean_square(thumbnail, second) < _LEAST_SHARPNESS * gradient
        ):
            return "blurred"
    return None


def _mean_square(picture: np.ndarray, kernel: np.ndarray) -> float:
    return cv2.norm(cv2.filter2D(picture, cv2.CV_16S, kernel), cv2.NORM_L2SQR) / picture.size
