"""Let regions reach the depth edge, since a reflection that leaks past a mask marks a costmap."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import behind
from mirror_seg_core.geometry.region import Region, Window, cell_size, enlarge

_COVERED = 0.75
"""Any less, and the wall below a cabinet is taken with the mirror that stands out from it."""
_MARGIN = np.ones((5, 5), np.uint8)


def grow(region: Region, depth: np.ndarray) -> Region:
    """Add a narrow margin, and the rest of each patch behind the plane that is mostly covered.

    The wall round a mirror bounds such a patch. That of a free-standing mirror joins the room
    behind it, and is too large to be taken.
    """
    cell = cell_size(depth.shape)
    grid = _surroundings(region.window, depth.shape, cell)
    beyond = behind(depth[grid].copy(), region.surface_depth(grid, depth.dtype))
    count, labels = cv2.connectedComponents(beyond.view(np.uint8), connectivity=4)
    sampled = region.pixels[::cell, ::cell]
    top, left = ((a.start - b.start) // cell for a, b in zip(region.window, grid, strict=True))
    own = np.s_[top : top + len(sampled), left : left + sampled.shape[1]]
    covered = np.bincount(labels[own][sampled], minlength=count)
    taken = covered > _COVERED * np.bincount(labels.ravel())
    taken[0] = False

    cells = taken.take(labels)
    cells[own] |= sampled
    cells = cv2.dilate(cells.view(np.uint8), _MARGIN)
    spanned = cells.copy()
    spanned[own] = 1
    window, margin = enlarge(cells, depth.shape, spanned, (grid[0].start, grid[1].start))
    pixels = np.zeros(margin.shape, bool)
    top, left = (old.start - new.start for old, new in zip(region.window, window, strict=True))
    pixels[top : top + len(region.pixels), left : left + region.pixels.shape[1]] = region.pixels
    return replace(region, window=window, pixels=pixels, margin=margin)


def _surroundings(window: Window, shape: tuple[int, ...], cell: int) -> Window:
    """The cells of a window over twice as wide and high."""
    sides = []
    for side, length in zip(window, shape, strict=True):
        margin = cell * (3 + (side.stop - side.start) // (2 * cell))
        sides.append(slice(max(side.start - margin, 0), min(side.stop + margin, length), cell))
    return sides[0], sides[1]
