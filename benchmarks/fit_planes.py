"""Fit the plane scorer to rendered rooms, and print the record for geometry/planes/weights.py."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from plane_cases import read_cases, roughen, shrink
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from mirror_seg_core.geometry.planes.axes import UPRIGHT
from mirror_seg_core.geometry.planes.consensus import shortlist
from mirror_seg_core.geometry.planes.evidence import Evidence
from mirror_seg_core.geometry.planes.features import Features
from mirror_seg_core.geometry.planes.fitting import fit_with_evidence
from mirror_seg_core.geometry.planes.weights import WEIGHTS, Certainty, Weights

ROUNDS = 2
"""Each adds the finalists that the weights so far choose."""
SOURCES = [("in-painted", "sensor")] * 3 + [("in-painted", "exact")]
"""The kinds of depth that successive frames are taken with."""
SHORT_SHARE, ROUGH_SHARE, POSED_SHARE = 0.35, 0.4, 0.33
SMALLEST_SHARE, FEWEST_SAMPLES = 0.002, 6
MIRROR_FRAMES, GLASS_FRAMES = 1600, 250
LARGEST_ERROR, RIGHT_ERROR = 0.4, 0.05
REWARDS = ((1, 0.03), (0.1, 0.15))
"""A finalist's reward is a sum of these heights, each decaying over this error."""
WEIGHT_DECAY = 2e-4


@dataclass(frozen=True)
class Example:
    evidence: Evidence
    true_inverse: np.ndarray
    """Along the region's own samples; NaN for those that miss the pane."""

    def errors(self, inverse: np.ndarray) -> np.ndarray:
        """The mean relative depth error of each candidate, from inverse depths (samples, n)."""
        ratios = self.true_inverse[:, None] / np.maximum(inverse, 1e-3)
        return np.nanmean(np.minimum(np.abs(ratios - 1), LARGEST_ERROR), 0)


def read_examples(rooms: Path, kind: str, frames: int) -> Iterator[Example]:
    rng = np.random.default_rng(0)
    for index, case in enumerate(islice(read_cases(rooms, kind), frames)):
        truth = 1 / np.where(case.mask, case.sample.true_depth, np.nan)
        for source in SOURCES[index % len(SOURCES)]:
            mask = shrink(case.mask, rng) if rng.random() < SHORT_SHARE else case.mask
            mask = roughen(mask, rng) if rng.random() < ROUGH_SHARE else mask
            gravity = case.gravity() if rng.random() < POSED_SHARE else UPRIGHT
            depth = np.rint(1000 * case.depth(source).clip(0, 60)).astype(np.uint16)
            for region, evidence in fit_with_evidence(depth, mask, case.intrinsics, kind, gravity):
                if evidence and region.pixels.sum() > SMALLEST_SHARE * mask.size:
                    pixels = np.rint(case.intrinsics.matrix @ evidence.inside.rays.T).astype(int)
                    on_samples = truth[pixels[1], pixels[0]]
                    if np.isfinite(on_samples).sum() >= FEWEST_SAMPLES:
                        yield Example(evidence, on_samples)


def fit_score(tables: list[tuple[np.ndarray, np.ndarray]], start: Features) -> Features:
    """From each region's features (features, n) and errors (n,): the weights under which a softmax
    over its finalists earns the most reward, on a logarithmic scale."""
    longest = max(len(errors) for _, errors in tables)
    features = np.array([np.pad(f, ((0, 0), (0, longest - len(e)))) for f, e in tables], np.float32)
    errors = np.array([np.pad(e, (0, longest - len(e)), constant_values=np.inf) for _, e in tables])
    absent = np.where(np.isinf(errors), -1e9, 0)
    log_rewards = np.log(1e-9 + sum(height * np.exp(-errors / decay) for height, decay in REWARDS))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights.astype(np.float32) @ features + absent
        value = (logsumexp(scores, 1) - logsumexp(scores + log_rewards, 1)).mean()
        excess = (softmax(scores, 1) - softmax(scores + log_rewards, 1)).astype(np.float32)
        gradient = (features @ excess[..., None]).mean((0, 2))
        return value + WEIGHT_DECAY * weights @ weights, gradient + 2 * WEIGHT_DECAY * weights

    fitted = minimize(loss, np.array(start, float), jac=True, method="L-BFGS-B").x
    return Features(*fitted.round(2).tolist())


def fit_confidence(examples: list[Example], score: Features) -> Certainty:
    terms, is_right = [], []
    for example in examples:
        finalists = shortlist(example.evidence, score)
        inverse = example.evidence.inside.predict(finalists.planes()).max(1, keepdims=True)
        terms.append(finalists.certainty())
        is_right.append(example.errors(inverse)[0] < RIGHT_ERROR)
    regression = LogisticRegression(fit_intercept=False, max_iter=500).fit(terms, is_right)
    return Certainty(*regression.coef_[0].round(2).tolist())


def fit(mirrors: list[Example], glass: list[Example]) -> Weights:
    """Glass only calibrates the confidence: rendered panes all lie at one depth in their wall,
    which a score would learn."""
    score, tables = WEIGHTS.score, []
    for _ in range(ROUNDS):
        for example in mirrors:
            finalists = shortlist(example.evidence, score, thorough=True)
            tables.append((finalists.features, example.errors(finalists.inverse)))
        score = fit_score(tables, score)
    return Weights(score, fit_confidence(mirrors + glass, score))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="A folder from `mirror-seg synth`.")
    rooms = parser.parse_args().rooms
    mirrors = read_examples(rooms, "mirror", MIRROR_FRAMES)
    glass = read_examples(rooms, "glass", GLASS_FRAMES)
    print(f"WEIGHTS = {fit(list(mirrors), list(glass))}")


if __name__ == "__main__":
    main()
