"""A subscription whose quality of service follows what its publishers offer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from mirror_seg_ros.waiting import waiting_messages

_DEPTH = 10
"""Messages that may wait, as in a burst."""


class MatchingSubscription:
    """Best effort loses most large images, and reliable hears nothing of a best-effort camera."""

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        callback: Callable[[Any], None],
        latched: bool = False,
    ) -> None:
        """`latched` also takes a message that was sent once, before this node started."""
        self.node, self.kind, self.topic = node, kind, topic
        self.callback, self.latched = callback, latched
        self._profile = self._offered() or QoSProfile(depth=_DEPTH)
        self._subscription = node.create_subscription(kind, topic, callback, self._profile)

    def _offered(self) -> QoSProfile | None:
        offers = [info.qos_profile for info in self.node.get_publishers_info_by_topic(self.topic)]
        wanted = QoSProfile(depth=_DEPTH)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            wanted.reliability = ReliabilityPolicy.BEST_EFFORT
        if self.latched and all(o.durability == DurabilityPolicy.TRANSIENT_LOCAL for o in offers):
            wanted.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return wanted if offers else None

    def rematch(self) -> None:
        if (wanted := self._offered()) and wanted != self._profile:
            self.close()
            self._profile = wanted
            self._subscription = self.node.create_subscription(
                self.kind, self.topic, self.callback, wanted
            )

    def read(self) -> None:
        """Handle what has arrived, for a callback that keeps the executor busy."""
        for message in waiting_messages(self._subscription):
            self.callback(message)

    def close(self) -> None:
        self.node.destroy_subscription(self._subscription)
