"""Label a frame by projecting a surfaces file into it."""

from __future__ import annotations

import itertools
import math
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.datasets.labels.drawing import UNDECIDED
from mirror_seg_core.frame import Frame, Pose
from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.geometry.rays import cast, first_hit, may_be_in_view, pixel_rays
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR
from mirror_seg_core.mapping.appearance import optical_plane, plane_depths
from mirror_seg_core.mapping.surfaces_file import read_surfaces
from mirror_seg_core.mapping.view import compare_depths
from mirror_seg_core.mapping.world import World

Masks = dict[str, np.ndarray]
"""By kind of surface, and under `UNDECIDED`."""

_POSE_ERROR_RAD = 0.012
"""Within this angle of a projected outline, the pose decides the label more than the surface."""
_LONGEST_STEP_M = 1.0
"""Between two frames. A longer one is a jump of the pose."""
_OUTLINE_ERROR_M = 0.25
"""So much larger than its entry a surface may be."""
_HOLES_RANGE_M, _HIDDEN_SHARE = 6.0, 0.7
"""From farther away, or with more of a surface hidden, holes in the depth need not show it."""


def distance_to(mask: np.ndarray) -> np.ndarray:
    """In pixels."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def within(mask: np.ndarray, pixels: float) -> np.ndarray:
    """`mask` and all that lies this near to it."""
    return distance_to(mask) <= pixels


def without_specks(mask: np.ndarray, radius_px: int) -> np.ndarray:
    kernel = np.ones((2 * radius_px + 1,) * 2, np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, kernel).view(bool)


class ProjectedLabels:
    """The file's surfaces stay as written, whatever the replay makes of them."""

    def __init__(self, path: Path) -> None:
        file, self._world = read_surfaces(path), World(itertools.count(1))
        self._world.load(file, path)
        self.kinds = {entry.kind for entry in file.surfaces}
        self.doors: dict[int, np.ndarray] = {}
        """The middles, by id, of the surfaces that the camera has gone through. They are not
        always there, so from then on their pixels are undecided."""
        self.labelled: set[int] = set()
        """The ids of the surfaces that the last `masks` show."""
        self._origin: np.ndarray | None = None

    def place(self, pose: Pose | None) -> np.ndarray | None:
        """From the camera to the file's frame; None until TF connects them. Call it for
        every frame, in order."""
        if pose is None:
            return None
        self._world.follow(pose)
        placed = None if self._world.waits_for else self._world.place(pose)
        if placed is None:
            return None
        before, self._origin = self._origin, placed.matrix[:3, 3]
        surfaces, _ = self._world.map.index.around(placed.matrix, _LONGEST_STEP_M)
        if surfaces and before is not None and math.dist(before, self._origin) < _LONGEST_STEP_M:
            quads = np.array([surface.outline for surface in surfaces]) - before
            for k in np.flatnonzero(cast(quads, (self._origin - before)[:, None]) <= 1):
                self.doors[surfaces[k].id] = surfaces[k].outline.mean(0)
        return placed.matrix

    def masks(
        self, frame: Frame, to_world: np.ndarray, suspected: np.ndarray, step: int = 1
    ) -> Masks:
        """For the pixels `[::step, ::step]` of a frame with depth and intrinsics.

        `suspected` is where the network sees or nearly sees a surface. Where the file has neither
        a surface nor an opening, that is undecided.
        """
        assert frame.depth is not None and frame.intrinsics
        known, shape = self._world.map, frame.depth.shape
        rays = pixel_rays(frame.intrinsics, shape, step).reshape(3, -1)
        focal_px = frame.intrinsics.fx / step
        metres, suspected = to_metres(frame.depth[::step, ::step]), suspected[::step, ::step]
        is_hole = metres == 0
        metres[is_hole] = np.nan
        band_px = max(round(_POSE_ERROR_RAD * focal_px), 1)

        def depth_of(quads: np.ndarray) -> np.ndarray:
            depth = np.full(metres.size, np.inf, np.float32)
            for quad in quads:  # One at a time, since a crowded view would take much memory.
                np.minimum(depth, first_hit(quad[None], rays), out=depth)
            return depth.reshape(metres.shape)

        masks = {name: np.zeros(metres.shape, bool) for name in (MIRROR, GLASS, UNDECIDED)}
        openings = transform_points(invert(to_world), known.openings)
        explained = depth_of(openings[may_be_in_view(openings, frame.intrinsics, shape)]) < np.inf
        surfaces, quads = known.index.in_view(to_world, frame.intrinsics, frame.depth)
        nearest, self.labelled = depth_of(quads), set()
        for number, surface in {surface.id: surface for surface in surfaces}.items():
            depth = depth_of(quads[np.array([each.id == number for each in surfaces])])
            outline = (depth < np.inf) & (depth <= nearest)
            if not outline.any():
                continue
            plane = optical_plane(surface.normal, surface.offset, to_world)
            seen = compare_depths(metres, plane_depths(plane, rays).reshape(metres.shape))
            range_m = float(np.median(depth[outline]))
            is_hidden = np.count_nonzero(seen.hidden & outline) > _HIDDEN_SHARE * outline.sum()
            in_front = without_specks(seen.hidden, 1)
            # Things in front cast shadows of missing depth.
            holes = _unobstructed(outline & is_hole, in_front, ~is_hole)
            holes &= ~within(in_front & outline, band_px)
            holes &= suspected | (range_m < _HOLES_RANGE_M and not is_hidden)
            shown = outline & (seen.passed | holes) & (number not in self.doors)
            shown = without_specks(outline & ~without_specks(~shown, 1) & ~in_front, 1)
            masks[surface.kind] |= shown
            masks[UNDECIDED] |= outline & ~shown & ~in_front
            if shown.any():
                self.labelled.add(number)
                around = within(shown, focal_px * _OUTLINE_ERROR_M / range_m)
                edge = within(shown, band_px) & within(~outline, band_px)
                masks[UNDECIDED] |= edge | (around & (is_hole | seen.passed) & (nearest == np.inf))
            explained |= outline & (not is_hidden)
        masks[UNDECIDED] |= suspected & ~explained
        return masks


def _unobstructed(holes: np.ndarray, in_front: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Less the holes that mostly border on things in front, and so are likely part of those."""
    count, numbers = cv2.connectedComponents(holes.view(np.uint8))
    rims = cv2.dilate(numbers.astype(np.float32), np.ones((5, 5), np.uint8)).astype(int)
    blocked, whole = (np.bincount(rims[each], minlength=count) for each in (in_front, measured))
    return holes & (blocked <= _HIDDEN_SHARE * whole)[numbers]
