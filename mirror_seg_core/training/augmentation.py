"""Random views of a sample: geometry applies to all its maps, photometry to colour alone."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from mirror_seg_core.datasets.masks import IGNORE
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.models.card import ModelSpec, resize_colour
from mirror_seg_core.training.recipe import Augmentation


def augment(
    sample: Sample, spec: ModelSpec, settings: Augmentation, rng: np.random.Generator
) -> Sample:
    """A view at the model's input size."""
    sample = _crop(sample, spec, settings, rng)
    sample = sample.resized(spec.input_size, _bicubic if settings.bicubic else resize_colour)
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
    low, high = settings.zoom
    size = np.maximum(size / (low * (high / low) ** rng.random()), 1).round().astype(int)
    first, last = np.minimum(frame - size, 0), np.maximum(frame - size, 0)
    if settings.keep_foreground and sample.labels.any():
        points = np.argwhere(sample.labels)
        point = points[rng.integers(len(points)), ::-1]
        first, last = np.maximum(first, point - size + 1), np.minimum(last, point)
    left, top = rng.integers(first, last, endpoint=True)
    shift = np.array([[1.0, 0, -left], [0, 1, -top]])

    def cut(name: str, values: np.ndarray) -> np.ndarray:
        fill = [IGNORE if name == "labels" else 0]
        return cv2.warpAffine(
            values, shift, size.tolist(), None, cv2.INTER_NEAREST, borderValue=fill
        )

    return Sample(**{name: cut(name, m) for name, m in vars(sample).items() if m is not None})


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
    if rng.random() < settings.noise:
        image = image + 5 * rng.standard_normal(image.shape, np.float32)
    return np.clip(image, 0, 255).round().astype(np.uint8)
