"""Decide which known surface each detected region shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mirror_seg_core.geometry.rays import first_hit, pixel_rays
from mirror_seg_core.geometry.region import Region
from mirror_seg_core.geometry.rigid import UP, transform_points
from mirror_seg_core.geometry.surfaces import plane_of
from mirror_seg_core.mapping.appearance import Appearance, plane_depths, share
from mirror_seg_core.mapping.index import VIEWING_RANGE_M
from mirror_seg_core.mapping.rectangle import Rectangle
from mirror_seg_core.mapping.view import View, compare_depths

_LEAST_OVERLAP, _DRAWN_OVERLAP = 0.2, 0.7
_MOST_OF_IT = 0.5
_AGREEMENT = 0.1
"""Two planes agree if their depths over a region differ by less than this share, on average."""
_MOST_BEHIND = 0.25
"""A known surface farther than this share behind a region's plane is another one, unless the
border supports it or it was seen just now."""
_SUPPORTING_SHARE = 0.25
_BORDER_TOLERANCE = 0.03
_UPRIGHT_RAD = np.radians(2)
"""A plane that leans less is taken to be upright, if the pose says which way that is."""
_GRAZING_COSINE = 0.15
_FARTHEST_M = 0.8 * VIEWING_RANGE_M
"""Along the optical axis, so that a surface near the image's edge is within range too."""
OPENING_THICKNESS_M = 0.3
_LEAST_LEFT_BY_OPENINGS = 0.3


class Sighting:
    """A detected region with one plane, in a view."""

    def __init__(self, view: View, region: Region, is_faint: bool = False) -> None:
        self.view, self.region, self.is_faint = view, region, is_faint
        self.plane, self.cells = region.planes[0], view.cells_of(region)
        self._rays = view.rays.compress(self.cells, 1)

    @property
    def is_guess(self) -> bool:
        return self.region.border is None

    @property
    def range_m(self) -> float:
        """The depth of its middle."""
        return 1 / max(float(self.plane @ self._rays.sum(1)) / max(self._rays.shape[1], 1), 0.01)

    def nearer_than(self, plane: np.ndarray) -> np.ndarray:
        """For each cell, the share by which `plane` lies behind this one."""
        own, other = np.array([self.plane, plane], np.float32) @ self._rays
        return own / np.maximum(other, 1e-3) - 1

    def agrees_with(self, plane: np.ndarray) -> bool:
        return not self.is_guess and float(np.abs(self.nearer_than(plane)).mean()) < _AGREEMENT

    def border_shares(self, plane: np.ndarray) -> tuple[float, float]:
        """The shares of its border that lie on `plane`, and wholly behind it."""
        border = self.region.border
        if border is None:
            return 0.0, 0.0
        excess = border.predict(plane) / border.inverse - 1
        on_plane = (np.abs(excess) < _BORDER_TOLERANCE).any(0)
        return float(on_plane.mean()), float((np.fmin.reduce(excess, 0) > _BORDER_TOLERANCE).mean())

    def points(self, plane: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """In the world frame, where `cells` meet `plane`, less those that show something nearer."""
        rays = self.view.rays.compress(cells, 1)
        metres = plane_depths(plane, rays)
        reliable = metres < min(_FARTHEST_M, 1 / (_GRAZING_COSINE * np.sqrt(plane @ plane)))
        reliable &= ~compare_depths(self.view.metres[cells], metres).hidden
        return transform_points(self.view.to_world, (rays * metres).compress(reliable, 1).T)

    @cached_property
    def rectangle(self) -> Rectangle | None:
        """On its own plane; None if nothing of it can be placed."""
        view, points = self.view, self.points(self.plane, self.cells)
        if not len(points):
            return None
        normal = -view.to_world[:3, :3] @ self.plane * self.region.distance
        lean = float(normal @ view.up)
        if view.has_tf and abs(lean) < _UPRIGHT_RAD and not self.is_guess:
            normal = (normal - lean * view.up) / np.sqrt(1 - lean**2)
        return Rectangle.around(points, normal, view.up).widened(view.cell_width(points[0]) / 2)


def best_match(
    sighting: Sighting, appearances: Sequence[Appearance], recent: set[int], doubtful: set[int]
) -> Appearance | None:
    """`recent` holds the ids of the surfaces that were detected a moment ago. The `doubtful`
    ones, which may not be where the map has them, match only if their plane agrees."""
    best, best_score = None, 0.0
    for appearance in appearances:
        surface = appearance.surface
        covered = share(appearance.cells, sighting.cells)
        overlap = max(covered, share(sighting.cells, appearance.cells))
        if overlap < _LEAST_OVERLAP:
            continue
        agrees = sighting.agrees_with(appearance.plane)
        if surface.state == "drawn":
            possible = (agrees or sighting.is_guess) and covered > _DRAWN_OVERLAP
        elif surface.kind != sighting.region.kind:
            possible = False
        elif surface.id in doubtful:
            possible = agrees
        elif sighting.is_guess:
            possible = covered > _MOST_OF_IT and not appearance.is_hidden
        else:
            possible = (
                agrees
                or (surface.id in recent and covered > _MOST_OF_IT)
                or sighting.nearer_than(appearance.plane).mean() < _MOST_BEHIND
                or sighting.border_shares(appearance.plane)[0] > _SUPPORTING_SHARE
            )
        if possible and (score := covered + agrees) > best_score:
            best, best_score = appearance, score
    return best


def shows(sightings: Sequence[Sighting], appearance: Appearance) -> bool:
    """Whether these matches are of the surface itself, and not of something that is seen in or
    through it, such as a mirror beyond a door that has opened."""
    clear = appearance.cells & ~appearance.depths.hidden
    return any(each.agrees_with(appearance.plane) for each in sightings) or (
        sum(share(each.cells, clear) for each in sightings) > _MOST_OF_IT
    )


def fooled_and_unflagged(sightings: Sequence[Sighting], appearance: Appearance) -> np.ndarray:
    """The cells that memory would add to these matches: depth passes through, or is missing."""
    cells = appearance.cells & ~(appearance.depths.solid | appearance.depths.hidden)
    for sighting in sightings:
        cells &= ~appearance.view.around(sighting.cells, 1)
    return cells


def outside_openings(region: Region, view: View, openings: np.ndarray) -> Region | None:
    """Less the pixels that its plane puts into one of the `openings` (q, 4, 3), which are in the
    optical frame. None if little is left."""
    if not len(openings):
        return region
    rays = pixel_rays(view.intrinsics, view.depth.shape, 1)[:, region.window[0], region.window[1]]
    rays = rays.reshape(3, -1)
    gaps = np.abs(first_hit(openings, rays) - plane_depths(region.planes[0], rays))
    pixels = region.pixels & ~(gaps < OPENING_THICKNESS_M).reshape(region.pixels.shape)
    return (
        replace(region, pixels=pixels)
        if share(pixels, region.pixels) > _LEAST_LEFT_BY_OPENINGS
        else None
    )


def lie_in(points: np.ndarray, opening: np.ndarray) -> np.ndarray:
    """Which of the points (n, 3) are in the opening with these corners."""
    rectangle = Rectangle.around(opening, plane_of(opening)[0], UP)
    local = rectangle.local(points)
    within = (local[:, :2] > rectangle.bounds[:2]) & (local[:, :2] < rectangle.bounds[2:])
    return within.all(1) & (np.abs(local[:, 2]) < OPENING_THICKNESS_M)
