"""Measure what speaks for and against each candidate plane, or corner of two planes."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from mirror_seg_core.geometry.planes.border import OFFSETS
from mirror_seg_core.geometry.planes.evidence import Evidence, closeness
from mirror_seg_core.geometry.surfaces import MIRROR

_OFFSET_WEIGHTS = np.linspace(1, 0.35, len(OFFSETS), dtype=np.float32)[:, None, None]
"""Support counts for less the farther out on a spoke it is found."""
_OFF_PLANE_SHARE = 0.06
"""Away from the border, a point is off a plane if it misses by this share of its depth."""
_ON_PLANE_SHARE = 0.02
_FARTHEST_M = 50.0
_LEVEL_RAD = 0.08
"""An edge is level within this angle in the image."""
_ASKEW_SINE = 0.33
"""From about 20 degrees, a plane is wholly out of square with the walls."""


class Features(NamedTuple):
    """A value, or a weight, for each feature. A candidate's score is the sum of their products.

    Things may stand in front of a pane's border, but little of that border lies behind the pane,
    and nothing seen in the pane lies in front of it. Shares of which even a little tells much enter
    as square roots.
    """

    support: Any
    """Share of the spokes that meet the plane somewhere."""
    rim: Any
    """Share that meet it with one of their first two samples: at a frame, floor or side wall."""
    past_step: Any
    """Share that meet it with one of their first two samples past a step in depth."""
    level: Any
    """Share at which the outline would be level on this plane."""
    level_support: Any
    """Share at which it would be level, and that meet the plane."""
    behind: Any
    """Root of the share that lie wholly behind the plane."""
    in_front: Any
    """Root of the share of the region that is measured in front of it, or beyond its horizon."""
    filled: Any
    """Share of the region that is measured on it, times the share of the rim that is not: a side
    wall that goes on in the mirror, unlike a hole that was filled in from all round."""
    facing: Any
    """The cosine between its normal and the region's rays, as a logarithm."""
    tilt: Any
    """The sine of its angle from upright."""
    tilt_squared: Any
    overhang: Any
    """The same sine, if its top leans towards the camera."""
    askew: Any
    """How far it is out of square with the room's walls, times how square they are."""
    shared: Any
    """1 if it is the plane of a larger region."""
    # These take longer, and are measured only for finalists that are in doubt.
    room_on: Any
    """Root of the share of the rest of the view that lies on the plane."""
    room_behind: Any
    """Root of the share of the rest of the view that lies behind it."""
    fold: Any
    """Root of the share of a mirror's reflection that lands on the room when folded back."""
    corner: Any
    """1 for two planes."""
    corner_level: Any
    """Root of the level support of a corner's weaker side. A door post in front has none."""


_EARLY_FEATURES = Features._fields.index("room_on")
_ROOTS = slice(Features._fields.index("behind"), Features._fields.index("filled"))
_RIM, _LEVEL_SUPPORT, _FILLED, _FACING = map(
    Features._fields.index, ("rim", "level_support", "filled", "facing")
)


def mean_of_samples(values: np.ndarray) -> np.ndarray:
    """Of (..., samples, candidates); faster than np.mean."""
    return _mean_weights(values.shape[-2]) @ values


@functools.cache
def _mean_weights(count: int) -> np.ndarray:
    return np.full(count, 1 / max(count, 1), np.float32)


class FeatureTable:
    """Takes each plane's measurements once, sample by sample, so that corners can combine them."""

    def __init__(self, evidence: Evidence, planes: np.ndarray) -> None:
        self.evidence, self.planes = evidence, planes
        self._lengths = np.sqrt((planes * planes).sum(1))
        self.normals = planes / self._lengths[:, None]
        self.on_inside = evidence.inside.rays @ planes.T
        self.by_spoke = self._measure_spokes()
        """(features, spokes, planes), for the first of `Features`."""
        self._by_pixel = self._measure_pixels()
        self._by_plane = self._measure_planes()

    @functools.cached_property
    def on_outline(self) -> np.ndarray:
        return self.evidence.border.rays[0] @ self.planes.T

    def _measure_spokes(self) -> np.ndarray:
        misfit = self.evidence.misfit(self.planes)
        close, level = closeness(misfit), self._level_edges()
        support, behind = (close * _OFFSET_WEIGHTS).max(0), misfit.max(0) < -1
        steps = self.evidence.border.steps
        spokes, following = np.arange(len(steps)), np.minimum(steps + 1, len(close) - 1)
        past_step = np.maximum(close[steps, spokes], close[following, spokes])
        past_step[steps < 0] = 0
        columns = support, np.maximum(close[0], close[1]), past_step, level, level * support, behind
        return np.array(columns, np.float32)

    def _level_edges(self) -> np.ndarray:
        """How well the outline at each spoke follows each plane's horizontal, in the image."""
        border, (x, y, z) = self.evidence.border, self.evidence.axes.down.tolist()
        horizontal = np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]], np.float32) @ self.normals.T
        rays = border.rays[0]
        towards = (rays / np.sqrt((rays * rays).sum(1, keepdims=True))) @ horizontal
        foreshortening = np.sqrt(np.maximum(1 - towards * towards, 1e-3))
        return closeness(border.edges @ horizontal / (_LEVEL_RAD * foreshortening))

    def _measure_pixels(self) -> np.ndarray:
        inverse = np.maximum(self.on_inside, 1 / _FARTHEST_M)
        excess = self.evidence.inside.inverse[:, None] / inverse - 1
        in_front = (excess > _OFF_PLANE_SHARE) | (inverse > self.on_inside)
        filled = np.abs(excess) < _ON_PLANE_SHARE
        return np.array([in_front, filled, inverse / self._lengths], np.float32)

    def _measure_planes(self) -> np.ndarray:
        axes = self.evidence.axes
        leaning, (along, across) = -axes.down @ self.normals.T, axes.walls @ self.normals.T
        askew = axes.squareness * np.minimum(np.abs(along * across) / _ASKEW_SINE, 1)
        shared = np.arange(len(leaning)) < len(self.evidence.neighbours)
        return np.array([np.abs(leaning), leaning * leaning, np.maximum(leaning, 0), askew, shared])

    def of_planes(self) -> np.ndarray:
        """(features, planes), with 0 for the features that take longer."""
        late = np.zeros((len(Features._fields) - _EARLY_FEATURES, len(self.planes)))
        return _table(self.by_spoke, self._by_pixel, self._by_plane, late)

    def of_pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(features, pairs). The nearer of a pair is the surface; a plane may pair with itself."""
        evidence, on_outline, on_inside = self.evidence, self.on_outline, self.on_inside
        spoke_is_first = on_outline.take(first, 1) >= on_outline.take(second, 1)
        pixel_is_first = on_inside.take(first, 1) >= on_inside.take(second, 1)
        pixel_planes = np.where(pixel_is_first, first, second)
        by_spoke = _chosen(self.by_spoke, np.where(spoke_is_first, first, second))
        share = mean_of_samples(pixel_is_first)
        by_plane = share * self._by_plane[:, first] + (1 - share) * self._by_plane[:, second]

        excess = evidence.scene.room @ self.planes.T - 1
        excess = np.maximum(excess.take(first, 1), excess.take(second, 1))
        room = np.array([np.abs(excess) < _ON_PLANE_SHARE, excess > _OFF_PLANE_SHARE])
        fold = np.zeros(len(first))
        if evidence.kind == MIRROR:
            fold = evidence.scene.fold(evidence.inside, self.planes.T.take(pixel_planes, 1))
        sides = by_spoke[_LEVEL_SUPPORT] * np.array([spoke_is_first, ~spoke_is_first])
        corner, weaker_side = first != second, mean_of_samples(sides).min(0)
        late = np.sqrt([*mean_of_samples(room), fold, corner, weaker_side])
        return _table(by_spoke, _chosen(self._by_pixel, pixel_planes), by_plane, late)


def _chosen(values: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Of `values` (features, samples, planes), those of `planes` (samples, pairs)."""
    features, samples, count = values.shape
    return values.reshape(features, -1).take(planes + count * np.arange(samples)[:, None], 1)


def _table(
    by_spoke: np.ndarray, by_pixel: np.ndarray, by_plane: np.ndarray, late: np.ndarray
) -> np.ndarray:
    table = np.concatenate([mean_of_samples(by_spoke), mean_of_samples(by_pixel), by_plane, late])
    table[_ROOTS], table[_FACING] = np.sqrt(table[_ROOTS]), np.log(table[_FACING])
    table[_FILLED] *= 1 - table[_RIM]
    return table
