"""Make a chosen plane precise."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.geometry.planes.evidence import Evidence, closeness

_OFFSET_WEIGHTS = np.array([1, 0.57, 0.3, 0.14, 0.05, 0.015])
"""By the number of samples from a spoke's step, or from its start. A frame counts most."""
_UPRIGHT_WEIGHT, _SQUARE_WEIGHT, _DAMPING = 0.1, 0.2, 1e-3
"""Of the priors, in samples."""
_SQUARE_TANGENT = 0.25
"""A plane is drawn parallel to a wall within this angle of it."""
_RIM_M = (0.03, 0.7)
"""How far a cabinet or a leaning mirror may stand out from its wall."""
_RIM_NOISE_SHARE = 0.003
_RIM_SHARE = 0.15
"""Of the spokes, that must show the rim."""
_RIM_SPREAD_M = 0.02
_RIM_LIMIT_SHARE = 0.8
"""Of the way from the wall to the camera."""
_STEEPEST_LEAN, _LEAN_DAMPING_M2 = 0.25, 0.1
_ON_WALL_TOLERANCES = 0.75


def refine(plane: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Least squares on the supporting samples. Where they leave it open, the plane is drawn
    upright, and parallel to a wall that it nearly follows."""
    border, axes = evidence.border, evidence.axes
    rays = border.rays.reshape(-1, 3).astype(float)
    from_step = np.abs(np.arange(len(_OFFSET_WEIGHTS))[:, None] - np.maximum(border.steps, 0))
    weights = (closeness(evidence.misfit(plane[None])[..., 0]) * _OFFSET_WEIGHTS[from_step]).ravel()
    residual = border.inverse.ravel() - rays @ plane
    residual[weights == 0] = 0
    prior = _UPRIGHT_WEIGHT * axes.down * axes.down[:, None]
    facing = np.abs(axes.walls @ plane)
    if facing.min() < _SQUARE_TANGENT * facing.max():
        along = axes.walls[facing.argmin()]
        prior += _SQUARE_WEIGHT * axes.squareness * along * along[:, None]
    weighted = rays.T * weights
    normal_matrix = weighted @ rays + prior + _DAMPING * np.eye(3)
    return plane + cv2.invert(normal_matrix)[1] @ (weighted @ residual - prior @ plane)


def move_to_rim(wall: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Move a wall's plane forward to the rim of a cabinet or a leaning mirror, if one shows."""
    rays, inverse, down = evidence.border.rays[0], evidence.border.inverse[0], evidence.axes.down
    distance = 1 / np.sqrt(wall @ wall)
    ahead = distance * (1 - rays @ wall / inverse)
    rim = (ahead > _RIM_M[0] + _RIM_NOISE_SHARE * distance) & (ahead < _RIM_M[1])
    if np.count_nonzero(rim) >= _RIM_SHARE * len(rim):
        rim &= (np.abs(evidence.misfit(wall[None])[1:, :, 0]) < _ON_WALL_TOLERANCES).any(0)
    if np.count_nonzero(rim) < _RIM_SHARE * len(rim):
        return wall
    drops, ahead = rays[rim] @ down / inverse[rim], ahead[rim]
    centred = drops - drops.mean()
    lean = np.clip(centred @ ahead / (centred @ centred + _LEAN_DAMPING_M2), 0, _STEEPEST_LEAN)
    shifts = ahead - lean * drops
    shift = np.median(shifts)
    if np.median(np.abs(shifts - shift)) > _RIM_SPREAD_M or shift > _RIM_LIMIT_SHARE * distance:
        return wall
    return (wall * distance + lean * down) / (distance - shift)
