"""Publish so that a subscriber on a slow link holds up the others as little as DDS allows."""

from __future__ import annotations

import math
import time
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import Image

from mirror_seg_ros.conversion import fill, message_class

_BLOCKED_S = 0.25
_REST_FACTOR = 20
_AFTERMATH_S = 5.0
"""How long after a blocked `publish` the inputs' timing still shows it."""


class Outlets:
    """All the node's publishers.

    With the shipped DDS profile `publish` never waits. With another it can, and since rclpy holds
    the interpreter lock meanwhile, no thread helps. So an image topic that blocked is rested.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._sending_since_s: dict[str, float] = {}
        self._resting_until_s: dict[str, float] = {}
        self._blocked = "", -math.inf

    def add(self, name: str, message_type: str) -> None:
        """`name` is under the node's own."""
        kind = message_class(message_type)
        if name not in self._publishers:
            depth = 2 if kind is Image else 10
            self._publishers[name] = self._node.create_publisher(kind, f"~/{name}", depth)

    def is_wanted(self, name: str) -> bool:
        rested = time.monotonic() > self._resting_until_s.get(name, 0)
        return rested and self._publishers[name].get_subscription_count() > 0

    @property
    def is_any_wanted(self) -> bool:
        return any(map(self.is_wanted, self._publishers))

    def build(self, name: str, fields: dict[str, Any]) -> Any:
        return fill(self._publishers[name].msg_type(), fields)

    def send(self, name: str, message: Any) -> None:
        started_s = self._sending_since_s[name] = time.monotonic()
        try:
            self._publishers[name].publish(message)
        finally:
            now_s = time.monotonic()
            if now_s - started_s > _BLOCKED_S:
                rest_s = _REST_FACTOR * (now_s - started_s) * isinstance(message, Image)
                self._resting_until_s[name] = now_s + rest_s
                self._blocked = name, now_s + max(rest_s, _AFTERMATH_S)
            self._sending_since_s[name] = math.inf

    @property
    def warning(self) -> str | None:
        now_s, (name, until_s) = time.monotonic(), self._blocked
        stuck = (
            k for k, since in self._sending_since_s.copy().items() if now_s - since > _BLOCKED_S
        )
        if not (name := next(stuck, name if now_s < until_s else "")):
            return None
        return (
            f"A slow subscriber of ~/{name} blocks publishing; close it, or copy the UDP "
            "transports of config/shared_memory.xml into your DDS profile."
        )
