"""One frame's detections: the network, the mask rule, and a plane for each region."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mirror_seg_core.detection.masks import decide
from mirror_seg_core.detection.orientation import checked_rotation, find_upright, rotate
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.detection.quality import Quality, measure_quality
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame
from mirror_seg_core.geometry.planes.axes import Gravity
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.region import Region
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR

_GLASS_CLASSES = ("glass", "things", "stuff")
"""The last two are Trans10k's. Any other class counts as mirror."""
_FAINT_ODDS = 0.25
"""A faint region's core reaches this share of the odds that the threshold asks for."""


@dataclass(frozen=True)
class Response:
    """The network's answer for one kind of surface, at its own resolution, as the frame lies."""

    probability: np.ndarray
    threshold: float
    extent_ratio: float

    @property
    def extent(self) -> float:
        """The probability at a region's edge."""
        return self.threshold * self.extent_ratio

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        return decide(self.probability, size, self.threshold, self.extent_ratio)

    def faint_mask(self, size: tuple[int, int]) -> np.ndarray | None:
        """The regions that just miss the threshold, if there are any."""
        threshold, own_size = self.threshold, self.probability.shape[::-1]
        extent = self.extent
        core = max(_FAINT_ODDS * threshold / (1 - threshold + _FAINT_ODDS * threshold), extent)
        rest = self.probability * ~self.mask(own_size)
        return decide(rest, size, core, extent / core) if rest.max() > core > 0 else None


@dataclass(frozen=True)
class Detections:
    frame: Frame
    responses: dict[str, Response]
    """By kind of surface."""
    gravity: Gravity
    quality: Quality
    regions: list[Region]
    """Empty without depth."""

    @property
    def blind(self) -> str | None:
        """Why the network cannot judge this frame, such as "too dark"."""
        return self.quality.blind

    @property
    def probability(self) -> np.ndarray:
        """Of any of the kinds, at the network's resolution."""
        return np.minimum(np.sum([each.probability for each in self.responses.values()], 0), 1)

    @property
    def down(self) -> np.ndarray:
        """In the optical frame: from the pose or the depth if they tell, or else the picture's."""
        fitted = self.regions[0].down if self.regions else None
        return self.gravity.down if fitted is None else fitted

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        return np.logical_or.reduce([each.mask(size) for each in self.responses.values()])

    @cached_property
    def faint_regions(self) -> list[Region]:
        """Near-misses. They count only where something else speaks for them."""
        depth, regions = self.frame.depth, []
        for kind, response in self.responses.items():
            if depth is not None and (mask := response.faint_mask(depth.shape[::-1])) is not None:
                regions += fit_regions(depth, mask, self.frame.intrinsics, kind, self.gravity)
        return regions


class Detector:
    """Keeps no state, so several threads may call it at once."""

    def __init__(
        self, predictor: Predictor, classes: Sequence[str] | None = None, rotation: int = 0
    ) -> None:
        predictor.card.require_camera_depth()
        self.predictor, self.rotation = predictor, checked_rotation(rotation)
        self.threshold: float | None = None
        """For every class, in place of the checkpoint's."""
        self.on_stage: Callable[[str], None] = lambda _: None
        """Told the name of each stage of a frame as it ends, for timing."""
        self.classes_of: dict[str, list[int]] = {}
        """The network's channels for each kind of surface."""
        for index in predictor.card.class_indices(classes):
            is_glass = predictor.card.classes[index] in _GLASS_CLASSES
            self.classes_of.setdefault(GLASS if is_glass else MIRROR, []).append(index)

    def threshold_of(self, kind: str) -> float:
        if self.threshold is None:
            card = self.predictor.card
            return card.threshold_of(card.classes[self.classes_of[kind][0]])
        if not 0 <= self.threshold <= 1:
            raise MirrorSegError(f"The threshold is {self.threshold}; set it between 0 and 1.")
        return self.threshold

    def __call__(self, frame: Frame) -> Detections:
        depth, card = frame.depth, self.predictor.card
        rotation, gravity = find_upright(frame.rotation or self.rotation, frame.pose)
        upright_depth = None if depth is None else rotate(depth, rotation)
        inputs = self.predictor.inputs(rotate(frame.rgb, rotation), upright_depth)
        quality = measure_quality(frame.thumbnail)
        self.on_stage("inputs")
        per_class = self.predictor.run(*inputs)
        self.on_stage("network")
        responses, regions = {}, []
        for kind, channels in self.classes_of.items():
            probability = rotate(per_class[channels].sum(0), -rotation)
            responses[kind] = Response(probability, self.threshold_of(kind), card.extent_ratio)
            if depth is not None:
                mask = responses[kind].mask(depth.shape[::-1])
                regions += fit_regions(depth, mask, frame.intrinsics, kind, gravity)
        self.on_stage("planes")
        return Detections(frame, responses, gravity, quality, regions)
