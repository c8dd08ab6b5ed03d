"""Surfaces as a visualization_msgs/MarkerArray of outlines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mirror_seg_core.geometry.surfaces import MIRROR, Surface

MARKERS_TYPE = "visualization_msgs/msg/MarkerArray"
_LINE_STRIP, _DELETE_ALL = 4, 3
_LINE_WIDTH_M = 0.02


def _colour(surface: Surface) -> dict[str, float]:
    """From red for a guess to green for a well-supported plane, and blue if it is drawn."""
    if surface.state == "drawn":
        return {"g": 0.4, "b": 1.0, "a": 1.0}
    support = 1.0 if surface.state == "confirmed" else float(surface.confidence)
    return {"r": 1.0 - support, "g": support, "a": 1.0}


def marker_fields(header: dict[str, Any], surfaces: Sequence[Surface]) -> dict[str, Any]:
    """A marker has its surface's id. Further pieces of one surface get namespaces of their own."""
    common = {"header": header, "pose": {"orientation": {"w": 1.0}}}
    markers, pieces = [{**common, "action": _DELETE_ALL}], Counter[int]()
    for surface in surfaces:
        kind, piece = "mirrors" if surface.kind == MIRROR else surface.kind, pieces[surface.id]
        pieces[surface.id] += 1
        corners = surface.outline.tolist()
        markers.append(
            {
                **common,
                "ns": f"{kind}/{piece}" if piece else kind,
                "id": int(surface.id),
                "type": _LINE_STRIP,
                "scale": {"x": _LINE_WIDTH_M},
                "color": _colour(surface),
                "points": [dict(zip("xyz", each, strict=True)) for each in (*corners, corners[0])],
            }
        )
    return {"markers": markers}
