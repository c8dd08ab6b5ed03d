"""Average where detections put a surface's four edges.

A detection that ends on something solid has found an edge. One that ends at the image's edge, or
behind something nearer, shows only that the surface reaches at least that far.
"""

from __future__ import annotations

import numpy as np

from mirror_seg_core.mapping.rectangle import OUTWARD, Rectangle
from mirror_seg_core.mapping.view import View

EDGE_SAMPLES = 8
_BEYOND_CELLS = 2.5
_OPEN_WEIGHT, _HIDDEN_WEIGHT = 0.25, 0.1
"""Against 1 for a solid edge: where depth goes on as in a mirror, and where it is nearer."""
_RELUCTANCE_S = 0.3
"""Added to an edge's weight when it is to move inwards."""


class Edges:
    def __init__(self, weight_s: float = 0.0) -> None:
        self._weights_s = np.full(4, weight_s)
        """For how long each edge has been seen where it is."""

    def follow(
        self,
        rectangle: Rectangle,
        seen: Rectangle,
        view: View,
        seconds: float,
        memory_s: float,
        may_shrink: bool,
    ) -> Rectangle:
        """`seen` is what this view shows of `rectangle`, in the same frame."""
        beyond = seen.widened(_BEYOND_CELLS * view.cell_width(seen.corners.mean(0)))
        depths = view.compare(beyond.edge_points(EDGE_SAMPLES).reshape(-1, 3))
        in_view, hidden, solid = (
            np.reshape(each, (4, -1)).sum(1)
            for each in (depths.in_view, depths.hidden, depths.solid)
        )
        votes = solid + _HIDDEN_WEIGHT * hidden + _OPEN_WEIGHT * (in_view - hidden - solid)
        weights_s = seconds * may_shrink * votes / np.maximum(in_view, EDGE_SAMPLES / 2)
        outwards = (seen.bounds - rectangle.bounds) * OUTWARD
        # What ends in view may be one door of several: an edge moves in only while it is in view.
        known = view.project(rectangle.edge_points(EDGE_SAMPLES).reshape(-1, 3))[1].reshape(4, -1)
        weights_s *= (known > 0).any(1) | (outwards > 0)
        gains = np.where(
            outwards > 0,
            seconds / (self._weights_s + seconds + 1e-9),
            weights_s / (self._weights_s + weights_s + _RELUCTANCE_S),
        )
        # An edge that keeps being outgrown was none.
        outgrown = (outwards > 0) & (weights_s < seconds / 2)
        self._weights_s = np.clip(self._weights_s + weights_s - seconds * outgrown, 0, memory_s)
        bounds = rectangle.bounds + gains * outwards * OUTWARD
        return rectangle.with_bounds(bounds) if (bounds[2:] > bounds[:2]).all() else rectangle
