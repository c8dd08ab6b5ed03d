"""Pictures for people."""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.messages.overlay import overlay
from mirror_seg_core.result import Result

SURFACE_COLOURS = {"mirror": (255, 0, 200), "glass": (0, 190, 190)}
_FARTHEST_M = 8


def heat_map(values: np.ndarray) -> np.ndarray:
    """RGB for values from 0 (blue) to 1 (red)."""
    colours = cv2.applyColorMap(cv2.convertScaleAbs(values, alpha=255), cv2.COLORMAP_TURBO)
    return cv2.cvtColor(colours, cv2.COLOR_BGR2RGB)


def colour_depth(depth: np.ndarray) -> np.ndarray:
    """Blue is near, red is 8 m or more, black is invalid."""
    metres = to_metres(depth)
    return heat_map(0.08 + 0.92 * metres / _FARTHEST_M) * (metres > 0)[..., None]


def side_by_side(panels: Mapping[str, np.ndarray], height: int = 240) -> np.ndarray:
    """RGB pictures in a row, each under its title."""
    columns = []
    for title, panel in panels.items():
        width = round(height * panel.shape[1] / panel.shape[0])
        column = cv2.resize(panel, (width, height), interpolation=cv2.INTER_AREA)
        column = cv2.copyMakeBorder(column, 26, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        cv2.putText(
            column, title, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA
        )
        columns.append(column)
    return np.hstack(columns)


def result_strip(
    rgb: np.ndarray, depth: np.ndarray, result: Result, height: int = 240
) -> np.ndarray:
    """The mask on the picture, and the depth before and after."""
    depths = {"Sensor": depth, "Filtered": result.filtered_depth, "Repaired": result.repaired_depth}
    panels = {f"{name} depth": colour_depth(d) for name, d in depths.items() if d is not None}
    return side_by_side({"Input": rgb, "Mask": overlay(rgb, result.mask), **panels}, height)


def surface_pixels(surface: Surface, intrinsics: Intrinsics, shape: tuple[int, ...]) -> np.ndarray:
    """Within the outline of one of a result's surfaces."""
    corners = surface.outline @ intrinsics.matrix.T
    pixels = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(pixels, np.rint(corners[:, :2] / corners[:, 2:]).astype(np.int32), 1)
    return pixels.view(bool)
