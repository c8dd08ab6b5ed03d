"""One labelled frame: its files, and its arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.datasets.labels.drawing import DrawnLabels
from mirror_seg_core.datasets.masks import IGNORE, read_binary, read_trans10k
from mirror_seg_core.detection.preprocessing import measured_metres, resize_colour, resize_depth
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import (
    holds_depth,
    image_header,
    read_depth,
    read_rgb,
    read_unchanged,
)
from mirror_seg_core.frame import same_shape
from mirror_seg_core.geometry.depth import resize_nearest
from mirror_seg_core.models.card import ModelSpec


@dataclass(frozen=True)
class Sample:
    """Maps of one size. Depths are float32 with 0 for unknown; `labels` holds class indices."""

    rgb: np.ndarray
    depth: np.ndarray
    labels: np.ndarray
    true_depth: np.ndarray
    """Of the real surface, also on mirrors where that is known."""
    monocular: np.ndarray | None = None

    def resized(
        self,
        spec: ModelSpec,
        size: tuple[int, int],
        resize_rgb: Callable[[np.ndarray, tuple[int, int]], np.ndarray] = resize_colour,
    ) -> Sample:
        return Sample(
            resize_rgb(self.rgb, size),
            resize_depth(spec, self.depth, size),
            resize_nearest(self.labels, size),
            resize_nearest(self.true_depth, size),
            None if self.monocular is None else cv2.resize(self.monocular, size),
        )


@dataclass(frozen=True)
class Record:
    """`masks` has one file for each foreground class, or one Trans10k file for both.

    It has None for a class that the set says nothing about.
    """

    name: str
    image: Path
    masks: tuple[Path | None, ...]
    depth: Path | None = None
    true_depth: Path | None = None
    units_per_metre: float | None = 1000
    """Of 16-bit depth; None if the depth is normalised to its files' full range."""
    trans10k_colours: bool = False
    group: str = field(default="", compare=False)
    """Frames of one scene share it, and stay together when intervals are bootstrapped."""
    ignore: Path | None = None
    """A mask of the pixels that stay out of losses and scores."""
    tags: tuple[str, ...] = ()
    drawn: DrawnLabels | None = field(default=None, compare=False)
    """A labelling tool's file. Its path stands in `masks` for the classes that it labels."""
    origin: str = ""
    """Of labels that are still as `replay` exported them: "model" or "surfaces"."""
    ignore_yields: bool = False
    """Whether `ignore` is older than a person's masks, and so covers only their background."""

    @property
    def labelled(self) -> list[bool]:
        """For each class, the background first: whether the labels show where it is."""
        return [True] * 3 if self.trans10k_colours else [True, *map(bool, self.masks)]

    @property
    def files(self) -> list[Path]:
        paths = (self.image, *self.masks, self.ignore, self.depth, self.true_depth)
        return [path for path in paths if path]

    def check(self) -> None:
        """Name a file that does not fit the image, from the files' headers alone."""
        size = image_header(self.image).size
        for path in self.files[1:]:
            if self._is_drawn(path):
                continue
            is_depth = path in (self.depth, self.true_depth)
            if (
                is_depth
                and self.units_per_metre
                and not (path.suffix == ".png" and holds_depth(path))
            ):
                own = read_depth(path).shape[::-1]
            else:
                own = image_header(path).size
            if own != size and not (is_depth and same_shape(own, size)):
                raise MirrorSegError(
                    f"{path} is {own[0]}x{own[1]} but {self.image} is "
                    f"{size[0]}x{size[1]}; export both from the same frame."
                )

    def _is_drawn(self, path: Path) -> bool:
        return self.drawn is not None and path == self.drawn.drawing.path

    def read_labels(self) -> np.ndarray:
        layers = [
            read_trans10k(path) if self.trans10k_colours else read_binary(path) * np.uint8(k)
            for k, path in enumerate(self.masks, 1)
            if path and not self._is_drawn(path)
        ]
        labels = np.max(layers + ([self.drawn.read()] if self.drawn else []), axis=0)
        if self.ignore:
            labels[read_binary(self.ignore) & ((labels == 0) | (not self.ignore_yields))] = IGNORE
        return labels

    def read(self) -> Sample:
        labels = self.read_labels()
        depth = self._read_depth(self.depth, labels)
        if self.true_depth:
            true_depth = self._read_depth(self.true_depth, labels)
        else:
            true_depth = depth * (cv2.dilate(labels, np.ones((9, 9), np.uint8)) == 0)
        return Sample(read_rgb(self.image), depth, labels, true_depth)

    def _read_depth(self, path: Path | None, labels: np.ndarray) -> np.ndarray:
        if path is None:
            return np.zeros(labels.shape, np.float32)
        if self.units_per_metre:
            stored = read_depth(path)
            depth = measured_metres(stored)
            if stored.dtype == np.uint16:
                depth *= 1000 / self.units_per_metre
        else:
            stored = read_unchanged(path)
            if stored.ndim != 2 or stored.dtype.kind != "u":
                raise MirrorSegError(f"{path} is not grey; save it as an 8- or 16-bit grey PNG.")
            depth = stored.astype(np.float32) / np.iinfo(stored.dtype).max
        return resize_nearest(depth, (labels.shape[1], labels.shape[0]))
