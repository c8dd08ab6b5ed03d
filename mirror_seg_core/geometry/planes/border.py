"""Sample the depth just outside a mirror region, and within it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics

_SPOKES, _INSIDE = 40, 48
_ALONG = np.array([[-3], [0], [3]])
OFFSETS = np.array([1.5, 4, 9, 17, 30, 45]) / 640
"""How far out each spoke is sampled, as shares of the image's longer side. The far ones find the
wall when the mask stops short of the mirror's edge."""


@dataclass(frozen=True)
class Samples:
    """Rays (..., 3) with z = 1, and inverse depths (...) that are NaN where nothing is known."""

    rays: np.ndarray
    inverse: np.ndarray

    def predict(self, planes: np.ndarray) -> np.ndarray:
        """The inverse depths that a plane (3,) or planes (n, 3) have along the rays."""
        return (self.rays.reshape(-1, 3) @ planes.T).reshape(self.inverse.shape + planes.shape[:-1])


def _look_up(
    depth: np.ndarray, columns: np.ndarray, rows: np.ndarray, intrinsics: Intrinsics
) -> Samples:
    return Samples(
        intrinsics.rays(columns, rows).astype(np.float32), to_inverse(depth[rows, columns])
    )


def _feet(points: np.ndarray, width: int, height: int) -> np.ndarray:
    """Indices of outline points off the image's edge, spread so that foliage gets no extra say."""
    x, y = points[::2].T.copy()
    interior = np.flatnonzero((x > 0) & (y > 0) & (x < width - 1) & (y < height - 1))
    if not len(interior):
        return interior
    cell = max(1, sum(cv2.boundingRect(points)[2:]) // _SPOKES)
    cells = y[interior] // cell * width + x[interior] // cell
    spread = np.sort(interior[np.unique(cells, return_index=True)[1]])
    return 2 * spread[np.arange(_SPOKES) * len(spread) // _SPOKES]


def sample_border(
    depth: np.ndarray,
    mask: np.ndarray,
    pixels: np.ndarray,
    corner: tuple[int, int],
    intrinsics: Intrinsics,
) -> Samples:
    """Along spokes that point out of a region; those without a measurement are left out."""
    height, width = depth.shape
    # Depth on the thin joints between tiles is mostly the reflection's, so they are no border.
    joint = np.ones((max(depth.shape) // 160 * 2 + 1,) * 2, np.uint8)
    whole = cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_CLOSE, joint)
    outlines, _ = cv2.findContours(whole, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=corner)
    points = np.concatenate(outlines)[:, 0]
    feet = _feet(points, width, height)
    before, (x, y), after = points.take(feet + _ALONG, 0, mode="wrap").transpose(0, 2, 1)
    right, down = after - before
    distances = np.maximum(OFFSETS * max(depth.shape), np.arange(1, len(OFFSETS) + 1))
    steps = distances[:, None] / np.maximum(np.hypot(right, down), 1)
    columns = np.minimum(np.maximum(x + 0.5 - steps * down, 0), width - 1).astype(int)
    rows = np.minimum(np.maximum(y + 0.5 + steps * right, 0), height - 1).astype(int)
    samples = _look_up(depth, columns, rows, intrinsics)
    samples.inverse[mask[rows, columns]] = np.nan
    useful = ~np.isnan(samples.inverse).all(0)
    return Samples(samples.rays.compress(useful, 1), samples.inverse.compress(useful, 1))


def sample_inside(
    depth: np.ndarray, pixels: np.ndarray, corner: tuple[int, int], intrinsics: Intrinsics
) -> Samples:
    """An even spread of a region's `pixels`, a bool window whose top left is at `corner` (x, y)."""
    step = max(1, int(np.sqrt(cv2.countNonZero(pixels.view(np.uint8)) / _INSIDE)))
    rows, columns = np.nonzero(pixels[step // 2 :: step, step // 2 :: step])
    rows, columns = rows * step + step // 2, columns * step + step // 2
    if not len(rows):
        rows, columns = np.nonzero(pixels)
    thin = slice(None, None, len(rows) // (2 * _INSIDE) + 1)
    return _look_up(depth, columns[thin] + corner[0], rows[thin] + corner[1], intrinsics)
