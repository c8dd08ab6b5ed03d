"""Propose planes through the points of a region's border."""

from __future__ import annotations

import numpy as np

from mirror_seg_core.geometry.planes.evidence import Evidence
from mirror_seg_core.geometry.rigid import cross

_FREE, _UPRIGHT, _LEVEL_EDGED, _PER_WALL = 24, 32, 12, 18
"""How many planes go through three points; through two and the vertical; through one point and a
level edge; and through one point, parallel to each of the room's walls."""
_DRAWN = _FREE + _UPRIGHT + _LEVEL_EDGED
_SPOKE_DRAWS, _OFFSET_DRAWS = np.random.default_rng(0).random((2, 3, _DRAWN))
_OFFSET_SHARES = [0.32, 0.24, 0.16, 0.1, 0.09, 0.09]
"""How often each offset along a spoke is drawn."""
_OFFSETS = np.tile(np.searchsorted(np.cumsum(_OFFSET_SHARES), _OFFSET_DRAWS[0]), (3, 1))
# Some second points lie far out, which finds the wall beside a mirror that shows one side only.
_OFFSETS[1, ::6] = len(_OFFSET_SHARES) - 1
_NEARBY_SHARE = 1 / 6
"""Every other plane takes its second point within this share of the outline from its first."""
_PAST_STEP = np.arange(_DRAWN) % 4 < 2
"""Half of the planes go only through points past their spoke's step in depth."""
_QUANTILES = (np.arange(_PER_WALL) + 0.5) / _PER_WALL
_WALL_OFFSETS = np.array([[0], [1], [3]])
_EDGE_ON_M = 0.1
"""A plane that passes this near the camera fits any straight border, whatever its depth."""


def propose_planes(evidence: Evidence) -> np.ndarray:
    """(n, 3), with the neighbours' planes first."""
    border = evidence.border
    points = border.rays / border.inverse[..., None]
    normals, through = _through_points(evidence, points)
    normals = np.concatenate([normals, evidence.axes.walls.repeat(_PER_WALL, 0)])
    distances = np.concatenate([through, _wall_distances(evidence, points)])
    usable = distances * distances > _EDGE_ON_M**2 * (normals * normals).sum(1) + 1e-10
    facing_camera = [[0, 0, np.fmax.reduce(border.inverse, None)]]
    drawn = normals[usable] / distances[usable, None]
    return np.concatenate([evidence.neighbours, drawn, facing_camera], dtype=np.float32)


def _through_points(evidence: Evidence, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normals of any length, and each one's product with the points on its plane."""
    count, down = points.shape[1], evidence.axes.down
    spoke = (_SPOKE_DRAWS * count).astype(int)
    spoke[1, ::2] = (spoke[0, ::2] + 2 + spoke[1, ::2] * _NEARBY_SHARE) % count
    unknown = np.isnan(points[..., 2])
    offset = np.where(unknown[_OFFSETS, spoke], unknown.argmin(0)[spoke], _OFFSETS)
    offset = np.maximum(offset, evidence.border.steps[spoke] * _PAST_STEP)
    first, second, third = points.reshape(-1, 3).take(offset * count + spoke, 0)
    along, across = second - first, third - first
    across[_FREE:] = down
    along[-_LEVEL_EDGED:] = cross(evidence.border.edges[spoke[2, -_LEVEL_EDGED:]], down[None])
    normals = cross(along, across)
    return normals, (normals * first).sum(1)


def _wall_distances(evidence: Evidence, points: np.ndarray) -> np.ndarray:
    """Along each wall's normal: an even spread of the border's points, in order of distance."""
    steps = evidence.border.steps
    chosen = np.maximum(_WALL_OFFSETS, steps * (_WALL_OFFSETS > 0)) * len(steps) + np.arange(
        len(steps)
    )
    distances = np.sort(evidence.axes.walls @ points.reshape(-1, 3).take(chosen.ravel(), 0).T)
    measured = np.count_nonzero(~np.isnan(distances[0]))
    return distances[:, (_QUANTILES * measured).astype(int)].ravel()
