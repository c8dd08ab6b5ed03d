"""Make clean depth look as if a real camera had measured it."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, get_args

import cv2
import numpy as np

from mirror_seg_core.datasets.masks import foreground
from mirror_seg_core.datasets.samples import Sample

Kind = Literal["stereo", "structured_light", "time_of_flight"]
KINDS: tuple[Kind, ...] = get_args(Kind)


def _blobs(rng: np.random.Generator, shape: tuple[int, ...], cells: float) -> np.ndarray:
    """Smooth noise of about unit deviation with `cells` bumps across the image."""
    height, width = shape
    grid = rng.standard_normal((int(cells * height / width) + 2, int(cells) + 2), np.float32)
    return cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)


def measure(
    sample: Sample,
    rng: np.random.Generator,
    kind: Kind | None = None,
    noise: np.random.Generator | None = None,
) -> np.ndarray:
    """The sample's depth in metres as one kind of sensor would give it, with 0 in the holes.

    For the frames of one camera, seed `rng` alike, which fixes the settings, and vary `noise`.
    """
    noise = noise or rng
    kind = kind or KINDS[rng.integers(len(KINDS))]
    depth = _noisy(sample.depth, rng, noise, kind)
    ragged = _blobs(noise, depth.shape, rng.uniform(20, 60))
    patches = _blobs(noise, depth.shape, rng.uniform(3, 14)) + 0.3 * ragged

    holes = _edge_holes(sample.depth, rng, kind) & (ragged > -1.2)
    holes |= _material_holes(sample, rng, patches)
    farthest = rng.uniform(5, 25) if kind == "stereo" else rng.uniform(3.5, 10)
    holes |= (depth * (1 + 0.05 * ragged) > farthest) | (depth < rng.uniform(0.1, 0.5))
    holes |= ~_field_of_view(depth.shape, rng, kind)
    depth[holes] = 0

    height, width = depth.shape
    right, down = rng.normal(0, 0.004 * width, 2)
    misregistration = np.array([[1, 0, right], [0, 1, down]])
    return cv2.warpAffine(
        depth, misregistration, (width, height), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
    )


def _noisy(
    depth: np.ndarray, rng: np.random.Generator, noise: np.random.Generator, kind: Kind
) -> np.ndarray:
    """Triangulating sensors err in inverse depth, so their noise grows with range squared."""
    if kind == "time_of_flight":
        return depth * (1 + rng.uniform(0.001, 0.004) * _blobs(noise, depth.shape, depth.shape[1]))
    inverse = 1 / np.maximum(depth, 0.01)
    if kind == "stereo":
        inverse += rng.uniform(0.001, 0.005) * _blobs(noise, depth.shape, rng.uniform(15, 50))
        inverse = cv2.medianBlur(inverse, 3)
    else:
        step = rng.uniform(0.002, 0.004)
        inverse = step * np.round(inverse / step + 0.4 * _blobs(noise, depth.shape, 80))
    return np.where(depth > 0, 1 / np.maximum(inverse, 0.01), 0).astype(np.float32)


def _edge_holes(depth: np.ndarray, rng: np.random.Generator, kind: Kind) -> np.ndarray:
    """The shadow that near things cast on far ones, on the side away from the emitter."""
    width = depth.shape[1]
    inverse = np.where(depth > 0, 1 / np.maximum(depth, 0.2), 0)
    side = int(rng.choice([-1, 1]))
    seen_at = (np.arange(width) - side * rng.uniform(0.015, 0.07) * width * inverse)[:, ::side]
    seen_at = seen_at * side
    nearest_so_far = np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
    shadow = (seen_at > nearest_so_far + 0.01)[:, ::side]
    if kind == "stereo":
        return shadow
    step = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return shadow | (step > rng.uniform(0.05, 0.4) * depth)


def _material_holes(sample: Sample, rng: np.random.Generator, patches: np.ndarray) -> np.ndarray:
    """Dark, blinding and shiny things return nothing; mirrors and glass may do the same."""
    grey = cv2.blur(cv2.cvtColor(sample.rgb, cv2.COLOR_RGB2GRAY), (3, 3))
    holes = (grey < rng.uniform(-10, 40) + 8 * patches) | (grey > rng.uniform(225, 275))
    holes |= patches > rng.uniform(1, 3.5)
    labelled = foreground(sample.labels)
    seen_through = (sample.true_depth > 0) & (sample.depth > 1.05 * sample.true_depth) & ~labelled
    for region, chances in ((labelled, (0.6, 0.28, 0.12)), (seen_through, (0.35, 0.35, 0.3))):
        level = rng.choice([np.inf, rng.uniform(-0.7, 1), -np.inf], p=chances)
        holes |= region & (-patches > level)
    return holes


def _field_of_view(shape: tuple[int, ...], rng: np.random.Generator, kind: Kind) -> np.ndarray:
    """Registered depth seldom covers the whole colour image."""
    height, width = shape
    if kind == "time_of_flight" and rng.random() < 0.6:
        x, y = rng.uniform(0.34, 0.5), rng.uniform(0.5, 0.7)
        corners = 0.5 + np.array(
            [(-1, 0), (-0.55, -1), (0.55, -1), (1, 0), (0.55, 1), (-0.55, 1)]
        ) * (x, y)
    else:
        left, top, right, bottom = np.maximum(rng.normal(0, 0.04, 4), 0)
        corners = np.array(
            [(left, top), (1 - right, top), (1 - right, 1 - bottom), (left, 1 - bottom)]
        )
    inside = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(inside, (corners * (width, height)).astype(np.int32), [1])
    return inside > 0


def seen_through(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """For depth that shows true surfaces: the same with a room behind most mirrors and panes."""
    depth = sample.depth.copy()
    count, regions = cv2.connectedComponents(foreground(sample.labels).view(np.uint8))
    farther = rng.uniform(0.1, 1.3, count) * (rng.random(count) < 0.7)
    farther[0] = 0
    # The scene behind has shapes where the picture has them.
    shapes = 0.3 * _blobs(rng, depth.shape, rng.uniform(3, 12))
    shapes += rng.normal(0, 0.004) * (cv2.medianBlur(sample.rgb[..., 1], 5) - np.float32(128))
    depth *= 1 + farther[regions] * np.exp(shapes)
    return depth


def with_open_space(depth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The depth with its far part pushed farther, as through a doorway or across a hall."""
    level = float(np.quantile(depth[depth > 0], rng.uniform(0.4, 0.9)))
    beyond = 0.5 + 0.5 * np.tanh((depth / level - 1) / rng.uniform(0.02, 0.15))
    return depth * (1 + rng.uniform(0.3, 2) * beyond)


def without_returns(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """The depth with little or none of it on mirrors and glass, as time of flight often has it."""
    shape = sample.depth.shape
    near = cv2.GaussianBlur(foreground(sample.labels).astype(np.float32), (0, 0), 0.012 * shape[1])
    holes = near + 0.12 * _blobs(rng, shape, 30) > rng.uniform(0.4, 0.65)
    return sample.depth * ~(holes & (_blobs(rng, shape, rng.uniform(6, 25)) < rng.uniform(0.3, 3)))


def degrade(sample: Sample, rng: np.random.Generator) -> Sample:
    """For training: depth that is clean, in-painted, measured, sparse or absent."""
    if rng.random() < 0.25:
        # Deeper and shallower scenes than rooms are, so that distance alone raises no alarm.
        power = rng.uniform(0.7, 1.7)
        sample = replace(sample, depth=sample.depth**power, true_depth=sample.true_depth**power)
    depth, draw = sample.depth, rng.random()
    if draw < 0.12:
        depth = np.zeros_like(depth)
    elif draw < 0.55:
        depth = measure(sample, rng)
    elif draw < 0.75:
        sigma = rng.uniform(0.002, 0.01) * depth.shape[1]
        weight = cv2.GaussianBlur((depth > 0).astype(np.float32), (0, 0), sigma)
        depth = np.where(depth > 0, cv2.GaussianBlur(depth, (0, 0), sigma) / (weight + 1e-6), 0)
    if rng.random() < 0.12:
        # A gap in the shape of a mirror, where there is none.
        corner, size = rng.uniform(-0.2, 0.8, 2), rng.uniform(0.15, 0.6, 2)
        top, left, bottom, right = (
            np.clip([*corner, *corner + size], 0, 1) * np.tile(depth.shape, 2)
        ).astype(int)
        depth = depth.copy()
        depth[top:bottom, left:right] = 0
    if rng.random() < 0.1:
        depth = depth * (rng.random(depth.shape) > rng.uniform(0.2, 0.8))
    return replace(sample, depth=depth)
