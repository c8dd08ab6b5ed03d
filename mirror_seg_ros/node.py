"""The `mirror_seg` lifecycle node."""

from __future__ import annotations

import time
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from mirror_seg_core.errors import MirrorSegError, cause_of, one_line
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import CameraSettings, Stream
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_ros import parameters
from mirror_seg_ros.conversion import fill, message_class
from mirror_seg_ros.health import Health
from mirror_seg_ros.inputs import Inputs
from mirror_seg_ros.running import Interrupt, run_with_ros
from mirror_seg_ros.worker import NewestOnly

_SLOW = (
    "A frame is taking seconds. The first of a new shape is compiled for, once; run "
    "`mirror-seg prepare` beforehand, or choose a lighter model."
)


class Run:
    """What exists while the node is active: subscriptions and the inference thread."""

    def __init__(self, node: MirrorSegNode, segmenter: MirrorSegmenter) -> None:
        self.outputs, self.health = node.outputs, node.health
        self.stream = Stream(
            segmenter,
            Tracker(node.settings.smoothing),
            CameraSettings(assume_registered=node.settings.assume_registered),
        )
        self.inputs = Inputs(node, node.settings, self._submit)
        self.worker = NewestOnly(self._process)

    def _submit(self, colour: Any, depth: Any, info: Any) -> None:
        self.worker.submit(colour, depth, info, time.monotonic())

    def _process(self, colour: Any, depth: Any, info: Any, received_at: float) -> None:
        wanted = [name for name, output in self.outputs.items() if output.get_subscription_count()]
        if not wanted:
            return
        try:
            frame = self.stream.process(Capture(colour, depth, info, stamp_ns=stamp_ns(depth)))
            # All are built before any is sent, so that a frame that fails publishes nothing.
            messages = {
                name: fill(self.outputs[name].msg_type(), fields)
                for name in wanted
                if (fields := OUTPUTS[name].fields(frame))
            }
            for name, message in messages.items():
                self.outputs[name].publish(message)
        except Exception as error:  # Whatever a frame does, the node lives on.
            self.health.failed += 1
            self.health.error(cause_of(error), f"Frame dropped: {one_line(error)}")
            return
        self.health.frame_done(received_at)
        for cause, text in frame.warnings.items():
            self.health.warn(cause, text)

    def close(self) -> None:
        self.inputs.close()
        self.worker.close()


class MirrorSegNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("mirror_seg")
        self.settings = parameters.declare(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.health = Health(self)
        self.outputs = {
            name: self.create_publisher(message_class(output.message_type), f"~/{name}", 2)
            for name, output in OUTPUTS.items()
        }
        self.segmenter: MirrorSegmenter | None = None
        self.run: Run | None = None
        # On the steady clock, so that a paused simulation still gets diagnostics.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1.0, self._report, clock=steady)
        self.create_timer(0.25, lambda: self.run and self.run.inputs.rematch(), clock=steady)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        settings = self.settings
        try:
            self.segmenter = MirrorSegmenter.load(
                settings.model,
                settings.device,
                classes=settings.class_names,
                backbone=settings.backbone,
                threads=settings.threads,
            )
        except Exception as error:  # rclpy would swallow it without a word.
            self.health.error("configure", one_line(error))
            return TransitionCallbackReturn.FAILURE
        self._apply_threshold()
        predictor = self.segmenter.predictor
        self.get_logger().info(
            f"{predictor.checkpoint.name} runs in {predictor.engine.description}"
        )
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self.segmenter is None:
            return TransitionCallbackReturn.FAILURE
        self.run = Run(self, self.segmenter)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self.run:
            self.run.close()
        self.run = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.segmenter = None
        return self.on_deactivate(state)

    on_shutdown = on_error = on_cleanup

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        live = {change.name: change.value for change in changes if change.name in parameters.LIVE}
        try:
            self.settings = parameters.validated({**dict(self.settings), **live})
        except MirrorSegError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._apply_threshold()
        return SetParametersResult(successful=True)

    def _apply_threshold(self) -> None:
        if self.segmenter:
            given, own = self.settings.threshold, self.segmenter.predictor.card.threshold
            self.segmenter.threshold = own if given < 0 else given

    def _report(self) -> None:
        device = self.segmenter.predictor.engine.description if self.segmenter else "none"
        if self.run is None:
            self.health.warn("inactive", "Not active; configure and activate this lifecycle node.")
            self.health.publish(device, 0, {})
            return
        if problem := self.run.inputs.problem():
            self.health.error(cause_of(problem), problem)
        if self.run.worker.busy_for_s > 2:
            self.health.warn("slow", _SLOW)
        pairer = self.run.inputs.pairer
        counts = {"dropped": self.run.worker.dropped, "unpaired": pairer.unpaired}
        self.health.publish(device, pairer.paired, counts)


def _serve(interrupt: Interrupt) -> None:
    node = MirrorSegNode()
    try:
        if node.settings.autostart and node.trigger_configure() != TransitionCallbackReturn.SUCCESS:
            raise SystemExit(1)
        interrupt.defer()
        if node.settings.autostart:
            node.trigger_activate()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not interrupt.requested:
            executor.spin_once()
    finally:
        node.on_cleanup(None)
        node.destroy_node()


def main() -> None:
    run_with_ros(_serve)


if __name__ == "__main__":
    main()
