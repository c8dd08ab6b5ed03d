"""Split a mask into regions and give each its plane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from mirror_seg_core.geometry.axes import estimate_axes
from mirror_seg_core.geometry.border import sample_border, sample_inside
from mirror_seg_core.geometry.consensus import Evidence, find_planes
from mirror_seg_core.geometry.intrinsics import Intrinsics

FALLBACK_M = 0.3
"""Where a mirror is put when nothing tells where it is."""
NEAREST_M = 0.05
_MOST_REGIONS = 12
"""Beyond this many, the smallest regions share one plane, which bounds a frame's time."""
_FEWEST_SPOKES = 6
_HELD_WITHIN_M = 2.0
_ASSUMED_FIELD_OF_VIEW = 70

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Region:
    """Connected mirror pixels: `pixels` is a bool image of `window` (rows, columns).

    Each row p of `planes` gives inverse depth as p . ray; the nearest of them is the surface.
    """

    window: Window
    pixels: np.ndarray
    lens: Intrinsics
    planes: np.ndarray
    confidence: float
    farthest: float
    """A limit in metres, for where a plane runs off towards its horizon."""
    agreements: int = 0
    """How many frames have found these planes where the frame before them expected."""

    @property
    def is_held(self) -> bool:
        """Known well and near, where a border that says otherwise is most likely reflection."""
        return (
            self.agreements >= 2 and np.linalg.norm(self.planes, axis=1).max() > 1 / _HELD_WITHIN_M
        )

    def approached(self, metres: float) -> Region:
        """As seen after the camera has moved forward, but no nearer than the fallback."""
        lengths = np.linalg.norm(self.planes, axis=1, keepdims=True)
        left = np.maximum(1 - metres * self.planes[:, 2:], np.minimum(FALLBACK_M * lengths, 1))
        return replace(self, planes=self.planes / left)

    @cached_property
    def inverse_depths(self) -> list[np.ndarray]:
        """Of each plane, over the window."""
        rows, columns = (np.arange(s.start, s.stop, dtype=np.float32) for s in self.window)
        x, y = (columns - self.lens.cx) / self.lens.fx, (rows - self.lens.cy) / self.lens.fy
        return [
            np.add.outer(b * y + c, a * x, dtype=np.float32) for a, b, c in self.planes.tolist()
        ]

    def surface_depth(self) -> np.ndarray:
        """Metres, over the window."""
        inverse = np.maximum(self.inverse_depths[-1], np.float32(1 / self.farthest))
        for other in self.inverse_depths[:-1]:
            np.maximum(inverse, other, out=inverse)
        np.minimum(inverse, np.float32(1 / NEAREST_M), out=inverse)
        return np.reciprocal(inverse, out=inverse)


def fit_regions(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: Intrinsics | None,
    earlier: Sequence[Region] = (),
) -> list[Region]:
    """Regions that together hold every pixel of `mask`. `earlier` are the frame before's.

    Planes are flat in inverse depth whatever the lens, so intrinsics only refine what is upright.
    """
    if not mask.any():
        return []
    height, width = mask.shape
    lens = intrinsics or Intrinsics.from_field_of_view(_ASSUMED_FIELD_OF_VIEW, width, height)
    axes = estimate_axes(depth, lens)
    regions = []
    for window, pixels in _split(mask):
        corner = window[1].start, window[0].start
        before = _overlapping(window, [region for region in earlier if region.lens == lens])
        border = sample_border(depth, mask, pixels, corner, lens)
        if border.inverse.shape[1] >= _FEWEST_SPOKES:
            inside = sample_inside(depth, pixels, corner, lens)
            remembered = before.planes if before else np.empty((0, 3))
            planes, confidence = find_planes(Evidence(border, inside, axes), remembered)
            farthest = 2 / float(np.nanmin(border.inverse))
            found = Region(window, pixels, lens, planes, confidence, farthest)
            regions.append(_reconcile(found, before, inside.rays) if before else found)
        elif before:
            regions.append(replace(before, window=window, pixels=pixels, confidence=0.0))
        else:
            fallback = np.array([[0, 0, 1 / FALLBACK_M]])
            regions.append(Region(window, pixels, lens, fallback, 0.0, FALLBACK_M))
    return regions


def _reconcile(found: Region, before: Region, rays: np.ndarray) -> Region:
    """A held mirror does not jump away; otherwise the new planes win."""
    new, old = (float((rays @ each.planes.T).max(1).mean()) for each in (found, before))
    if new < 0.85 * old and before.is_held:
        return replace(before, window=found.window, pixels=found.pixels, confidence=0.0)
    agrees = 0.85 * old <= new < 1.25 * old
    return replace(found, agreements=before.agreements + 1 if agrees else before.agreements // 2)


def _overlapping(window: Window, regions: Sequence[Region]) -> Region | None:
    def overlap(region: Region) -> int:
        spans = zip(window, region.window, strict=True)
        rows, columns = (max(min(a.stop, b.stop) - max(a.start, b.start), 0) for a, b in spans)
        return rows * columns

    return max(filter(overlap, regions), key=overlap, default=None)


def _split(mask: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Label on a coarse grid, which is quick, and joins the tiles of one mirror."""
    cell = max(1, max(mask.shape) // 160)
    touched = cv2.dilate(mask.view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(touched[::cell, ::cell])
    by_size = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")
    ranks = np.zeros(count, np.uint8)
    ranks[by_size] = np.minimum(np.arange(1, count), _MOST_REGIONS)
    labels = ranks[labels]
    for rank in range(1, min(count - 1, _MOST_REGIONS) + 1):
        cells = (labels == rank).view(np.uint8)
        x, y, width, height = cv2.boundingRect(cells)
        own = cv2.resize(
            cells[y : y + height, x : x + width], None, None, cell, cell, cv2.INTER_NEAREST
        ).view(bool)
        rows = slice(y * cell, min((y + height) * cell, mask.shape[0]))
        columns = slice(x * cell, min((x + width) * cell, mask.shape[1]))
        part = mask[rows, columns]
        yield (rows, columns), part & own[: part.shape[0], : part.shape[1]]
