"""Let regions reach the depth edge, since a reflection that leaks past a mask marks a costmap."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import behind
from mirror_seg_core.geometry.region import Region, cell_size, enlarge

_COVERED = 0.6
_MARGIN = np.ones((5, 5), np.uint8)


def grow(region: Region, depth: np.ndarray) -> Region:
    """Add a narrow margin, and the rest of each patch behind the plane that is mostly covered.

    The wall round a mirror bounds such a patch. That of a free-standing mirror joins the room
    behind it, and is too large to be taken.
    """
    cell = cell_size(depth.shape)
    grid = slice(0, depth.shape[0], cell), slice(0, depth.shape[1], cell)
    beyond = behind(depth[grid].copy(), region.surface_depth(grid, depth.dtype))
    count, labels = cv2.connectedComponents(beyond.view(np.uint8), connectivity=4)
    own = np.zeros_like(beyond)
    sampled = region.pixels[::cell, ::cell]
    top, left = (side.start // cell for side in region.window)
    own[top : top + len(sampled), left : left + sampled.shape[1]] = sampled
    taken = np.bincount(labels[own], minlength=count) > _COVERED * np.bincount(labels.ravel())
    taken[0] = False

    cells = cv2.dilate((own | taken.take(labels)).view(np.uint8), _MARGIN)
    window, reach = enlarge(cells, depth.shape, around=region.window)
    pixels = np.zeros(reach.shape, bool)
    top, left = (old.start - new.start for old, new in zip(region.window, window, strict=True))
    pixels[top : top + len(region.pixels), left : left + region.pixels.shape[1]] = region.pixels
    return replace(region, window=window, pixels=pixels, reach=reach)
