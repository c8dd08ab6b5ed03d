"""Run the pipeline on paired messages. The node and `replay` both go through here."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import check_same_view, make_frame
from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.mapping.costmap_clouds import Clouds
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.messages import compressed, images
from mirror_seg_core.messages.images import Message
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_core.result import Result

_REGISTER = (
    "register depth to colour (RealSense: align_depth.enable, Orbbec: depth_registration, "
    "OAK: i_align_depth, Azure Kinect: depth_to_rgb) and use the registered topic"
)


@dataclass(frozen=True)
class Processed:
    """`header` is the depth image's. `info` and `intrinsics` are None without usable CameraInfo."""

    header: Message
    rgb: np.ndarray
    depth: np.ndarray
    info: Message | None
    intrinsics: Intrinsics | None
    result: Result
    clouds: Clouds | None
    warnings: dict[str, str]


def decode_rgb(message: Message) -> np.ndarray:
    """From an Image or a CompressedImage."""
    raw = hasattr(message, "encoding")
    return images.decode_colour(message) if raw else compressed.decode_compressed_colour(message)


def decode_distances(message: Message) -> np.ndarray:
    """From an Image or a CompressedImage."""
    raw = hasattr(message, "encoding")
    return images.decode_depth(message) if raw else compressed.decode_compressed_depth(message)


class Stream:
    """One camera's frames, in order."""

    def __init__(
        self, segmenter: MirrorSegmenter, smoothing: bool = True, assume_registered: bool = False
    ) -> None:
        self.segmenter, self.assume_registered = segmenter, assume_registered
        self.tracker = Tracker(smoothing)

    def detect(self, colour: Message, depth: Message, info: Message | None) -> Detections:
        """Keeps no state, so it may run ahead of `process`."""
        rgb, values = decode_rgb(colour), decode_distances(depth)
        self._check_registered(colour, depth, rgb, values)
        intrinsics = None
        with suppress(MirrorSegError):
            intrinsics = images.decode_intrinsics(info, values.shape[1], values.shape[0])
        frame = make_frame(rgb, values, intrinsics, stamp_s=images.stamp_ns(depth) / 1e9)
        return self.segmenter.detector(frame)

    def process(self, detections: Detections, depth: Message, info: Message | None) -> Processed:
        """`depth` is the message that `detections` came from."""
        frame = self.tracker.locate(detections.frame)
        self.tracker.update(frame, detections)
        result = self.segmenter.answer(frame, self.tracker, detections)
        values, warnings, clouds = np.asarray(frame.depth), dict(result.warnings), None
        try:
            images.decode_intrinsics(info, values.shape[1], values.shape[0])
            clouds = self.tracker.clouds(frame, result)
        except MirrorSegError as error:
            warnings["intrinsics"] = f"{error} Until then there are no obstacles or surfaces."
        if not to_metres(values[::8, ::8]).any() and not to_metres(values).any():
            warnings["no depth"] = (
                "The depth image holds no measurement, so the mask rests on colour alone; "
                "check the sensor's emitter and range."
            )
        info = frame.intrinsics and info
        return Processed(
            depth.header, frame.rgb, values, info, frame.intrinsics, result, clouds, warnings
        )

    def _check_registered(
        self, colour: Message, depth: Message, rgb: np.ndarray, values: np.ndarray
    ) -> None:
        names = [message.header.frame_id.lstrip("/") for message in (colour, depth)]
        if all(names) and names[0] != names[1] and not self.assume_registered:
            raise MirrorSegError(
                f"Colour is in the frame {names[0]!r} but depth in {names[1]!r}; {_REGISTER}. "
                "If it is registered already, set assume_registered."
            )
        check_same_view(rgb, values, _REGISTER)
