"""How a frame becomes a network's input: in training, in evaluation and on the robot alike."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.geometry.depth import resize_nearest, to_metres
from mirror_seg_core.models.card import ModelSpec


def network_inputs(
    spec: ModelSpec, rgb: np.ndarray, depth: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Colour (h, w, 3) and depth in metres (h, w), at the network's size for such a frame."""
    size = spec.size_for(rgb.shape[1], rgb.shape[0])
    if depth is None:
        return resize_colour(rgb, size), np.zeros(size[::-1], np.float32)
    return resize_colour(rgb, size), resize_depth(spec, depth, size)


def resize_colour(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Halving first gives nearly what area averaging gives, at a fraction of its cost."""
    while rgb.shape[1] >= 2 * size[0] and rgb.shape[0] >= 2 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)


def measured_metres(depth: np.ndarray) -> np.ndarray:
    """float32 metres, and 0 for what has no distance. That includes -inf, which means too near."""
    metres = to_metres(depth)
    if depth.dtype.kind == "f":
        metres[depth == -np.inf] = 0
    return metres


def resize_depth(spec: ModelSpec, depth: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Metres at (width, height), never blended across an edge.

    Depth that was registered to a finer colour image is mostly pinholes. If the network wants them
    filled, a pixel whose centre is a hole takes a measurement from elsewhere within it.
    """
    if not spec.traits.fills_pinholes:
        return measured_metres(resize_nearest(depth, size))
    fine = measured_metres(resize_nearest(depth, (3 * size[0], 3 * size[1])))
    centres = fine[1::3, 1::3]
    return np.where(centres > 0, centres, cv2.dilate(fine, None)[1::3, 1::3])  # type: ignore[call-overload]
