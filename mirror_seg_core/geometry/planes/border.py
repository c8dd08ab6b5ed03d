"""Sample the depth just outside a mirror region, and within it."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import to_inverse
from mirror_seg_core.geometry.intrinsics import Intrinsics

_SPOKES, _INSIDE_SAMPLES = 40, 48
_NORMAL_PX = 3
"""Half the stretch of outline that a spoke stands square on."""
_TANGENT_SHARE = 12 / 640
"""Half the stretch that gives an edge's direction, as a share of the image's longer side."""
_STRAIGHT_SHARE = 0.06
"""A stretch is straight if it bows by less than this share of its length."""
_JOINT_SHARE = 1 / 160
"""Half the widest joint between the tiles of one mirror, as a share of the image's longer side."""
OFFSETS = np.array([1.5, 4, 9, 17, 30, 45]) / 640
"""How far out each spoke is sampled, as shares of the image's longer side. The far ones find the
wall when the mask stops short of the mirror's edge."""
_LEAST_OFFSETS_PX = np.arange(1, len(OFFSETS) + 1)
_INSET_SHARE = 6 / 640
"""How far within the region each spoke starts."""
_STEP_SHARE = 0.08
"""The least change of depth between two samples that counts as a step."""
_HOLE_RATIO = 1.3
"""The end of a hole counts as a step by this factor."""


@dataclass(frozen=True)
class Samples:
    """Rays (..., 3) with z = 1, and inverse depths (...) that are NaN where nothing is known."""

    rays: np.ndarray
    inverse: np.ndarray

    def predict(self, planes: np.ndarray) -> np.ndarray:
        """The inverse depths that a plane (3,) or planes (n, 3) have along the rays."""
        return (self.rays.reshape(-1, 3) @ planes.T).reshape(self.inverse.shape + planes.shape[:-1])


@dataclass(frozen=True)
class Border(Samples):
    """Samples (offsets, spokes) on lines that point out of a region."""

    edges: np.ndarray
    """(spokes, 3): the unit normal of the plane through the camera and the outline at each spoke,
    or NaN where the outline is not straight."""
    steps: np.ndarray
    """For each spoke, the first sample past its largest step towards the camera, or -1 if it has
    none. That is where a reflection ends, which may be well outside the mask."""
    open_share: float
    """Of the outline: what runs along the image's edge, or has no measurement."""


def _look_up(
    depth: np.ndarray, columns: np.ndarray, rows: np.ndarray, intrinsics: Intrinsics
) -> Samples:
    return Samples(
        intrinsics.rays(columns, rows).astype(np.float32), to_inverse(depth[rows, columns])
    )


def _spoke_roots(points: np.ndarray, width: int, height: int) -> tuple[np.ndarray, float]:
    """Indices of outline points off the image's edge, spread so that foliage gets no extra say;
    and the share of the outline that is off that edge."""
    x, y = points[::2].T.copy()
    interior = np.flatnonzero((x > 0) & (y > 0) & (x < width - 1) & (y < height - 1))
    if not len(interior):
        return interior, 0.0
    cell = max(1, sum(cv2.boundingRect(points)[2:]) // _SPOKES)
    cells = (y // cell * (width // cell + 1) + x // cell)[interior]
    one_in_cell = np.empty(cells.max() + 1, np.intp)
    one_in_cell[cells] = interior
    spread = interior[one_in_cell[cells] == interior]
    return 2 * spread[np.arange(_SPOKES) * len(spread) // _SPOKES], len(interior) / len(x)


def sample_border(
    depth: np.ndarray,
    mask: np.ndarray,
    pixels: np.ndarray,
    corner: tuple[int, int],
    intrinsics: Intrinsics,
) -> Border:
    """Along spokes that point out of a region; those without a measurement are left out."""
    (height, width), side = depth.shape, max(depth.shape)
    # Depth on the thin joints between tiles is mostly the reflection's, so they are no border.
    joint = np.ones((int(side * _JOINT_SHARE) * 2 + 1,) * 2, np.uint8)
    whole = cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_CLOSE, joint)
    outlines, _ = cv2.findContours(whole, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=corner)
    points = np.concatenate(outlines)[:, 0]
    span = max(round(side * _TANGENT_SHARE), _NORMAL_PX)
    roots, interior_share = _spoke_roots(points, width, height)
    along = roots + np.array([[-_NORMAL_PX], [0], [_NORMAL_PX], [-span], [span]])
    before, middle, after, start, end = points.take(along, 0, mode="wrap").transpose(0, 2, 1)
    (x, y), (right, down) = middle, after - before
    distances = np.append(-_INSET_SHARE * side, np.maximum(OFFSETS * side, _LEAST_OFFSETS_PX))
    strides = distances[:, None] / np.maximum(np.hypot(right, down), 1)
    columns = np.minimum(np.maximum(x + 0.5 - strides * down, 0), width - 1).astype(int)
    rows = np.minimum(np.maximum(y + 0.5 + strides * right, 0), height - 1).astype(int)
    samples = _look_up(depth, columns, rows, intrinsics)
    samples.inverse[1:][mask[rows[1:], columns[1:]]] = np.nan
    useful = np.flatnonzero(~np.isnan(samples.inverse[1:]).all(0))
    rays, inverse = samples.rays[1:].take(useful, 1), samples.inverse.take(useful, 1)
    edges = _edge_normals(start, middle, end, intrinsics)[useful]
    open_share = 1 - interior_share * len(useful) / _SPOKES
    return Border(rays, inverse[1:], edges, _largest_steps(inverse), open_share)


def _largest_steps(inverse: np.ndarray) -> np.ndarray:
    """From each spoke's inverse depths, of which the first lies within the region."""
    nearest_so_far = np.fmax.accumulate(inverse[:-1])
    ratios = np.fmax(
        inverse[1:] / np.where(nearest_so_far > 0, nearest_so_far, inverse[1:] / _HOLE_RATIO), 0
    )
    return np.where(ratios.max(0) > 1 + _STEP_SHARE, ratios.argmax(0), -1)


def _edge_normals(
    start: np.ndarray, middle: np.ndarray, end: np.ndarray, intrinsics: Intrinsics
) -> np.ndarray:
    """Of stretches of outline given as pixels (2, n)."""
    (right, down), (x, y) = end - start, middle - start
    is_straight = np.abs(right * y - down * x) < _STRAIGHT_SHARE * (right * right + down * down)
    lines = np.array([down, -right, right * start[1] - down * start[0]])
    normals = lines.T @ intrinsics.matrix
    lengths = np.where(is_straight, np.sqrt((normals * normals).sum(1)), np.nan)
    return (normals / lengths[:, None]).astype(np.float32)


def sample_inside(
    depth: np.ndarray, pixels: np.ndarray, corner: tuple[int, int], intrinsics: Intrinsics
) -> Samples:
    """An even spread of a region's `pixels`, a bool window whose top left is at `corner` (x, y)."""
    step = max(1, int(np.sqrt(cv2.countNonZero(pixels.view(np.uint8)) / _INSIDE_SAMPLES)))
    rows, columns = np.nonzero(pixels[step // 2 :: step, step // 2 :: step])
    rows, columns = rows * step + step // 2, columns * step + step // 2
    if not len(rows):
        rows, columns = np.nonzero(pixels)
    thin = slice(None, None, len(rows) // (2 * _INSIDE_SAMPLES) + 1)
    return _look_up(depth, columns[thin] + corner[0], rows[thin] + corner[1], intrinsics)
