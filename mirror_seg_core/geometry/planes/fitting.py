"""Split a mask into regions and give each its plane."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from mirror_seg_core.frame import intrinsics_or_usual
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.axes import UPRIGHT, Gravity, estimate_axes
from mirror_seg_core.geometry.planes.border import sample_border, sample_inside
from mirror_seg_core.geometry.planes.consensus import find_planes
from mirror_seg_core.geometry.planes.evidence import Evidence
from mirror_seg_core.geometry.planes.guess import guess_distance
from mirror_seg_core.geometry.planes.reflection import Scene
from mirror_seg_core.geometry.region import Region, Window, cell_size, enlarge
from mirror_seg_core.geometry.surfaces import MIRROR

_MOST_REGIONS = 12
"""Beyond this many, the smallest regions share one plane, which bounds a frame's time."""
_FEWEST_SPOKES = 6


def fit_regions(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: Intrinsics | None,
    kind: str = MIRROR,
    gravity: Gravity = UPRIGHT,
) -> list[Region]:
    """Regions that together hold every pixel of `mask`, the largest first."""
    return [region for region, _ in fit_with_evidence(depth, mask, intrinsics, kind, gravity)]


def fit_with_evidence(
    depth: np.ndarray,
    mask: np.ndarray,
    intrinsics: Intrinsics | None,
    kind: str,
    gravity: Gravity,
) -> Iterator[tuple[Region, Evidence | None]]:
    """Each region with what its planes were chosen by; None where they had to be guessed."""
    if not mask.any():
        return
    intrinsics = intrinsics_or_usual(intrinsics, mask.shape)
    axes, scene = estimate_axes(depth, intrinsics, gravity), Scene(depth, mask, intrinsics)
    neighbours = np.empty((0, 3))
    for window, pixels in _split(mask):
        corner = window[1].start, window[0].start
        border = sample_border(depth, mask, pixels, corner, intrinsics)
        evidence = None
        if border.inverse.shape[1] >= _FEWEST_SPOKES:
            inside = sample_inside(depth, pixels, corner, intrinsics)
            evidence = Evidence(kind, border, inside, axes, scene, neighbours)
            planes, confidence = find_planes(evidence)
            farthest = 2 / float(np.fmin.reduce(border.inverse, None))
            neighbours = np.concatenate([neighbours, planes])
        else:
            farthest = guess_distance(depth, window, pixels, intrinsics)
            planes, confidence = np.array([[0, 0, 1 / farthest]]), 0.0
        measured = border if evidence else None
        geometry = intrinsics, planes, confidence, farthest
        yield Region(window, pixels, *geometry, kind, measured, axes.down), evidence


def _split(mask: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """Label on a coarse grid, which is quick, and joins the tiles of one mirror."""
    cell, (x, y, width, height) = cell_size(mask.shape), cv2.boundingRect(mask.view(np.uint8))
    top, left = y - y % cell, x - x % cell
    window = slice(top, y + height), slice(left, x + width)
    flagged = mask[window].copy()
    touched = cv2.dilate(flagged.view(np.uint8), np.ones((cell, cell), np.uint8), anchor=(0, 0))
    count, labels = cv2.connectedComponents(touched[::cell, ::cell])
    if count == 2:
        yield window, flagged
        return
    by_size = 1 + np.argsort(-np.bincount(labels.ravel())[1:], kind="stable")
    for rank, label in enumerate(by_size[:_MOST_REGIONS].tolist(), 1):
        cells = labels == label if rank < _MOST_REGIONS else np.isin(labels, by_size[rank - 1 :])
        window, pixels = enlarge(
            cells.view(np.uint8), mask.shape, cells.view(np.uint8), (top, left)
        )
        yield window, pixels & mask[window]
