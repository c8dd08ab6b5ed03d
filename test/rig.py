"""A camera and a listener in this process, for a node in another."""

import time
from collections import defaultdict
from contextlib import contextmanager
from functools import cache, partial

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from mirror_seg_core.bags.clips import INPUT_TYPES, ClipFrame
from mirror_seg_core.messages.decoding import decode_rgb
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.timing.clip import clip_frames
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.demo import node_process

LONG_GAP_NS = 100 * 10**9


@cache
def clip():
    """The bundled drive at a floor-length mirror."""
    return clip_frames(320, 240)


def mask_of(answer):
    return decode_rgb(answer["mask"])[..., 0] == 255


def values_of(status):
    return {each.key: each.value for each in status.values}


@contextmanager
def running(namespace, *parameters, log=None):
    """A node in another process, which must end cleanly."""
    arguments = [word for parameter in ("device:=cpu", *parameters) for word in ("-p", parameter)]
    with node_process("--ros-args", "-r", f"__ns:=/{namespace}", *arguments, stderr=log) as process:
        yield process
    assert process.returncode == 0


class Rig:
    def __init__(self, namespace, qos=5, topics=None, types=None, camera="", outputs=OUTPUTS):
        self.node, self.namespace = Node(f"rig{camera}", namespace=namespace), namespace
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.outputs, self.statuses, self.time_ns = defaultdict(dict), [], 10**9
        self.expected, self.status_name = (
            set(outputs),
            f"{namespace}/mirror_seg/{camera}".strip("/"),
        )
        self._clients = {}
        prefix = camera and f"{camera}/"
        self.publishers = {
            topic: self.node.create_publisher(
                message_class(kind), (topics or {}).get(topic, prefix + topic), qos
            )
            for topic, kind in (INPUT_TYPES | (types or {})).items()
        }
        for name in outputs:
            kind = message_class(OUTPUTS[name].message_type)
            self.node.create_subscription(
                kind, f"mirror_seg/{prefix}{name}", partial(self._keep, name), 10
            )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.executor.shutdown()
        self.node.destroy_node()

    def _keep(self, name, message):
        stamped = message.markers[0] if name == "surfaces" else message
        self.outputs[stamp_ns(stamped)][name] = message

    def _on_diagnostics(self, message):
        self.statuses += [s for s in message.status if s.name == self.status_name]

    def wait(self, condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self.executor.spin_once(0.005)
        return condition()

    def messages(self, frame, depth=None, gap_ns=LONG_GAP_NS):
        """By default so much later than the last ones that tracking starts afresh."""
        self.time_ns += gap_ns
        depth = frame.depth if depth is None else depth
        return ClipFrame(frame.rgb, depth, frame.intrinsics).messages(self.time_ns)

    def send(self, messages):
        for topic, fields in messages.items():
            self.publishers[topic].publish(fill(self.publishers[topic].msg_type(), fields))

    def exchange(self, make_messages, seconds=120):
        """Send frames until one is answered on every topic, and return that answer."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.send(make_messages())
            answer = self.outputs[self.time_ns]
            if self.wait(lambda answer=answer: set(answer) >= self.expected, 0.7):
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

    def client(self, kind, service):
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, f"mirror_seg/{service}")
            assert self._clients[service].wait_for_service(60)
            self.wait(lambda: False, 0.2)
        return self._clients[service]

    def call(self, kind, service, **request):
        client = self.client(kind, service)
        for _ in range(3):  # A reply is lost if it comes before discovery has finished both ways.
            future = client.call_async(kind.Request(**request))
            if self.wait(future.done, 30):
                return future.result()
        raise AssertionError(f"{service} did not answer")

    def transition(self, name):
        number = getattr(Transition, f"TRANSITION_{name.upper()}")
        return self.call(ChangeState, "change_state", transition=Transition(id=number)).success
