"""Rendered frames with the depth and masks that planes meet in practice, and their true planes."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core import Intrinsics
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import read_binary
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.geometry.planes.axes import Gravity

FOLDERS = {"mirror": "mask", "glass": "glass"}
SOURCES = ("exact", "sensor", "in-painted")
SMALLEST_SHARE = 0.005
"""Of the image. Smaller panes are not scored."""
UNMEASURED_SHARE = 0.15
"""Of in-painted frames, beyond those of the sensor model: their panes are one hole."""


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    sample: Sample
    intrinsics: Intrinsics
    mask: np.ndarray
    meta: dict

    def random(self) -> np.random.Generator:
        return np.random.default_rng(zlib.crc32(self.name.encode()))

    def depth(self, source: str) -> np.ndarray:
        if source == "exact":
            return self.sample.depth
        return (measure if source == "sensor" else in_paint)(self.sample, self.random())

    def gravity(self) -> Gravity:
        """As a pose would give it."""
        pose = np.array(self.meta["pose"])
        return Gravity(-pose[2, :3], pose[2, 3])

    def panes(self) -> list[tuple[np.ndarray, bool]]:
        """Each connected part of the mask, with tiles joined, and a mirror's cut by plane; and
        whether it touches another."""
        count, labels = cv2.connectedComponents(cv2.dilate(self.mask.view(np.uint8), None))
        rows, columns = np.indices(self.mask.shape)
        points = self.intrinsics.rays(columns, rows) * self.sample.true_depth[..., None]
        planes = self.meta["planes"] if self.kind == "mirror" else []
        misses = [np.abs(points @ plane["normal"] + plane["offset"]) for plane in planes]
        nearest = np.argmin(misses, 0) if planes else 0 * labels
        panes = []
        for part in (self.mask & (labels == label) for label in range(1, count)):
            pieces = (part & (nearest == plane) for plane in np.unique(nearest[part]))
            large = [piece for piece in pieces if piece.mean() >= SMALLEST_SHARE]
            panes += [(piece, len(large) > 1) for piece in large]
        return panes


def read_cases(rooms: Path, kind: str) -> Iterator[Case]:
    """The frames that show a pane of this kind."""
    for record in find_records(rooms, ("background", *FOLDERS)):
        mask = read_binary(rooms / FOLDERS[kind] / f"{record.name}.png")
        if mask.mean() >= SMALLEST_SHARE:
            intrinsics = Intrinsics.read(rooms / "intrinsics" / f"{record.name}.txt")
            meta = json.loads((rooms / "meta" / f"{record.name}.json").read_text())
            yield Case(record.name, kind, record.read(), intrinsics, mask, meta)


def wobble(image: np.ndarray, rng: np.random.Generator, share: float, cells: int) -> np.ndarray:
    """Displace pixels smoothly, by about `share` of the width, in `cells` bumps across."""
    height, width = image.shape
    bumps = rng.normal(0, share * width, (cells, cells, 2)).astype(np.float32)
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    grid += cv2.resize(bumps, (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.remap(image, grid, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def in_paint(sample: Sample, rng: np.random.Generator) -> np.ndarray:
    """As in NYU Depth: a Kinect's ragged depth, with its holes filled along the picture's edges
    and smeared across them, in steps of 2 cm."""
    depth = wobble(measure(sample, rng, "structured_light"), rng, rng.uniform(0.001, 0.005), 24)
    if rng.random() < UNMEASURED_SHARE:
        depth[sample.labels > 0] = 0
    known = cv2.erode((depth > 0).view(np.uint8), np.ones((2, 2), np.uint8)) > 0
    if not known.any():
        return depth
    steps = np.where(known, np.ceil(depth / 0.02), 0).astype(np.int32)
    flooded = cv2.watershed(sample.rgb, steps).astype(np.float32)
    # The flood leaves -1 wherever two values meet.
    flooded = np.where(known, depth, 0.02 * flooded)
    weight = (flooded > 0).astype(np.float32)
    sigma = rng.uniform(0.002, 0.015) * depth.shape[1]
    total, weight = (cv2.GaussianBlur(each, (0, 0), sigma) for each in (flooded * weight, weight))
    filled = np.where(known, depth, total / np.maximum(weight, 1e-6))
    filled = cv2.GaussianBlur(filled, (0, 0), rng.uniform(0.001, 0.003) * depth.shape[1])
    return (0.02 * np.rint(filled / 0.02)).astype(np.float32)


def roughen(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a network gives it: rounded, a little too large or too small, and not quite in place."""
    smooth = cv2.GaussianBlur(
        mask.astype(np.float32), (0, 0), rng.uniform(0.004, 0.015) * len(mask)
    )
    return wobble(smooth, rng, rng.uniform(0.001, 0.008), 8) > rng.uniform(0.2, 0.8)


def shrink(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Short of some or all edges, as when a label leaves out a bevel or a frame of mirror strips.

    A mask that would lose over half its area stays whole.
    """
    reach = np.rint(rng.uniform(0.005, 0.045) * mask.shape[1] * (rng.random(4) < 0.75)).astype(int)
    left, top, right, bottom = reach.tolist()
    kernel = np.ones((top + bottom + 1, left + right + 1), np.uint8)
    shrunk = cv2.erode(mask.view(np.uint8), kernel, anchor=(left, top)).view(bool)
    return shrunk if 2 * shrunk.sum() > mask.sum() else mask
