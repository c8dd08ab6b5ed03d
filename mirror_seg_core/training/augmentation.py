"""Random views of a sample: geometry applies to all its maps, photometry to colour alone."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.datasets.masks import IGNORE, foreground
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.detection.preprocessing import resize_colour
from mirror_seg_core.models.card import ModelSpec
from mirror_seg_core.training.recipe import Augmentation

_CLOSEST_ZOOM = 3.5
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


def augment(
    sample: Sample, spec: ModelSpec, settings: Augmentation, rng: np.random.Generator
) -> Sample:
    """A view at the model's input size."""
    sample = _crop(sample, spec, settings, rng)
    sample = sample.resized(spec, spec.input_size, _bicubic if settings.bicubic else resize_colour)
    if rng.random() < settings.flip:
        sample = Sample(*(None if m is None else cv2.flip(m, 1) for m in vars(sample).values()))  # type: ignore[arg-type]
    return replace(sample, rgb=_recolour(sample.rgb, settings, rng))


def _bicubic(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(rgb, size, interpolation=cv2.INTER_CUBIC)


def _crop(
    sample: Sample, spec: ModelSpec, settings: Augmentation, rng: np.random.Generator
) -> Sample:
    frame = np.array(sample.labels.shape[::-1])
    size = frame.astype(float)
    if spec.keep_aspect:
        size = np.array(spec.input_size) * (frame / spec.input_size).min()
    size = np.minimum(size * settings.stretch ** (rng.uniform(-1, 1) * np.array([1, -1])), frame)
    if rng.random() < settings.close_up:
        corner, size = _close_up(sample.labels, size, rng)
    else:
        corner, size = _zoomed(sample.labels, size, settings, rng)
    outline = _tilted(corner + size / 2, size, frame, settings, rng)
    upright = (_CORNERS + 0.5) * size
    warp = cv2.getPerspectiveTransform(*((p - 0.5).astype(np.float32) for p in (outline, upright)))

    def cut(name: str, values: np.ndarray) -> np.ndarray:
        fill = [IGNORE if name == "labels" else 0]
        blend = cv2.INTER_LINEAR if name == "rgb" else cv2.INTER_NEAREST
        return cv2.warpPerspective(values, warp, size.tolist(), None, blend, borderValue=fill)

    return Sample(**{name: cut(name, m) for name, m in vars(sample).items() if m is not None})


def _zoomed(
    labels: np.ndarray, widest: np.ndarray, settings: Augmentation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A crop's upper left corner and its size, both as (x, y)."""
    frame = np.array(labels.shape[::-1])
    low, high = settings.zoom
    size = np.maximum(widest / (low * (high / low) ** rng.random()), 1).round().astype(int)
    first, last = np.minimum(frame - size, 0), np.maximum(frame - size, 0)
    if settings.keep_foreground and len(points := np.argwhere(foreground(labels))):
        point = points[rng.integers(len(points)), ::-1]
        first, last = np.maximum(first, point - size + 1), np.minimum(last, point)
    return rng.integers(first, last, endpoint=True), size


def _close_up(
    labels: np.ndarray, widest: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `_zoomed`. A frame without foreground is cropped too, or blur would give mirrors away."""
    frame = np.array(labels.shape[::-1])
    centre, extent = frame * rng.random(2), widest / _CLOSEST_ZOOM ** rng.uniform(0.5, 1)
    if len(classes := np.unique(labels[foreground(labels)])):
        regions = cv2.connectedComponentsWithStats((labels == classes[0]).view(np.uint8))[2][1:]
        areas = regions[:, cv2.CC_STAT_AREA]
        box = regions[rng.choice(len(regions), p=areas / areas.sum())]
        centre, extent = box[:2] + box[2:4] / 2, box[2:4].astype(float)
        if rng.random() < 0.35:  # A low camera, close by, sees only the lower part.
            centre[1] += 0.35 * extent[1]
            extent[1] *= 0.6
    share = np.clip((extent / widest).max() * rng.uniform(0.9, 1.6), 1 / _CLOSEST_ZOOM, 1)
    size = np.maximum(widest * share, 1).round().astype(int)
    return np.clip(centre + size * rng.normal(0, 0.12, 2) - size / 2, 0, frame - size), size


def _tilted(
    centre: np.ndarray,
    size: np.ndarray,
    frame: np.ndarray,
    settings: Augmentation,
    rng: np.random.Generator,
) -> np.ndarray:
    """A crop's four corners for a rolled and pitched camera, moved and shrunk to fit the frame."""
    if not (settings.roll_degrees or settings.keystone):
        return centre + _CORNERS * size
    narrowing = np.clip(rng.normal(0, settings.keystone, 2), -0.4, 0.4)
    corners = _CORNERS * size / (1 + 2 * _CORNERS @ narrowing)[:, None]
    roll = cv2.getRotationMatrix2D((0, 0), rng.normal(0, settings.roll_degrees), 1)
    corners = corners @ roll[:, :2]
    corners *= min(1, *(frame - 1) / np.ptp(corners, axis=0))
    return corners + np.clip(centre, 0.5 - corners.min(0), frame - 0.5 - corners.max(0))


def _recolour(rgb: np.ndarray, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    image = rgb.astype(np.float32)
    if rng.random() < settings.colour:
        contrast, brightness = rng.uniform(0.8, 1.2, 2).tolist()
        image = ((image - image.mean()) * contrast + image.mean()) * brightness
    if rng.random() < settings.tint:
        saturation = rng.uniform(0.5, 1.5)
        mix = saturation * np.eye(3) + (1 - saturation) / 3
        image = cv2.transform(image, mix * rng.uniform(0.9, 1.1, (3, 1)))
    if rng.random() < settings.blur:
        kernel = 0 if settings.blur_sigma else int(rng.choice([3, 5]))
        sigma = rng.uniform(*settings.blur_sigma) if settings.blur_sigma else 0
        image = cv2.GaussianBlur(image, (kernel, kernel), sigma)
    if rng.random() < settings.motion_blur:
        streak = np.zeros((7, 7), np.float32)
        reach = rng.integers(-3, 4, 2)
        cv2.line(streak, (3 - reach).tolist(), (3 + reach).tolist(), [1])
        image = cv2.filter2D(image, -1, streak / streak.sum())
    if rng.random() < settings.grey:
        image = cv2.transform(image, np.tile(rng.dirichlet([4, 4, 2]), (3, 1)))
    if rng.random() < settings.dim:
        image = image * rng.uniform(0.2, 0.7)
    if rng.random() < settings.noise:
        image = image + 5 * rng.standard_normal(image.shape, np.float32)
    return np.clip(image, 0, 255).round().astype(np.uint8)
