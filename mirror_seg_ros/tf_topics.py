"""TF's two topics, and a stand-in for them where tf2_msgs is missing.

Every ROS install has tf2_msgs, but the wheels that the demo and the tests run on do not. There our
own processes exchange the same transforms one to a message, under other names.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from mirror_seg_core.messages.transforms import TF_TYPE
from mirror_seg_ros.conversion import fill, message_class

HAS_TF2 = find_spec("tf2_msgs") is not None
_KIND = message_class(TF_TYPE if HAS_TF2 else "geometry_msgs/TransformStamped")
_TOPIC = "/tf" if HAS_TF2 else "/transforms"


def _topic(static: bool) -> tuple[str, QoSProfile]:
    """With the quality of service that tf2 uses."""
    if static:
        return f"{_TOPIC}_static", QoSProfile(
            depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL
        )
    return _TOPIC, QoSProfile(depth=100)


def subscribe_to_tf(node: Node, callback: Callable[[Any, bool], None]) -> None:
    """`callback` takes a TFMessage, and whether it is static."""
    for static in (True, False):

        def forward(message: Any, *, static: bool = static) -> None:
            callback(message if HAS_TF2 else SimpleNamespace(transforms=[message]), static)

        topic, qos = _topic(static)
        node.create_subscription(_KIND, topic, forward, qos)


class TfPublisher:
    def __init__(self, node: Node) -> None:
        self.moving, self.static = (node.create_publisher(_KIND, *_topic(s)) for s in (False, True))

    def publish(self, transforms: Sequence[dict[str, Any]], static: bool = False) -> None:
        """Takes the fields of TransformStamped messages."""
        for fields in [{"transforms": list(transforms)}] if HAS_TF2 else transforms:
            (self.static if static else self.moving).publish(fill(_KIND(), fields))
