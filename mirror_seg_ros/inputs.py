"""Subscribe to the camera, pair its images, and say why when no pairs come."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mirror_seg_core.messages.pairing import Pairer, Side
from mirror_seg_ros.parameters import Parameters
from mirror_seg_ros.subscriptions import MatchingSubscription

_PATIENCE_S = 2.0


class Inputs:
    def __init__(
        self, node: Node, parameters: Parameters, on_pair: Callable[[Any, Any, Any], None]
    ) -> None:
        """`on_pair` takes colour, depth and the latest CameraInfo or None."""
        self.pairer, self.on_pair = Pairer(parameters.pairing_tolerance), on_pair
        self._info = None
        self._heard = dict.fromkeys(("colour", "depth", "pair"), time.monotonic())
        # First, so that it is handled before the images that came with it.
        topic = node.resolve_topic_name("depth/camera_info")
        self._subscriptions = {
            "info": MatchingSubscription(node, CameraInfo, topic, self._on_info, latched=True)
        }
        streams: list[tuple[Side, str, str]] = [
            ("colour", "color/image", parameters.color_transport),
            ("depth", "depth/image", parameters.depth_transport),
        ]
        for stream, name, transport in streams:
            kind, topic = Image, node.resolve_topic_name(name)
            if transport != "raw":
                # As in image_transport, but a remapping may also name the full topic.
                kind, topic = CompressedImage, f"{topic.removesuffix(f'/{transport}')}/{transport}"
            callback = partial(self._on_image, stream)
            self._subscriptions[str(stream)] = MatchingSubscription(
                node, kind, topic, callback, latched=False
            )

    def _on_info(self, message: Any) -> None:
        self._info = message

    def _on_image(self, stream: Side, message: Any) -> None:
        self._heard[stream] = time.monotonic()
        if pair := self.pairer.add(stream, message):
            self._heard["pair"] = self._heard[stream]
            self.on_pair(pair.colour, pair.depth, self._info)

    def rematch(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.rematch()

    def problem(self) -> str | None:
        quiet = {name for name, at in self._heard.items() if time.monotonic() - at > _PATIENCE_S}
        if silent := [self._subscriptions[name].topic for name in sorted(quiet - {"pair"})]:
            return (
                f"Nothing arrives on {' or '.join(silent)}; start the camera, or set the topics "
                "and transports to match `ros2 topic list -t`."
            )
        return self.pairer.describe_mismatch() if quiet else None

    def close(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.close()
