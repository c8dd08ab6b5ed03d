"""Label a frame by projecting a surfaces file into it."""

from __future__ import annotations

import itertools
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.datasets.labels.drawing import UNDECIDED
from mirror_seg_core.frame import Frame, Pose
from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.geometry.rays import first_hit, in_view, pixel_rays
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR
from mirror_seg_core.mapping.surfaces_file import read_surfaces
from mirror_seg_core.mapping.view import compare_depths
from mirror_seg_core.mapping.world import World

Masks = dict[str, np.ndarray]
"""By kind of surface, and under `UNDECIDED`."""

_POSE_ERROR_RAD = 0.012
"""Within this angle of a projected outline, the pose decides the label more than the surface."""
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

    def place(self, pose: Pose | None) -> np.ndarray | None:
        """From the camera to the file's frame; None until TF connects them. Call it in order."""
        if pose is None:
            return None
        self._world.follow(pose)
        placed = None if self._world.waits_for else self._world.place(pose)
        return placed.matrix if placed else None

    def masks(
        self, frame: Frame, to_world: np.ndarray, suspected: np.ndarray, step: int = 1
    ) -> Masks:
        """For the pixels `[::step, ::step]` of a frame with depth and intrinsics.

        `suspected` is where the network sees or nearly sees a surface. Where the file has neither
        a surface nor an opening, that is undecided.
        """
        assert frame.depth is not None and frame.intrinsics
        known, shape = self._world.map, frame.depth.shape
        grid, focal_px = pixel_rays(frame.intrinsics, shape, step), frame.intrinsics.fx / step
        metres, suspected = to_metres(frame.depth[::step, ::step]), suspected[::step, ::step]
        is_hole = metres == 0
        metres[is_hole] = np.nan
        band_px = max(round(_POSE_ERROR_RAD * focal_px), 1)

        def depth_of(quads: np.ndarray) -> np.ndarray:
            depth = np.full(metres.size, np.inf, np.float32)
            for quad in quads:  # One at a time, since a crowded view would take much memory.
                np.minimum(depth, first_hit(quad[None], grid.reshape(3, -1)), out=depth)
            return depth.reshape(metres.shape)

        masks = {name: np.zeros(metres.shape, bool) for name in (MIRROR, GLASS, UNDECIDED)}
        openings = transform_points(invert(to_world), known.openings)
        explained = depth_of(openings[in_view(openings, frame.intrinsics, shape)]) < np.inf
        surfaces, quads = known.index.in_view(to_world, frame.intrinsics, shape)
        nearest = depth_of(quads)
        for number, kind in {surface.id: surface.kind for surface in surfaces}.items():
            depth = depth_of(quads[np.array([surface.id == number for surface in surfaces])])
            outline = (depth < np.inf) & (depth <= nearest)
            if not outline.any():
                continue
            seen = compare_depths(metres, np.where(outline, depth, np.float32(np.nan)))
            range_m = float(np.median(depth[outline]))
            is_hidden = seen.hidden.sum() > _HIDDEN_SHARE * outline.sum()
            # Things in front cast shadows of missing depth.
            in_front = without_specks(seen.hidden, 1)
            holes = outline & is_hole & ~within(in_front, band_px)
            trusts_holes = suspected | (range_m < _HOLES_RANGE_M and not is_hidden)
            shown = seen.passed | (holes & trusts_holes)
            shown = without_specks(outline & ~without_specks(~shown, 1) & ~in_front, 1)
            masks[kind] |= shown
            masks[UNDECIDED] |= outline & ~shown & ~in_front
            if shown.any():
                around = within(shown, max(focal_px * _OUTLINE_ERROR_M / range_m, band_px))
                beyond = is_hole | compare_depths(metres, np.array(range_m, np.float32)).passed
                edge = within(shown, band_px) & within(~outline, band_px)
                masks[UNDECIDED] |= edge | (around & beyond & (nearest == np.inf))
            explained |= outline & (not is_hidden)
        masks[UNDECIDED] |= suspected & ~explained
        return masks
