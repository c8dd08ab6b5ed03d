"""The known surfaces along a frame's or a scan's rays."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.frame import Scan
from mirror_seg_core.geometry.depth import behind_or_unmeasured, far_where_unmeasured, not_in_front
from mirror_seg_core.geometry.depth_rules import apply_scan_rules
from mirror_seg_core.geometry.growth import grow
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.rays import cast, first_hit, pixel_rays
from mirror_seg_core.geometry.region import Region, cell_size, enlarge
from mirror_seg_core.geometry.surfaces import MIRROR, Surface
from mirror_seg_core.mapping.appearance import optical_plane, share
from mirror_seg_core.mapping.index import SurfaceIndex

_HIDDEN_SHARE = 0.7
"""With this share of it hidden, as behind a wall, holes are not taken to show a surface."""
_BEYOND_CORNERS = 1.5
"""A flagged pixel is put at most this many times as far as the surface's farthest corner."""
_SAME_PLANE_SHARE = 0.1
_REPAIRED_MARGINS_M, _FILTERED_MARGINS_M = (0.03, 0.15), (0.15, 0.15)
"""By how much learned outlines are wider and higher for a lidar. Masks seldom reach the floor, and
a pose is never exact; but a wide margin would narrow a doorway, while SLAM can spare some beams."""
_CORNER_SIGNS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Hits:
    regions: list[Region]
    detections: Detections | None
    """The camera's newest, which may be of an earlier frame."""
    warnings: dict[str, str] = field(default_factory=dict)


def project_detections(regions: Sequence[Region], depth: np.ndarray) -> list[Region]:
    """On their own planes, with no memory."""
    return [grow(region, depth) for region in regions]


def project_surfaces(
    surfaces: Sequence[Surface],
    quads: np.ndarray,
    sighted: Sequence[tuple[Region, int]],
    covered: Collection[int],
    depth: np.ndarray,
    intrinsics: Intrinsics,
    to_world: np.ndarray,
) -> list[Region]:
    """`quads` are the surfaces' corners in the optical frame; `sighted` are this frame's regions,
    each with its surface's id. They take that surface's plane. To the `covered` ones, memory
    adds nothing."""
    hits, remaining = [], list(sighted)
    for surface, quad in zip(surfaces, quads, strict=True):
        plane = optical_plane(surface.normal, surface.offset, to_world)
        farthest = _BEYOND_CORNERS * max(float(quad[:, 2].max()), 0.1)
        known: dict[str, Any] = {"planes": plane[None], "farthest": farthest, "surface": surface}
        own = [
            grow(replace(region, **known, confidence=_confidence(region, plane)), depth)
            for region, number in remaining
            if number == surface.id
        ]
        remaining = [pair for pair in remaining if pair[1] != surface.id]
        hits += own
        if surface.id not in covered:
            blank = Region(np.s_[:0, :0], np.empty(0), intrinsics, confidence=0.0, **known)
            hits += _remembered(blank, quad, own, depth)
    return hits + project_detections([region for region, _ in remaining], depth)


def _confidence(region: Region, plane: np.ndarray) -> float:
    """The region's own, if the known plane is much the same as the one that it measured."""
    is_same = np.linalg.norm(region.planes[0] - plane) < 2 * _SAME_PLANE_SHARE * np.linalg.norm(
        plane
    )
    return region.confidence if is_same else 0.0


def _remembered(
    blank: Region, quad: np.ndarray, sighted: Sequence[Region], depth: np.ndarray
) -> list[Region]:
    """What a surface adds to its `sighted` regions."""
    cell = cell_size(depth.shape)
    rays = pixel_rays(blank.intrinsics, depth.shape, cell)
    outline = cast(quad[None], rays.reshape(3, -1)).reshape(rays.shape[1:]) < np.inf
    if not outline.any():
        return []
    grid = np.s_[0 : depth.shape[0] : cell, 0 : depth.shape[1] : cell]
    far, surface = far_where_unmeasured(depth[grid].copy()), blank.surface_depth(grid, depth.dtype)
    is_hidden = share(not_in_front(far, surface), outline) < 1 - _HIDDEN_SHARE
    cells = outline.view(np.uint8)
    if sighted or is_hidden:
        # Mostly nothing is left to add, which spares the work on every pixel.
        wanted = outline & behind_or_unmeasured(far, surface)
        for region in sighted:
            top, left = (side.start // cell for side in region.window)
            own = (region.pixels | region.margin)[::cell, ::cell]
            wanted[top : top + len(own), left : left + own.shape[1]] &= ~own
        if not wanted.any():
            return []
        cells = cv2.dilate(wanted.view(np.uint8), _NEIGHBOURS) & cells
    window, margin = enlarge(cells, depth.shape, cells)
    if not (sighted or is_hidden) and blank.surface and blank.surface.state != "drawn":
        # A pose is never exact, so a learned outline snaps to this frame's own depth edges.
        grown = grow(replace(blank, window=window, pixels=margin), depth)
        window, margin = grown.window, np.asarray(grown.margin)
    pixels = np.zeros(margin.shape, bool)
    return [replace(blank, window=window, pixels=pixels, margin=margin, fills_holes=not is_hidden)]


def project_onto_scan(
    index: SurfaceIndex, scan: Scan, to_world: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The repaired and the filtered ranges."""
    surfaces, quads = index.around(to_world, scan.range_max)
    if not surfaces:
        return scan.ranges, scan.ranges
    sides = quads[:, 1::2] - quads[:, :1]
    sides /= np.maximum(np.sqrt(np.square(sides).sum(2, keepdims=True)), 1e-6)
    sides[[surface.state == "drawn" for surface in surfaces]] = 0
    is_sure = [surface.kind == MIRROR and surface.state != "tentative" for surface in surfaces]
    to_surface = first_hit(quads + _CORNER_SIGNS * _REPAIRED_MARGINS_M @ sides, scan.rays)
    mirrors = (quads + _CORNER_SIGNS * _FILTERED_MARGINS_M @ sides)[is_sure]
    return apply_scan_rules(scan, to_surface, first_hit(mirrors, scan.rays))
