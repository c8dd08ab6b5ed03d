"""Run the pipeline on one camera's captures. The node and `replay` both go through here."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.frame import Pose
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.mapping.costmap_clouds import Clouds
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.messages import warping
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.mounting import Mounting, find_mounting
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.views import CameraSettings, Decoder, View
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_core.result import Result

__all__ = ["CameraSettings", "Processed", "Stream", "View"]


@dataclass(frozen=True)
class Processed:
    """A frame's answer. `result` is in the pixels and the unit of the depth image as it came."""

    view: View
    result: Result
    pinhole_result: Result
    """The same for `view.frame`, whose rays its intrinsics give. Clouds are made from this."""
    tracker: Tracker
    warnings: dict[str, str]

    @property
    def header(self) -> Message:
        """The depth image's, with the frame id that the settings give."""
        return self.view.header

    @property
    def depth(self) -> np.ndarray:
        return self.view.sent_depth

    @property
    def info(self) -> Message | None:
        """None without usable CameraInfo, as are `intrinsics` and `clouds`."""
        return self.view.info

    @property
    def intrinsics(self) -> Intrinsics | None:
        """Of `view.frame`."""
        return self.view.frame.intrinsics

    @property
    def pose(self) -> Pose | None:
        """From TF."""
        return self.view.tf_pose

    @cached_property
    def rgb(self) -> np.ndarray:
        """The picture as the depth camera would see it, at any scale."""
        return warping.picture(self.view)

    @cached_property
    def clouds(self) -> Clouds | None:
        """From the map as it is when they are first asked for."""
        if self.intrinsics is None:
            return None
        return self.tracker.clouds(self.view.frame, self.pinhole_result)


class Stream:
    """`process` does all the steps. Of these, only `locate` needs every frame, in order."""

    def __init__(
        self,
        segmenter: MirrorSegmenter,
        tracker: Tracker | None = None,
        settings: CameraSettings | None = None,
        poses: Poses | None = None,
    ) -> None:
        """Several cameras may share the segmenter, the tracker and the poses."""
        self.segmenter, self.tracker = segmenter, tracker or Tracker()
        self.settings, self.poses = settings or CameraSettings(), poses or Poses()
        self._decoder = Decoder(self.settings, segmenter.depth_unit)

    def process(self, capture: Capture) -> Processed:
        view = self.locate(self.decode(capture))
        detections = self.detect(view)
        self.update(view, detections)
        return self.answer(view, detections)

    def mounting(self, capture: Capture) -> Mounting:
        """What TF says of this capture now."""
        return find_mounting(capture, self.settings.frame_id, self.poses, self.tracker.file_frame)

    def decode(self, capture: Capture, mounting: Mounting | None = None) -> View:
        return self._decoder(capture, mounting or self.mounting(capture))

    def locate(self, view: View) -> View:
        return view.with_registered(self.tracker.locate(view.registered))

    def detect(self, view: View) -> Detections:
        return self.segmenter.detector(view.registered)

    def update(self, view: View, detections: Detections) -> None:
        self.tracker.update(view.registered, detections)

    def answer(self, view: View, detections: Detections | None = None) -> Processed:
        """Without `detections` of its own, from the known surfaces alone."""
        if view.registration is None:
            pinhole = self.segmenter.answer(view.frame, self.tracker, detections)
        else:
            known = self.segmenter.answer(replace(view.frame, raw_depth=None), self.tracker)
            seen = None
            if detections:
                seen = self.segmenter.answer(view.registered, self.tracker, detections)
            pinhole = warping.unregistered(view, view.registration, known, seen)
        result = warping.distorted(view, view.lens, pinhole) if view.lens else pinhole
        return Processed(view, result, pinhole, self.tracker, view.warnings | result.warnings)
