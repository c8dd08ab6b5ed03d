"""TF's two topics, and a stand-in for them where tf2_msgs is missing.

Every ROS install has tf2_msgs, but the wheels that the demo and the tests run on do not. There our
own processes exchange the same transforms one to a message, under other names.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from mirror_seg_core.messages.transforms import TF_TYPE
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.waiting import waiting_messages

HAS_TF2 = find_spec("tf2_msgs") is not None
_KIND = message_class(TF_TYPE if HAS_TF2 else "geometry_msgs/TransformStamped")
_TOPIC = "/tf" if HAS_TF2 else "/transforms"


def _topic(static: bool) -> tuple[str, QoSProfile]:
    """With tf2's quality of service, but a queue that lasts between two reads."""
    if static:
        return f"{_TOPIC}_static", QoSProfile(
            depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL
        )
    return _TOPIC, QoSProfile(depth=500)


class _NeverScheduled(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class TfListener:
    """Is read when a pose is needed. No sensor message then overtakes TF that came before it, and
    the executor, which is slow to wake, sleeps through TF's many small messages."""

    def __init__(self, node: Node, callback: Callable[[Any, bool], None]) -> None:
        """`callback` takes a TFMessage, and whether it is static."""
        self._callback, self._lock = callback, threading.Lock()
        self._subscriptions = {}
        for static in (True, False):
            topic, qos = _topic(static)
            self._subscriptions[static] = node.create_subscription(
                _KIND, topic, lambda _: None, qos, callback_group=_NeverScheduled()
            )

    def read(self) -> None:
        """Pass on all that has arrived. Thread-safe."""
        with self._lock:
            for static, subscription in self._subscriptions.items():
                for taken in waiting_messages(subscription):
                    self._callback(
                        taken if HAS_TF2 else SimpleNamespace(transforms=[taken]), static
                    )


class TfPublisher:
    def __init__(self, node: Node) -> None:
        self.moving, self.static = (node.create_publisher(_KIND, *_topic(s)) for s in (False, True))

    def publish(self, transforms: Sequence[dict[str, Any]], static: bool = False) -> None:
        """Takes the fields of TransformStamped messages."""
        for fields in [{"transforms": list(transforms)}] if HAS_TF2 else transforms:
            (self.static if static else self.moving).publish(fill(_KIND(), fields))
