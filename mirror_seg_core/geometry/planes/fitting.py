"""Split a mask into regions and give each its plane."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.axes import estimate_axes
from mirror_seg_core.geometry.planes.border import sample_border, sample_inside
from mirror_seg_core.geometry.planes.consensus import Evidence, find_planes
from mirror_seg_core.geometry.planes.reflection import Scene
from mirror_seg_core.geometry.region import (
    FALLBACK_M,
    FILLING_SHARE,
    Region,
    Window,
    cell_size,
    enlarge,
)

_MOST_REGIONS = 12
"""Beyond this many, the smallest regions share one plane, which bounds a frame's time."""
_FEWEST_SPOKES = 6
_MOST_TRUST = 6
_ASSUMED_FIELD_OF_VIEW = 70


def fit_regions(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: Intrinsics | None,
    earlier: Sequence[Region] = (),
) -> list[Region]:
    """Regions that together hold every pixel of `mask`. `earlier` are the frame before's.

    Planes are flat in inverse depth whatever the lens, so intrinsics only refine what is upright.
    """
    flagged = int(np.count_nonzero(mask))
    if not flagged:
        return []
    height, width = mask.shape
    intrinsics = intrinsics or Intrinsics.from_field_of_view(_ASSUMED_FIELD_OF_VIEW, width, height)
    axes = estimate_axes(depth, intrinsics)
    filling = flagged > FILLING_SHARE * mask.size
    regions = []
    for window, pixels in _split(mask):
        corner = window[1].start, window[0].start
        before = _overlapping(
            window, [region for region in earlier if region.intrinsics == intrinsics]
        )
        border = sample_border(depth, mask, pixels, corner, intrinsics)
        if border.inverse.shape[1] >= _FEWEST_SPOKES:
            inside = sample_inside(depth, pixels, corner, intrinsics)
            remembered = before.planes if before else np.empty((0, 3))
            evidence = Evidence(border, inside, axes, Scene(depth, mask, intrinsics))
            planes, confidence = find_planes(evidence, remembered)
            farthest = 2 / float(np.fmin.reduce(border.inverse, None))
            found = Region(window, pixels, intrinsics, planes, confidence, farthest)
            regions.append(_reconcile(found, before, inside.rays, filling) if before else found)
        elif before:
            regions.append(replace(before, window=window, pixels=pixels, confidence=0.0))
        else:
            fallback = np.array([[0, 0, 1 / FALLBACK_M]])
            regions.append(Region(window, pixels, intrinsics, fallback, 0.0, FALLBACK_M))
    return regions


def _reconcile(found: Region, before: Region, rays: np.ndarray, filling: bool) -> Region:
    """New planes win if they agree with the last ones, or are nearer and well supported.

    Close up, what passes for a border is often reflection. So a trusted mirror moves away only
    after several frames have said so while its surroundings were in view.
    """
    new, old = ((rays @ each.planes.T).max(1) for each in (found, before))
    nearer = new / np.maximum(old, 1e-3) - 1
    if nearer.min() > -0.06:
        if nearer.max() < 0.12:
            return replace(found, trust=min(before.trust + 1, _MOST_TRUST))
        if found.confidence > 0.6:
            return replace(found, trust=before.trust)
    if before.is_trusted:
        trust = before.trust - (0 if filling else found.confidence**2)
        return replace(before, window=found.window, pixels=found.pixels, confidence=0, trust=trust)
    return replace(found, trust=before.trust / 2)


def _overlapping(window: Window, regions: Sequence[Region]) -> Region | None:
    def overlap(region: Region) -> int:
        spans = zip(window, region.window, strict=True)
        rows, columns = (max(min(a.stop, b.stop) - max(a.start, b.start), 0) for a, b in spans)
        return rows * columns

    return max(filter(overlap, regions), key=overlap, default=None)


def _split(mask: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Label on a coarse grid, which is quick, and joins the tiles of one mirror."""
    cell = cell_size(mask.shape)
    touched = cv2.dilate(mask.view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
    _, labels = cv2.connectedComponents(touched[::cell, ::cell])
    by_size = 1 + np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")
    for rank, label in enumerate(by_size[:_MOST_REGIONS].tolist(), 1):
        cells = labels == label if rank < _MOST_REGIONS else np.isin(labels, by_size[rank - 1 :])
        window, pixels = enlarge(cells.view(np.uint8), mask.shape, cells.view(np.uint8))
        yield window, pixels & mask[window]
