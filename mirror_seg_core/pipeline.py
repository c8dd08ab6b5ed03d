"""The whole product for one frame: detect, update the known surfaces, apply the depth rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mirror_seg_core.detection.detector import Detections, Detector
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.frame import Frame, make_frame
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.units import UnitCheck
from mirror_seg_core.mapping.answers import result_with_depth, result_without_depth
from mirror_seg_core.mapping.tracker import NoMemory, Tracker
from mirror_seg_core.result import Result


class MirrorSegmenter:
    def __init__(self, detector: Detector, depth_unit: float | None = None) -> None:
        self.detector, self.predictor, self.depth_unit = detector, detector.predictor, depth_unit
        self._check_unit = UnitCheck(least_m=0)

    def __call__(
        self,
        rgb: np.ndarray,
        depth: np.ndarray | None = None,
        intrinsics: Intrinsics | None = None,
        tracker: Tracker | None = None,
    ) -> Result:
        """`rgb` is HxWx3 uint8; `depth`, registered to it, is uint16 mm or float32 m."""
        when = {"stamp_s": tracker.stamp_s, "pose": tracker.pose} if tracker else {}
        frame = make_frame(rgb, depth, intrinsics, self.depth_unit, **when)
        doubt = None if depth is None else self._check_unit(depth, self.depth_unit)
        result = self.process(frame, tracker)
        return replace(result, warnings={**result.warnings, "unit": doubt}) if doubt else result

    def process(self, frame: Frame, tracker: Tracker | None = None) -> Result:
        surfaces = tracker or NoMemory()
        frame = surfaces.locate(frame)
        detections = self.detector(frame)
        surfaces.update(frame, detections)
        return self.answer(frame, surfaces, detections)

    def answer(
        self, frame: Frame, surfaces: Tracker | NoMemory, detections: Detections | None = None
    ) -> Result:
        """For a located frame. Without `detections` of its own, from the known surfaces alone."""
        if frame.depth is None:
            return result_without_depth(frame, detections)
        hits = surfaces.project(frame)
        self.detector.on_stage("map")
        images = apply_depth_rules(frame.depth, hits.regions, frame.raw_depth)
        return result_with_depth(frame, images, hits)

    @classmethod
    def load(
        cls,
        model: str | Path = "default",
        device: str = "auto",
        *,
        threshold: float | None = None,
        classes: Sequence[str] | None = None,
        rotation: int = 0,
        depth_unit: float | None = None,
        backbone: str | Path | None = None,
        threads: int = 0,
        lanes: int = 1,
    ) -> MirrorSegmenter:
        """`classes` are those to find: by default, those that the checkpoint records."""
        detector = Detector(Predictor(model, device, backbone, threads, lanes), classes, rotation)
        detector.threshold = threshold
        detector.predictor.warm_up()
        return cls(detector, depth_unit)

    @property
    def threshold(self) -> float:
        """The first class's. Setting it sets every class's, and None restores the checkpoint's."""
        return self.detector.threshold_of(next(iter(self.detector.classes_of)))

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        self.detector.threshold = value
