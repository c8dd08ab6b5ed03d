"""Subscribe to one camera, gather its messages into captures, and say why when none come."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.receiver import INFO_WAIT_S, RGBD_TYPE, Capture, Kind, Receiver
from mirror_seg_ros.conversion import message_class
from mirror_seg_ros.node.parameters import CameraParameters
from mirror_seg_ros.node.subscriptions import MatchingSubscription

_PATIENCE_S = 2.5
"""Longer than the period of the slowest camera that is supported, 0.5 Hz."""
Topics = dict[Kind, tuple[Any, str]]


def input_topics(node: Node, camera: str, settings: CameraParameters) -> Topics:
    """Each input's message class and resolved name. Calibrations come first, so that the executor
    handles them before the images that came with them."""

    def resolved(given: str, usual: str) -> str:
        try:
            return str(node.resolve_topic_name(given or f"{camera}/{usual}".lstrip("/")))
        except RuntimeError as error:
            raise MirrorSegError(f"{given!r} is no topic name; fix its parameter.") from error

    if settings.rgbd_topic:
        try:
            return {"rgbd": (message_class(RGBD_TYPE), resolved(settings.rgbd_topic, ""))}
        except (ImportError, AttributeError) as error:
            raise MirrorSegError(f"rgbd_topic needs {RGBD_TYPE}; install its package.") from error
    colour, colour_base = _image_topic(
        resolved(settings.color_topic, "color/image"), settings.color_transport
    )
    depth, _ = _image_topic(resolved(settings.depth_topic, "depth/image"), settings.depth_transport)
    colour_info = resolved(settings.color_info_topic, "color/camera_info")
    unmapped = f"{node.get_namespace()}/{camera}/color/camera_info"
    if not settings.color_info_topic and colour_info.split("/")[1:] == _parts(unmapped):
        colour_info = f"{colour_base.rpartition('/')[0]}/camera_info"
    return {
        "depth_info": (CameraInfo, resolved(settings.info_topic, "depth/camera_info")),
        "colour_info": (CameraInfo, colour_info),
        "colour": colour,
        "depth": depth,
    }


def _parts(topic: str) -> list[str]:
    return [part for part in topic.split("/") if part]


def _image_topic(topic: str, transport: str) -> tuple[tuple[Any, str], str]:
    """As in image_transport, but the full topic may be named too. Also gives the base topic."""
    if transport == "raw":
        return (Image, topic), topic
    base = topic.removesuffix(f"/{transport}")
    return (CompressedImage, f"{base}/{transport}"), base


class Inputs:
    def __init__(
        self, node: Node, topics: Topics, tolerance_s: float, on_capture: Callable[[Capture], None]
    ) -> None:
        names = {kind: name for kind, (_, name) in topics.items()}
        self._receiver = Receiver(tolerance_s, names.get("colour", ""), names.get("depth", ""))
        self.pairer = self._receiver.pairer
        self._clock, self._on_capture = node.get_clock(), on_capture
        self._captured_s, self._held_since_s = time.monotonic(), math.inf
        self._heard_s = {
            name: self._captured_s for kind, name in names.items() if "info" not in kind
        }
        self._subscriptions = [
            MatchingSubscription(node, cls, name, partial(self._add, kind, name), "info" in kind)
            for kind, (cls, name) in topics.items()
        ]

    def _add(self, kind: Kind, topic: str, message: Any) -> None:
        if topic in self._heard_s:
            self._heard_s[topic] = time.monotonic()
        paired = self.pairer.paired
        captures = self._receiver.add(kind, message, self._clock.now().nanoseconds)
        if self.pairer.paired > paired:
            self._held_since_s = min(self._held_since_s, time.monotonic())
        self._pass_on(captures)

    def _pass_on(self, captures: list[Capture]) -> None:
        for capture in captures:
            self._captured_s, self._held_since_s = time.monotonic(), math.inf
            self._on_capture(capture)

    def poll(self) -> None:
        for subscription in self._subscriptions:
            subscription.rematch()
        # On the steady clock, since simulated time may stand still.
        if time.monotonic() - self._held_since_s > INFO_WAIT_S:
            self._pass_on(self._receiver.poll(None))

    def problem(self) -> str | None:
        long_ago_s = time.monotonic() - _PATIENCE_S
        if silent := [topic for topic, heard_s in self._heard_s.items() if heard_s < long_ago_s]:
            return (
                f"Nothing arrives on {' or '.join(silent)}; start the camera, or set the topics "
                "and transports to match `ros2 topic list -t`."
            )
        heard_since = min(self._heard_s.values()) > self._captured_s
        unpaired = heard_since and self._captured_s < long_ago_s
        return self.pairer.describe_mismatch() if unpaired else None

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.close()
