"""A camera and a listener in this process, for a node in another."""

import time
from collections import defaultdict

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from helpers import NYU_INTRINSICS
from rclpy.node import Node

from mirror_seg_core.bags.clips import INPUT_TYPES, ClipFrame
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_ros.conversion import fill, message_class


class Rig:
    def __init__(self, namespace, qos=5, topics=None, types=None):
        self.node, self.namespace = Node("rig", namespace=namespace), namespace
        self.outputs, self.statuses, self.time_ns = defaultdict(dict), [], 10**9
        self.publishers = {
            topic: self.node.create_publisher(
                message_class(kind), (topics or {}).get(topic, topic), qos
            )
            for topic, kind in (INPUT_TYPES | (types or {})).items()
        }
        for name, output in OUTPUTS.items():
            kind = message_class(output.message_type)
            self.node.create_subscription(
                kind, f"mirror_seg/{name}", lambda m, name=name: self._keep(name, m), 10
            )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _keep(self, name, message):
        self.outputs[stamp_ns(message.markers[0] if name == "surfaces" else message)][name] = (
            message
        )

    def _on_diagnostics(self, message):
        self.statuses += [s for s in message.status if s.name == f"{self.namespace}/mirror_seg"]

    def wait(self, condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self.node, timeout_sec=0.02)
        return condition()

    def messages(self, frame, depth=None):
        """A second later than the last ones, so that tracking starts afresh."""
        self.time_ns += 10**9
        return ClipFrame(
            frame.rgb, frame.depth if depth is None else depth, NYU_INTRINSICS
        ).messages(self.time_ns)

    def send(self, messages):
        for topic, fields in messages.items():
            self.publishers[topic].publish(fill(self.publishers[topic].msg_type(), fields))

    def exchange(self, make_messages, expected=OUTPUTS, seconds=120):
        """Send frames until one is answered on every expected topic, and return that answer."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            messages = make_messages()
            self.send(messages)
            answer = self.outputs[self.time_ns]
            if self.wait(lambda answer=answer: set(answer) >= set(expected), 0.7):
                return answer
        raise AssertionError(f"No answer; the node says {[s.message for s in self.statuses[-1:]]}")

    def provoke(self, make_messages, words, attempts=60):
        """Send frames until the diagnostics say `words`; returns that status, and any outputs."""
        self.statuses.clear()
        first = self.time_ns
        for _ in range(attempts):
            self.send(make_messages())
            if self.wait(lambda: any(words in s.message for s in self.statuses), 0.25):
                status = next(s for s in self.statuses if words in s.message)
                return status, [out for stamp, out in self.outputs.items() if stamp > first and out]
        raise AssertionError(f"{words!r} is not in {[s.message for s in self.statuses]}")

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, f"mirror_seg/{service}")
        assert client.wait_for_service(60)
        for _ in range(3):  # A reply is lost if it comes before discovery has finished both ways.
            future = client.call_async(kind.Request(**request))
            if self.wait(future.done, 30):
                return future.result()
        raise AssertionError(f"{service} did not answer")
