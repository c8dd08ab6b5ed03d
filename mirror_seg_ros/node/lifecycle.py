"""The lifecycle node: one model and one map, for one camera or several."""

from __future__ import annotations

import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from mirror_seg_core.errors import MirrorSegError, one_line
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_ros.node import parameters
from mirror_seg_ros.node.camera import Camera
from mirror_seg_ros.node.health import Health
from mirror_seg_ros.node.management import ManagerBond, refuse_invalid_transitions
from mirror_seg_ros.node.memory import RetiredModels
from mirror_seg_ros.node.outlets import Outlets
from mirror_seg_ros.node.surface_map import SurfaceMap
from mirror_seg_ros.running import Interrupt

_POLL_S, _REPORT_S = 0.25, 1.0
_HELD_UP_S = 0.1
"""A timer that is this late shows that the node itself has held up its inputs."""
_PATIENT_LOADING_S = 5.0
_THREAD_SWITCH_S = 0.0005
"""How long a scan or an answer waits for the interpreter; Python's own 5 ms would show."""
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class MirrorSegNode(LifecycleNode):
    def __init__(self, interrupt: Interrupt) -> None:
        super().__init__("mirror_seg")
        refuse_invalid_transitions(self)
        self.settings, cameras = parameters.declare(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.health, self.outlets = Health(self), Outlets(self)
        self.map = SurfaceMap(self, self.settings, self.outlets, self.health)
        healths = {name: Health(self, name) if name else self.health for name in cameras}
        self.cameras = [
            Camera(self, name, settings, self.outlets, self.map, healths[name])
            for name, settings in cameras.items()
        ]
        self.segmenter: MirrorSegmenter | None = None
        self._retired = RetiredModels()
        self._network = ThreadPoolExecutor(1, "network")
        self._loading: Future[MirrorSegmenter] | None = None
        self._loading_since_s = self._polled_s = time.monotonic()
        self._interrupt, self._bond = interrupt, ManagerBond(self)
        self._starts_itself = self.settings.autostart
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # On the steady clock, so that a paused simulation still gets diagnostics.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_REPORT_S, self._report, clock=steady)
        self.create_timer(_POLL_S, self._poll, clock=steady)

    def start_itself(self, executor: SingleThreadedExecutor) -> None:
        """Scans and diagnostics flow while the model loads."""
        loading = self._begin_loading()
        while not (loading.done() or self._interrupt.requested):
            executor.spin_once()
        if self._loading is loading and self.trigger_configure() != SUCCESS:
            raise SystemExit(1)
        if self.segmenter and not self.map.is_active:
            self.trigger_activate()
        self._starts_itself = False

    def _begin_loading(self) -> Future[MirrorSegmenter]:
        """In another thread, since a download or a compilation lets no signal through."""
        if self._loading is None:
            self._loading_since_s = time.monotonic()
            self._loading = self._network.submit(self._load)
        return self._loading

    def _load(self) -> MirrorSegmenter:
        settings = self.settings
        self.map.file.open()
        self.get_logger().info(f"Loading the model {settings.model}")
        return MirrorSegmenter.load(
            settings.model,
            settings.device,
            classes=parameters.split(settings.classes),
            backbone=settings.backbone,
            threads=settings.threads,
        )

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        loading = self._begin_loading()
        while not (self._interrupt.requested or self.map.pass_scans_until(loading, _REPORT_S)):
            self._report()
        self._loading = None
        if not loading.done():
            self.get_logger().info("Stopped while the model was loading")
            return FAILURE
        try:
            self.segmenter = loading.result()
        except Exception as error:  # rclpy would swallow it without a word.
            self.health.error(one_line(error))
            self._retired.add(loading)  # Its error holds what had been loaded.
            self.on_cleanup(state)
            return FAILURE
        self._apply_threshold()
        self.get_logger().info(f"{self.segmenter.predictor.checkpoint.name} runs in {self._device}")
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self.segmenter is None:
            return FAILURE
        for camera in self.cameras:
            camera.start(self.segmenter, self._network)
        self.map.is_active = True
        self.health.forget()
        if not self._starts_itself:
            self._bond.form()
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self._bond.end()
        self.map.is_active = False
        for camera in self.cameras:
            camera.stop()
        self.map.file.save_changes()
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        self.map.file.close()
        self.map.tracker.clear()
        if self.segmenter:
            self._retired.add(self.segmenter)
        self.segmenter = None
        self._retired.free()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_deactivate(None)
        self.map.shut_down()
        self._network.shutdown(wait=False, cancel_futures=True)
        super().destroy_node()

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        live = {change.name: change.value for change in changes if change.name in parameters.LIVE}
        try:
            self.settings = parameters.validated(type(self.settings), dict(self.settings) | live)
        except MirrorSegError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._apply_threshold()
        return SetParametersResult(successful=True)

    def _apply_threshold(self) -> None:
        if self.segmenter:
            given = self.settings.threshold
            self.segmenter.threshold = None if given < 0 else given

    @property
    def _device(self) -> str:
        return self.segmenter.predictor.engine.description if self.segmenter else "none"

    def _poll(self) -> None:
        earlier_s, self._polled_s = self._polled_s, time.monotonic()
        self.map.poll()
        for camera in self.cameras:
            camera.poll(was_held_up=self._polled_s - earlier_s > _POLL_S + _HELD_UP_S)

    def _report(self) -> None:
        self._retired.free()
        if self._loading:
            loading_s = time.monotonic() - self._loading_since_s
            self.health.warn(
                f"Not active, but loading the model for {loading_s:.0f} s now. A first start "
                "downloads and compiles it, which `mirror-seg prepare` does beforehand.",
                logged=loading_s > _PATIENT_LOADING_S,
            )
        elif not self.map.is_active:
            self.health.warn("Not active; configure and activate this lifecycle node.")
        if warning := self.outlets.warning:
            self.health.warn(warning)
        values = {self.health: self.map.report()}
        for camera in self.cameras:
            values.setdefault(camera.health, {}).update(camera.report())
        report = DiagnosticArray(status=[h.status(self._device, v) for h, v in values.items()])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def serve(interrupt: Interrupt) -> None:
    sys.setswitchinterval(_THREAD_SWITCH_S)
    node, executor = MirrorSegNode(interrupt), SingleThreadedExecutor()
    interrupt.defer()
    try:
        executor.add_node(node)
        if node.settings.autostart:
            node.start_itself(executor)
        while not interrupt.requested:
            executor.spin_once()
    finally:
        node.destroy_node()
