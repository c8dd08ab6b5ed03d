"""Choose the plane, or the corner of two planes, that a region's evidence supports best."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.planes.candidates import propose_planes
from mirror_seg_core.geometry.planes.evidence import Evidence
from mirror_seg_core.geometry.planes.features import Features, FeatureTable, mean_of_samples
from mirror_seg_core.geometry.planes.refinement import move_to_rim, refine
from mirror_seg_core.geometry.planes.weights import WEIGHTS, Certainty, Weights
from mirror_seg_core.geometry.surfaces import MIRROR

_SINGLE_FINALISTS, _CORNER_FINALISTS = 20, 8
_SAME_RAD, _SAME_SHARE = 0.04, 0.017
"""Of the candidates in one step of direction and of depth, only the best goes on."""
_CORNER_SIDES = 10
"""The best planes along each of the room's walls, among which corners are sought."""
_CORNER_COSINE, _CORNER_TILT = 0.75, 0.1
_SMALLEST_SIDE_SHARE = 0.03
_CLEAR_SUPPORT = 0.85
"""No corner is sought where one plane has this share of the border."""
_CORNER_GAIN = 0.9
"""By how much a corner's border must outscore that of the best plane."""
_CLEAR_AGREEMENT = 0.8
"""With this probability, the best plane is not in doubt."""
_AGREEMENT_SHARE = 0.04
"""Two candidates agree where their depths differ by less than this."""
_LEAST_CONFIDENCE = 0.01


@dataclass(frozen=True)
class Finalists:
    """Each is a pair of the table's planes, which are the same plane but for a corner."""

    table: FeatureTable
    first: np.ndarray
    second: np.ndarray
    features: np.ndarray
    """(features, finalists)."""
    scores: np.ndarray
    """Log odds."""

    @cached_property
    def best(self) -> int:
        return int(self.scores.argmax())

    @cached_property
    def winner(self) -> Features:
        return Features(*self.features[:, self.best].tolist())

    @cached_property
    def inverse(self) -> np.ndarray:
        """The inverse depths (samples, finalists) that they give the region."""
        on_inside = self.table.on_inside
        return np.maximum(on_inside.take(self.first, 1), on_inside.take(self.second, 1))

    @cached_property
    def votes(self) -> np.ndarray:
        """Each one's probability, times the share of the region where it agrees with the best."""
        odds, own = np.exp(self.scores - self.scores[self.best]), self.inverse[:, self.best, None]
        return (
            odds / odds.sum() * mean_of_samples(np.abs(self.inverse - own) < _AGREEMENT_SHARE * own)
        )

    def certainty(self) -> Certainty:
        winner, evidence = self.winner, self.table.evidence
        return Certainty(
            constant=1,
            agreement=float(self.votes.sum()),
            support=winner.support,
            past_step=winner.past_step,
            behind=winner.behind,
            level_support=winner.level_support,
            tilt=winner.tilt,
            askew=winner.askew,
            corner=winner.corner,
            open_share=evidence.border.open_share,
            glass=evidence.kind != MIRROR,
        )

    def planes(self) -> np.ndarray:
        """The winner's one or two (n, 3), refined. One starts from the mean of those that agree."""
        table, pair = self.table, (self.first[self.best], self.second[self.best])
        if pair[0] != pair[1]:
            return np.array([refine(table.planes[index], table.evidence) for index in pair])
        votes = self.votes * (self.first == self.second) + 1e-9 * (self.first == pair[0])
        mean = votes @ table.planes[self.first] / votes.sum()
        return move_to_rim(refine(mean, table.evidence), table.evidence)[None]


def shortlist(evidence: Evidence, weights: Features, thorough: bool = False) -> Finalists:
    """The slower features are measured if the best plane is in doubt, or if `thorough`."""
    table, vector = FeatureTable(evidence, propose_planes(evidence)), np.array(weights)
    features = table.of_planes()
    scores = vector @ features
    ranking = _without_repeats(table, np.argsort(-scores))
    best = ranking[:_SINGLE_FINALISTS]
    singles = Finalists(table, best, best, features[:, best], scores[best])
    corners = np.empty((2, 0), int)
    if max(singles.winner.support, singles.winner.past_step) < _CLEAR_SUPPORT:
        corners = _best_corners(table, ranking, vector)
    if not (corners.size or thorough) and singles.votes.sum() > _CLEAR_AGREEMENT:
        return singles
    first, second = np.concatenate([[best, best], corners], axis=1)
    features = table.of_pairs(first, second)
    return Finalists(table, first, second, features, vector @ features)


def _without_repeats(table: FeatureTable, ranking: np.ndarray) -> np.ndarray:
    log_depths = np.log(np.maximum(mean_of_samples(table.on_inside), 1e-3))
    x, y = np.rint(table.normals[:, :2].T / _SAME_RAD)
    steps = (np.rint(log_depths / _SAME_SHARE) * 100 + y) * 100 + x
    worst_first = ranking[::-1]
    best_of_step = dict(zip(steps[worst_first].tolist(), worst_first.tolist(), strict=True))
    is_best = np.zeros(len(ranking), bool)
    is_best[list(best_of_step.values())] = True
    return ranking[is_best[ranking]]


def _best_corners(table: FeatureTable, ranking: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pairs (2, n) of upright planes that face different ways, by the support of their border."""
    axes, normals = table.evidence.axes, table.normals[ranking]
    upright, (along, across) = (
        np.abs(normals @ axes.down) < _CORNER_TILT,
        np.abs(axes.walls @ normals.T),
    )
    first, second = (
        ranking[upright & side][:_CORNER_SIDES] for side in (along > across, along <= across)
    )
    count, spokes, _ = table.by_spoke.shape
    gains = (weights[:count].astype(np.float32) @ table.by_spoke.reshape(count, -1)).reshape(
        spokes, -1
    )
    is_first = table.on_outline[:, first, None] >= table.on_outline[:, None, second]
    scores = np.where(is_first, gains[:, first, None], gains[:, None, second]).sum(0)
    is_better = scores > gains[:, ranking[0]].sum() + _CORNER_GAIN * spokes
    if not is_better.any():
        return np.empty((2, 0), int)
    pixels = (table.on_inside[:, first, None] >= table.on_inside[:, None, second]).sum(0)
    both_show = np.abs(pixels / len(table.on_inside) - 0.5) < 0.5 - _SMALLEST_SIDE_SHARE
    is_angled = np.abs(table.normals[first] @ table.normals[second].T) < _CORNER_COSINE
    rows, columns = np.nonzero(is_better & is_angled & both_show)
    best = np.argsort(-scores[rows, columns])[:_CORNER_FINALISTS]
    return np.array([first[rows[best]], second[columns[best]]])


def find_planes(evidence: Evidence, weights: Weights | None = None) -> tuple[np.ndarray, float]:
    """One plane or two (n, 3), of which the nearer is the surface; and the chance that this is
    within 5% of the true depth."""
    weights = weights or WEIGHTS
    finalists = shortlist(evidence, weights.score)
    log_odds = np.dot(weights.confidence, finalists.certainty())
    return finalists.planes(), max(0.5 + 0.5 * math.tanh(log_odds / 2), _LEAST_CONFIDENCE)
