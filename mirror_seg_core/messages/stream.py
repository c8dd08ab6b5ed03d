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
from mirror_seg_core.messages.decoded_frames import CameraSettings, DecodedFrame, Decoder
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.mounting import Mounting, find_mounting
from mirror_seg_core.messages.poses import Poses
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_core.result import Result

__all__ = ["CameraSettings", "DecodedFrame", "Processed", "Stream"]


@dataclass(frozen=True)
class Processed:
    """A frame's answer. `result` is in the pixels and the unit of the depth image as it came."""

    decoded: DecodedFrame
    result: Result
    pinhole_result: Result
    """The same for `decoded.frame`, whose rays its intrinsics give. Clouds are made from this."""
    tracker: Tracker
    warnings: dict[str, str]

    @property
    def header(self) -> Message:
        """The depth image's, with the frame id that the settings give."""
        return self.decoded.header

    @property
    def depth(self) -> np.ndarray:
        return self.decoded.sent_depth

    @property
    def info(self) -> Message | None:
        """None without usable CameraInfo, as are `intrinsics` and `clouds`."""
        return self.decoded.info

    @property
    def intrinsics(self) -> Intrinsics | None:
        """Of `decoded.frame`."""
        return self.decoded.frame.intrinsics

    @property
    def pose(self) -> Pose | None:
        """From TF."""
        return self.decoded.tf_pose

    @cached_property
    def rgb(self) -> np.ndarray:
        """The picture as the depth camera would see it, at any scale."""
        return warping.picture(self.decoded)

    @cached_property
    def clouds(self) -> Clouds | None:
        """From the map as it is when they are first asked for."""
        if self.intrinsics is None:
            return None
        return self.tracker.clouds(self.decoded.frame, self.pinhole_result)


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
        decoded = self.locate(self.decode(capture))
        detections = self.detect(decoded)
        self.update(decoded, detections)
        return self.answer(decoded, detections)

    def mounting(self, capture: Capture) -> Mounting:
        """What TF says of this capture now."""
        return find_mounting(capture, self.settings.frame_id, self.poses, self.tracker.file_frame)

    def decode(self, capture: Capture, mounting: Mounting | None = None) -> DecodedFrame:
        return self._decoder(capture, mounting or self.mounting(capture))

    def locate(self, decoded: DecodedFrame) -> DecodedFrame:
        return decoded.with_registered(self.tracker.locate(decoded.registered))

    def detect(self, decoded: DecodedFrame) -> Detections:
        return self.segmenter.detector(decoded.registered)

    def update(self, decoded: DecodedFrame, detections: Detections) -> None:
        self.tracker.update(decoded.registered, detections)

    def answer(self, decoded: DecodedFrame, detections: Detections | None = None) -> Processed:
        """Without `detections` of its own, from the known surfaces alone."""
        if decoded.registration is None:
            pinhole = self.segmenter.answer(decoded.frame, self.tracker, detections)
        else:
            known = self.segmenter.answer(replace(decoded.frame, raw_depth=None), self.tracker)
            seen = None
            if detections:
                seen = self.segmenter.answer(decoded.registered, self.tracker, detections)
            pinhole = warping.unregistered(decoded, decoded.registration, known, seen)
        result = warping.distorted(decoded, decoded.lens, pinhole) if decoded.lens else pinhole
        return Processed(decoded, result, pinhole, self.tracker, decoded.warnings | result.warnings)
