"""Find the plane, or the corner of two planes, that a mirror's border supports best.

A plane is the vector p for which p . ray is the inverse depth along each ray with z = 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mirror_seg_core.geometry.planes.axes import Axes
from mirror_seg_core.geometry.planes.border import OFFSETS, Samples
from mirror_seg_core.geometry.planes.reflection import Scene

_DRAWS = np.random.default_rng(0).random((2, 3, 96))
_TRIPLES, _SQUARE = 32, 32
_DRAWN_OFFSETS = np.tile((_DRAWS[1, 0] ** 1.5 * len(OFFSETS)).astype(int), (3, 1))
# Some second points lie far out, which finds the wall beside a mirror that shows one side only.
_DRAWN_OFFSETS[1, ::6] = len(OFFSETS) - 1
_DRAWN_OFFSETS[0, -_SQUARE // 2 :] = 0
_OFFSET_WEIGHTS = np.linspace(1, 0.35, len(OFFSETS), dtype=np.float32)[:, None, None]
_REFINING_WEIGHTS = _OFFSET_WEIGHTS**4
_TOLERANCE = 0.008
"""A sample fits a plane within this share of its depth, plus 1 cm and 0.1% for each metre."""
_CORNER_GAIN = 0.5
"""How much better two planes must score than one."""
_FINALISTS = 32
"""The reflection is folded through this many of the best candidates."""
_EDGE_ON_M = 0.1
"""A plane that passes this near the camera fits any straight border, whatever its depth."""
_NEXT, _LAST = np.array([[1, 2, 0], [2, 0, 1]])
_RIM_M, _RIM_SHARE = (0.03, 0.7), 0.15


@dataclass(frozen=True)
class Evidence:
    border: Samples
    inside: Samples
    axes: Axes
    scene: Scene

    @cached_property
    def per_tolerance(self) -> np.ndarray:
        inverse = self.border.inverse[..., None]
        return 1 / (inverse * (_TOLERANCE + 0.01 * inverse) + 0.001)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """np.cross costs several times as much on arrays this small."""
    return a.take(_NEXT, 1) * b.take(_LAST, 1) - a.take(_LAST, 1) * b.take(_NEXT, 1)


def _candidates(evidence: Evidence) -> np.ndarray:
    """Planes (n, 3) through three border points, upright ones through two, and ones that are
    parallel to a wall through one."""
    inverse, rays = evidence.border.inverse, evidence.border.rays
    spokes = inverse.shape[1]
    spoke = (_DRAWS[0] * spokes).astype(int)
    # Every other candidate takes its second point near its first, on the same stretch of wall.
    spoke[1, ::2] = (spoke[0, ::2] + 2 + spoke[1, ::2] // 6) % spokes
    unknown = np.isnan(inverse)
    offset = np.where(unknown[_DRAWN_OFFSETS, spoke], unknown.argmin(0)[spoke], _DRAWN_OFFSETS)
    points = (rays / inverse[..., None]).reshape(-1, 3)
    first, second, third = points.take(offset * spokes + spoke, 0)
    third[_TRIPLES:] = first[_TRIPLES:] + evidence.axes.down
    normals = _cross(second - first, third - first)
    normals[-_SQUARE::2], normals[1 - _SQUARE :: 2] = evidence.axes.walls
    distances = (normals * first).sum(1, keepdims=True)
    usable = distances[:, 0] ** 2 > _EDGE_ON_M**2 * (normals * normals).sum(1) + 1e-10
    facing = [[0, 0, np.fmax.reduce(inverse, None)]]
    return np.concatenate([normals[usable] / distances[usable], facing], dtype=np.float32)


def _misfit(evidence: Evidence, predicted: np.ndarray) -> np.ndarray:
    """In tolerances, with a last axis for the candidates; positive for a sample in front."""
    return (evidence.border.inverse[..., None] - predicted) * evidence.per_tolerance


def _closeness(misfit: np.ndarray) -> np.ndarray:
    return np.fmax(1 - 0.25 * misfit * misfit, 0)


def _mean(values: np.ndarray) -> np.ndarray:
    """Along the first axis, without np.mean's overhead."""
    return values.sum(0, np.float32) / len(values)


def _score(
    evidence: Evidence, on_border: np.ndarray, on_inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The score and the share of supporting spokes, from each candidate's inverse depths.

    Things may stand in front of a mirror's border, but little of it lies behind the mirror, and no
    reflection lies in front.
    """
    misfit = _misfit(evidence, on_border)
    closeness = _closeness(misfit)
    spokes = (closeness * _OFFSET_WEIGHTS).max(0) + 0.36 * closeness[0]
    behind = np.fmax.reduce(misfit, 0) < -2
    in_front = (evidence.inside.inverse[:, None] > 1.06 * on_inside) | (on_inside < 0.02)
    score = _mean(spokes) - 0.8 * np.sqrt(_mean(behind)) - 1.1 * np.sqrt(_mean(in_front))
    return score, _mean(closeness.max(0))


def _refine(plane: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Least squares on the supporting samples. Where they leave it open, the plane is drawn
    upright, and parallel to a wall that it nearly follows."""
    border, axes = evidence.border, evidence.axes
    rays = border.rays.reshape(-1, 3).astype(float)
    residual = border.inverse.ravel() - rays @ plane
    closeness = _closeness(residual.reshape(evidence.per_tolerance.shape) * evidence.per_tolerance)
    weights = (closeness * _REFINING_WEIGHTS).ravel()
    residual[weights == 0] = 0
    prior = 0.1 * axes.down * axes.down[:, None]
    facing = np.abs(axes.walls @ plane)
    if facing.min() < 0.25 * facing.max():
        along = axes.walls[facing.argmin()]
        prior += 0.2 * axes.squareness * along * along[:, None]
    weighted = rays.T * weights
    normal_matrix = weighted @ rays + prior + 1e-3 * np.eye(3)
    return plane + cv2.invert(normal_matrix)[1] @ (weighted @ residual - prior @ plane)


def _stand_out(wall: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Move a wall's plane forward to the rim of a cabinet or a leaning mirror, if one shows."""
    border, down = evidence.border, evidence.axes.down
    on_wall, distance = border.predict(wall), 1 / np.sqrt(wall @ wall)
    ahead = distance * (1 - on_wall[0] / border.inverse[0])
    rim = (ahead > _RIM_M[0] + 0.003 * distance) & (ahead < _RIM_M[1])
    if rim.any():
        rim &= (np.abs(_misfit(evidence, on_wall[..., None])[1:, :, 0]) < 1.5).any(0)
    if np.count_nonzero(rim) < _RIM_SHARE * len(rim):
        return wall
    drops, ahead = border.rays[0, rim] @ down / border.inverse[0, rim], ahead[rim]
    centred = drops - drops.mean()
    lean = np.clip(centred @ ahead / (centred @ centred + 0.1), 0, 0.25)
    shifts = ahead - lean * drops
    shift = np.median(shifts)
    if np.median(np.abs(shifts - shift)) > 0.02 or shift > 0.8 * distance:
        return wall
    return (wall * distance + lean * down) / (distance - shift)


def find_planes(evidence: Evidence) -> tuple[np.ndarray, float]:
    """One plane or two (n, 3), of which the nearer is the surface, and a confidence in (0, 1]."""
    axes = evidence.axes
    planes = _candidates(evidence)
    on_border, on_inside = evidence.border.predict(planes), evidence.inside.predict(planes)
    lengths = np.sqrt((planes * planes).sum(1))
    normals = planes / lengths[:, None]
    tilt = np.abs(normals @ axes.down)
    lean = 0.2 * tilt + 0.6 * tilt * tilt
    askew = np.minimum(3 * np.abs((normals @ axes.walls.T).prod(1)), 1)
    nearness = np.log(np.maximum(_mean(on_inside), 0.01))
    facing = nearness - np.log(lengths)
    scores, support = _score(evidence, on_border, on_inside)
    merit = scores - lean - 0.65 * axes.squareness * askew + 0.05 * nearness + 0.2 * facing
    finalists = merit.argsort()[-_FINALISTS:]
    landed, adrift = np.sqrt(evidence.scene.fold(evidence.inside, planes[finalists]))
    best = finalists[(merit[finalists] + 0.9 * landed - 0.3 * adrift).argmax()]
    chosen, score, share = [best], scores[best], support[best]

    if share < 0.75:
        others = np.flatnonzero((np.abs(normals @ normals[best]) < 0.5) & (tilt < 0.15))
        if len(others):
            scores, support = _score(
                evidence,
                np.maximum(on_border[..., others], on_border[..., best, None]),
                np.maximum(on_inside[:, others], on_inside[:, best, None]),
            )
            second = int(scores.argmax())
            shows = (on_inside[:, others[second]] > on_inside[:, best]).mean() > 0.05
            if shows and scores[second] > score + _CORNER_GAIN:
                chosen, share = [best, others[second]], support[second]

    refined = [_refine(planes[index], evidence) for index in chosen]
    if len(refined) == 1:
        refined = [_stand_out(refined[0], evidence)]
    return np.array(refined), float(min(max(share - lean[best], 0.01), 1))
