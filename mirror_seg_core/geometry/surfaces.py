"""Mirrors as polygons in space."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mirror_seg_core.geometry.region import NEAREST_M, Region


@dataclass(frozen=True)
class Surface:
    """normal . point + offset = 0, in metres, in the camera's optical frame."""

    normal: np.ndarray
    """A unit vector that faces the camera."""
    offset: float
    outline: np.ndarray
    """The corners (n, 3) of the convex hull of what is visible."""
    confidence: float
    """How well the border supports the plane, up to 1; 0 if it is remembered or a fallback."""


def _pixels_of_planes(region: Region, mask: np.ndarray) -> list[np.ndarray]:
    pixels = mask[region.window] & (
        region.pixels if region.reach is None else region.pixels | region.reach
    )
    if len(region.planes) == 1:
        return [pixels]
    first, second = region.inverse_depths(region.window)
    return [pixels & (first >= second), pixels & (first < second)]


def describe_surfaces(regions: Sequence[Region], mask: np.ndarray) -> list[Surface]:
    """One surface for each plane that still has pixels in the final `mask`."""
    surfaces = []
    for region in regions:
        corner = region.window[1].start, region.window[0].start
        for plane, pixels in zip(region.planes, _pixels_of_planes(region, mask), strict=True):
            outlines, _ = cv2.findContours(
                pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner
            )
            if outlines:
                hull = cv2.approxPolyDP(cv2.convexHull(np.concatenate(outlines)), 2, closed=True)
                rays = region.intrinsics.rays(hull[:, 0, 0], hull[:, 0, 1])
                inverse = np.clip(rays @ plane, 1 / region.farthest, 1 / NEAREST_M)
                offset = 1 / float(np.linalg.norm(plane))
                outline = rays / inverse[:, None]
                surfaces.append(Surface(-plane * offset, offset, outline, region.confidence))
    return surfaces
