"""Gather one camera's messages into captures: a colour and a depth image with their calibration."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from mirror_seg_core.messages.calibration import fits, same_sensor
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.pairing import Pairer, Side

RGBD_TYPE = "realsense2_camera_msgs/msg/RGBD"
INFO_WAIT_S = 0.25
"""How long the first images of a size wait for their CameraInfo."""
Kind = Literal["colour", "depth", "colour_info", "depth_info", "rgbd"]
_MAX_HELD = 16
"""The wait also ends once this many pairs share it."""


@dataclass(frozen=True)
class Capture:
    """What a camera sent for one moment, still encoded."""

    colour: Message
    depth: Message
    info: Message | None = None
    """The depth image's CameraInfo."""
    colour_info: Message | None = None
    stamp_ns: int = 0
    """The depth image's stamp, or its arrival if it has none."""
    time_ns: int = 0
    """When the later of the two images arrived, or was recorded."""
    colour_rectified: bool = False
    depth_rectified: bool = False
    depth_unit: float | None = None
    """Metres for one unit, where the source says so."""
    depth_to_colour: np.ndarray | None = None
    """4x4, where the source holds it apart from TF."""
    warnings: dict[str, str] = field(default_factory=dict)

    @property
    def depth_follows_p(self) -> bool:
        """Depth is rectified too if it was registered to a rectified picture."""
        if self.depth_rectified or not self.colour_rectified:
            return self.depth_rectified
        shared = not (self.info and self.colour_info) or same_sensor(self.info, self.colour_info)
        return shared and self.colour.header.frame_id == self.depth.header.frame_id


def is_rectified(topic: str) -> bool:
    """ROS says so only in the name, as in `image_rect_color`."""
    return bool(re.search("(?<![a-z])rect(ified)?(?![a-z])", topic.lower()))


def _size(image: Message) -> tuple[int, int] | None:
    """None for a compressed image."""
    return (image.width, image.height) if hasattr(image, "width") else None


class Receiver:
    """Not thread-safe. All times are on one clock, which is that of the stamps where possible."""

    def __init__(
        self, tolerance_s: float | None = None, colour_topic: str = "", depth_topic: str = ""
    ) -> None:
        self.pairer = Pairer(tolerance_s)
        self._rectified = is_rectified(colour_topic), is_rectified(depth_topic)
        self._infos: dict[str, Message] = {}
        self._held: list[Capture] = []
        self._sizes: object = ()
        self._waiting_since_ns: int | None = None

    def add(self, kind: Kind, message: Message, arrival_ns: int) -> list[Capture]:
        """The captures that are complete with this message, oldest first."""
        if kind == "rgbd":
            self._add_composite(message, arrival_ns)
        elif kind == "colour" or kind == "depth":
            self._add_image(kind, message, arrival_ns)
        else:
            self._infos[kind] = message
        return self.poll(arrival_ns)

    def poll(self, now_ns: int | None) -> list[Capture]:
        """The captures that wait no longer for CameraInfo. None says that no more will come."""
        if self._waiting_since_ns is not None and now_ns is not None and self._held:
            waited_s = abs(now_ns - self._waiting_since_ns) / 1e9
            may_wait = waited_s < INFO_WAIT_S and len(self._held) < _MAX_HELD
            if may_wait and not self._is_calibrated(self._held[-1]):
                return []
        self._waiting_since_ns = None
        info, colour_info = self._infos.get("depth_info"), self._infos.get("colour_info")
        ready = [replace(each, info=info, colour_info=colour_info) for each in self._held]
        self._held.clear()
        return ready

    def _is_calibrated(self, capture: Capture) -> bool:
        images = {"depth_info": capture.depth, "colour_info": capture.colour}
        return all(
            kind in self._infos and (not (size := _size(image)) or fits(self._infos[kind], size))
            for kind, image in images.items()
        )

    def _add_composite(self, message: Message, arrival_ns: int) -> None:
        for kind, info in (
            ("colour_info", message.rgb_camera_info),
            ("depth_info", message.depth_camera_info),
        ):
            if info.width:
                self._infos[kind] = info
        # The two belong together whatever their own stamps say.
        header = message.depth.header
        header.frame_id = header.frame_id or message.header.frame_id
        if not (header.stamp.sec or header.stamp.nanosec):
            header.stamp = message.header.stamp
        message.rgb.header.stamp = header.stamp
        self._add_image("colour", message.rgb, arrival_ns)
        self._add_image("depth", message.depth, arrival_ns)

    def _add_image(self, side: Side, message: Message, arrival_ns: int) -> None:
        if not (pair := self.pairer.add(side, message, arrival_ns)):
            return
        if (sizes := (_size(pair.colour), _size(pair.depth))) != self._sizes:
            self._sizes, self._waiting_since_ns = sizes, arrival_ns
        warning = self.pairer.warning
        self._held.append(
            Capture(
                pair.colour,
                pair.depth,
                stamp_ns=pair.stamp_ns,
                time_ns=arrival_ns,
                colour_rectified=self._rectified[0],
                depth_rectified=self._rectified[1],
                warnings={"stamps": warning} if warning else {},
            )
        )
