"""Step the robot and its sensors on a simulated clock, with Nav2 and our node in the loop."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np
import yaml
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from closed_loop.base import Base
from closed_loop.costmaps import NAMES, Costmaps
from closed_loop.drivers import Drivers
from closed_loop.navigator import Navigator
from closed_loop.stack import Stack
from closed_loop.world import World
from mirror_seg_core.bags.clips import ClipFrame
from mirror_seg_core.messages.images import stamp_ns

STEP_S, _STEP_NS = 0.1, 100_000_000
_ANSWER_S, _START_UP_S = 5.0, 600.0
"""The longest waits on the wall clock: for one frame's clouds, and for the stack."""
_SETTLING_S = 1.2
"""Until both costmaps have been updated."""
_HANDOVER_STEPS = 3
"""For a request or a frame to reach every process."""
Command = tuple[float, float]
"""m/s forward and rad/s."""
_STAND = 0.0, 0.0


class Simulation:
    """The sensors measure at every second step, and deliver one step later.

    The clock never runs faster than `speed` times the wall clock, and waits for the renderer and
    for our node's answer. So the sensors' rate and delay are the same on any machine.
    """

    def __init__(self, stack: Stack, speed: float, world: World, base: Base) -> None:
        self.stack, self.world, self.base = stack, world, base
        self._node = Node("simulation", enable_rosout=False)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._drivers, self.costmaps = Drivers(self._node), Costmaps(self._node)
        self.navigator = Navigator(self._node, self.costmaps)
        self._load_map = self._node.create_client(Trigger, "mirror_seg/load_map")
        self._is_active = self._node.create_client(Trigger, "lifecycle_manager/is_active")
        self._node.create_subscription(PointCloud2, "mirror_seg/obstacles", self._on_answer, 1)
        self._now_ns, self._answered_ns = 10 * _STEP_NS, 0
        self._period_s, self._due_s = STEP_S / speed, 0.0
        self._measured: tuple[ClipFrame, np.ndarray] | None = None
        self._awaits_node = False
        self.track: list[np.ndarray] = []

    @property
    def now_s(self) -> float:
        return self._now_ns / 1e9

    def _on_answer(self, cloud: PointCloud2) -> None:
        self._answered_ns = stamp_ns(cloud)

    def _spin(self, until: Callable[[], bool], seconds: float) -> bool:
        deadline_s = time.monotonic() + seconds
        while not until() and (left_s := deadline_s - time.monotonic()) > 0:
            self._executor.spin_once(left_s)
        return until()

    def bring_up(self) -> None:
        """Nav2 needs the clock and TF to start. The sensors wait, which spares the CPU."""
        self._drivers.publish_world(self.world, self._now_ns)
        deadline_s, replies = time.monotonic() + _START_UP_S, []
        while not any(reply.done() and reply.result().success for reply in replies):
            if time.monotonic() > deadline_s:
                raise SystemExit("Nav2 did not come up; see lifecycle_manager.log.")
            # Asked again and again, since DDS loses a reply that precedes discovery.
            replies.append(self._is_active.call_async(Trigger.Request()))
            for _ in range(_HANDOVER_STEPS):
                self._advance()
        while self.stack.has_node and not self._answered_ns:
            self.step()
        self._awaits_node = True

    def enter(self, world: World, base: Base, openings: list[np.ndarray]) -> None:
        """Begin a run. The costmaps are cleared, and our node knows nothing but the `openings`."""
        self.world, self.base, self._measured = world, base, None
        self._drivers.publish_world(world, self._now_ns)
        for _ in range(_HANDOVER_STEPS):
            self._advance(_STAND)
        if self.stack.has_node:
            self._load([{"wall": ends.tolist()} for ends in openings])
        for _ in range(_HANDOVER_STEPS):
            self.step(_STAND)
        for name in NAMES:
            self.costmaps.clear(name)
        self.wait(_SETTLING_S)
        self.track = [base.state]

    def _load(self, openings: list[dict[str, object]]) -> None:
        self.stack.map_file.write_text(yaml.safe_dump({"frame": "map", "openings": openings}))
        reply = self._load_map.call_async(Trigger.Request())
        if not (self._spin(reply.done, _ANSWER_S) and reply.result().success):
            raise SystemExit(f"The node did not load {self.stack.map_file}: {reply.result()}")

    def _advance(self, command: Command | None = None) -> None:
        self.stack.check()
        self._due_s = max(self._due_s + self._period_s, time.monotonic() + self._period_s / 10)
        self._spin(lambda: False, self._due_s - time.monotonic())
        if command is not None:
            self._drivers.command = np.array(command)
        self.base.command = self._drivers.command
        self.base.move(STEP_S)
        self._now_ns += _STEP_NS
        self._drivers.publish_base(self.base, self._now_ns)

    def step(self, command: Command | None = None) -> None:
        """A `command` takes the place of Nav2's last one."""
        self._advance(command)
        self.track.append(self.base.state)
        self.navigator.tick(self.now_s)
        if self._measured is None:
            self._measured = self.world.frame(self.base.state), self.world.ranges(self.base.state)
            return
        measured_ns = self._now_ns - _STEP_NS
        self._drivers.publish_sensors(*self._measured, measured_ns)
        self._measured = None
        is_awaited = self._awaits_node and self.stack.has_node
        if is_awaited and not self._spin(lambda: self._answered_ns >= measured_ns, _ANSWER_S):
            raise SystemExit("The node has stopped answering; see mirror_seg.log.")

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / STEP_S)):
            self.step()

    def rest(self) -> None:
        """End a run."""
        self.navigator.stop()
        for _ in range(_HANDOVER_STEPS):
            self._advance(_STAND)

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
