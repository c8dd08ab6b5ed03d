"""How the camera moved between two frames, roughly, from the frames alone.

A reflection moves just as a real scene does, so this works while a mirror fills the view.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.patches import Patches, find_patches, inverse_grid

_SIZE = (64, 48)
_MIDDLE = np.s_[12:36, 14:50]
_WINDOW = cv2.createHanningWindow(_SIZE, cv2.CV_32F)
_GUESS_WEIGHTS = np.repeat([2.0, 10.0], 3)
"""As how many patches the guessed step and turn count."""
_LEAST_LIKENESS = 0.5
_LONGEST_STEP_M = 0.35
_STILL = 0.03
"""In metres and radians."""


@dataclass(frozen=True)
class Motion:
    """A point p of the new frame lay at `rotation @ p + step` in the one before."""

    rotation: np.ndarray
    step: np.ndarray


class Odometer:
    """Starts at a first frame. `rgb` should be small already."""

    def __init__(self, rgb: np.ndarray, depth: np.ndarray) -> None:
        self._grey = self._anchor = _grey(rgb)
        self._inverse = inverse_grid(depth)
        self._since_anchor = np.zeros(6)

    def step(
        self, rgb: np.ndarray, depth: np.ndarray, intrinsics: Intrinsics, guess_m: float
    ) -> Motion | None:
        """`guess_m` is the advance to assume where depth does not tell.

        Gives None after a cut, or once the view has changed by itself, as when a door has opened.
        """
        grey, inverse = _grey(rgb), inverse_grid(depth)
        # phaseCorrelate writes its window into the pictures.
        (right, down), response = cv2.phaseCorrelate(self._grey.copy(), grey.copy(), _WINDOW)
        if not response > 0.1:
            right = down = 0
        pitch = down / _SIZE[1] * depth.shape[0] / intrinsics.fy
        yaw = -right / _SIZE[0] * depth.shape[1] / intrinsics.fx
        guess = np.array([0, 0, guess_m, pitch, yaw, 0])
        change = _fit_motion(self._inverse, inverse, find_patches(depth, intrinsics), guess)

        # A slow change shows only against the picture from where the camera last moved.
        anchor = np.roll(self._anchor, (round(down), round(right)), (0, 1))
        if _likeness(anchor[_MIDDLE], grey[_MIDDLE]) < _LEAST_LIKENESS:
            return None
        self._since_anchor += change
        if np.abs(self._since_anchor).max() > _STILL:
            self._anchor, self._since_anchor = grey, np.zeros(6)
        self._grey, self._inverse = grey, inverse
        return Motion(cv2.Rodrigues(change[3:])[0], change[:3])


def _grey(rgb: np.ndarray) -> np.ndarray:
    grey = cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _SIZE).astype(np.float32)
    return cv2.GaussianBlur(grey, (3, 3), 0)


def _likeness(first: np.ndarray, second: np.ndarray) -> float:
    """1 for equal pictures, also for blank ones with noise, and about 0 for unrelated ones."""
    return float(1 - (first - second).var() / (first.var() + second.var() + 30))


def _fit_motion(
    before: np.ndarray, now: np.ndarray, patches: Patches, guess: np.ndarray
) -> np.ndarray:
    """The step and the turn (6 values) that best explain by how much each patch came nearer."""
    earlier, later = (inverse[1:-1, 1:-1][patches.flat] for inverse in (before, now))
    # In metres along its normal, so that the near floor does not outweigh the far wall.
    unit = earlier * np.sqrt((patches.planes**2).sum(0))
    terms = np.vstack([earlier * patches.planes, np.cross(patches.rays, patches.planes, axis=0)])
    known = np.abs(later - earlier) < _LONGEST_STEP_M * unit
    terms, changes, motion = (terms / unit)[:, known], ((later - earlier) / unit)[known], guess
    for tolerance in (0.2, 0.09, 0.04):
        weighted = terms / (1 + ((changes - motion @ terms) / tolerance) ** 2)
        motion = np.linalg.solve(
            weighted @ terms.T + np.diag(_GUESS_WEIGHTS),
            weighted @ changes + _GUESS_WEIGHTS * guess,
        )
    return motion
