"""The whole product for one frame: predict, track, fit planes, apply the depth rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.detection.masks import decide
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import checked_pair
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.growth import grow
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.region import Region
from mirror_seg_core.geometry.surfaces import Surface, describe_surfaces
from mirror_seg_core.mapping.tracker import Tracker


@dataclass(frozen=True)
class Result:
    """Images at the depth image's size. Without depth, at the colour image's, with no depths."""

    mask: np.ndarray
    probability: np.ndarray
    filtered_depth: np.ndarray | None = None
    repaired_depth: np.ndarray | None = None
    surfaces: list[Surface] = field(default_factory=list)


@dataclass(frozen=True)
class Glimpse:
    """A checked frame, with its colour and its probability at the network's resolution."""

    rgb: np.ndarray
    depth: np.ndarray | None
    small_rgb: np.ndarray
    probability: np.ndarray


class MirrorSegmenter:
    def __init__(self, predictor: Predictor, classes: Sequence[str] | None = None) -> None:
        predictor.card.require_camera_depth()
        self.predictor = predictor
        self.threshold = predictor.card.threshold
        self._class_indices = predictor.card.class_indices(classes)
        self.on_stage: Callable[[str], None] = lambda _: None
        """Told the name of each stage of a frame as it ends, for timing."""

    @classmethod
    def load(
        cls,
        model: str | Path = "default",
        device: str = "auto",
        *,
        threshold: float | None = None,
        classes: Sequence[str] | None = None,
        backbone: str | Path | None = None,
        threads: int = 0,
        lanes: int = 1,
    ) -> MirrorSegmenter:
        """`classes` are those to invalidate: by default all but the background."""
        segmenter = cls(Predictor(model, device, backbone, threads, lanes), classes)
        if threshold is not None:
            segmenter.threshold = threshold
        segmenter.predictor.warm_up()
        return segmenter

    def __call__(
        self,
        rgb: np.ndarray,
        depth: np.ndarray | None = None,
        intrinsics: Intrinsics | None = None,
        tracker: Tracker | None = None,
    ) -> Result:
        """`rgb` is HxWx3 uint8; `depth`, registered to it, is uint16 mm or float32 m."""
        return self.conclude(self.glimpse(rgb, depth), intrinsics, tracker)

    def glimpse(self, rgb: np.ndarray, depth: np.ndarray | None) -> Glimpse:
        """The part of a call that keeps no state, and so may run ahead in other threads."""
        rgb, depth = checked_pair(rgb, depth)
        small_rgb, small_depth = self.predictor.inputs(rgb, depth)
        self.on_stage("inputs")
        per_class = self.predictor.run(small_rgb, small_depth)
        self.on_stage("network")
        return Glimpse(rgb, depth, small_rgb, np.minimum(per_class[self._class_indices].sum(0), 1))

    def conclude(
        self, glimpse: Glimpse, intrinsics: Intrinsics | None, tracker: Tracker | None
    ) -> Result:
        if not 0 <= self.threshold <= 1:
            raise MirrorSegError(f"The threshold is {self.threshold}; set it between 0 and 1.")
        if not isinstance(intrinsics, Intrinsics | None):
            raise MirrorSegError("intrinsics has the wrong type; pass Intrinsics(fx, fy, cx, cy).")
        depth, coarse = glimpse.depth, glimpse.probability
        height, width = (glimpse.rgb if depth is None else depth).shape[:2]
        if tracker:
            coarse = tracker.smooth(coarse)
        rule = self.threshold, self.predictor.card.extent_ratio
        mask = decide(coarse, (width, height), *rule, tracker.mask if tracker else None)
        probability = cv2.resize(coarse, (width, height))
        self.on_stage("mask")
        if depth is None:
            return Result(mask, probability)

        earlier: list[Region] = []
        if tracker:
            mask, earlier = tracker.carry_over(glimpse.small_rgb, depth, mask)
        regions = fit_regions(depth, mask, intrinsics, earlier)
        grown = [grow(region, depth) for region in regions]
        self.on_stage("planes")
        mask, filtered, repaired = apply_depth_rules(depth, grown)
        if tracker:
            tracker.remember(regions, mask)
        surfaces = describe_surfaces(grown, mask) if intrinsics else []
        self.on_stage("depths")
        return Result(mask, probability, filtered, repaired, surfaces)
