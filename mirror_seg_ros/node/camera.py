"""One camera: from its input topics, through the map, to its output topics."""

from __future__ import annotations

import math
import time
from concurrent.futures import Executor

from rclpy.node import Node

from mirror_seg_core.errors import one_line
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import CameraSettings, Processed, Stream
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_ros.node.detecting import Detecting
from mirror_seg_ros.node.health import Health
from mirror_seg_ros.node.inputs import Inputs, input_topics
from mirror_seg_ros.node.outlets import Outlets
from mirror_seg_ros.node.parameters import CameraParameters
from mirror_seg_ros.node.rates import Arrival, Rates
from mirror_seg_ros.node.surface_map import SurfaceMap
from mirror_seg_ros.node.worker import Worker

_CLOSING_S = 1.0
"""The longest that deactivation waits for the frame in hand."""


class Camera:
    def __init__(
        self,
        node: Node,
        name: str,
        settings: CameraParameters,
        outlets: Outlets,
        surface_map: SurfaceMap,
        health: Health,
    ) -> None:
        self.node, self.name, self.settings = node, name, settings
        self.outlets, self.map, self.health = outlets, surface_map, health
        self.topics = input_topics(node, name, settings)
        self.outputs = {output: f"{name}/{output}".lstrip("/") for output in OUTPUTS}
        for output, topic in self.outputs.items():
            outlets.add(topic, OUTPUTS[output].message_type)
        self.processed = self.failed = 0
        self._run: _Run | None = None

    def start(self, segmenter: MirrorSegmenter, network: Executor) -> None:
        self._run = _Run(self, segmenter, network)

    def stop(self) -> None:
        if self._run:
            self._run.close()
        self._run = None

    def poll(self, was_held_up: bool) -> None:
        if self._run:
            self._run.inputs.poll()
            if was_held_up:
                self._run.rates.held_up(time.monotonic())

    def report(self) -> dict[str, object]:
        """Raise the problems that last, and return the values for the diagnostics."""
        counts = {"processed": self.processed, "failed": self.failed}
        return {**counts, **(self._run.report() if self._run else {})}


class _Run:
    """What exists while the node is active: subscriptions, and the thread that answers."""

    def __init__(self, camera: Camera, segmenter: MirrorSegmenter, network: Executor) -> None:
        self.camera, given = camera, camera.settings
        settings = CameraSettings(
            name=camera.name,
            assume_registered=given.assume_registered,
            frame_id=given.frame_id,
            depth_unit=given.depth_unit or None,
            rotation=given.rotation,
        )
        self.stream = Stream(segmenter, camera.map.tracker, settings, camera.map.poses)
        self.detecting = Detecting(network, self.stream, given.detect_rate, self._complain)
        self.rates, self.is_closed = Rates(), False
        self.inputs = Inputs(camera.node, camera.topics, given.pairing_tolerance, self._on_capture)
        self.worker = Worker(self._answer)

    def _on_capture(self, capture: Capture) -> None:
        ros_time_s = self.camera.node.get_clock().now().nanoseconds / 1e9
        arrival = self.rates.arrived(time.monotonic(), capture.stamp_ns / 1e9, ros_time_s)
        self.worker.submit(capture, arrival, period_s=arrival.stamp_gap_s)

    def _answer(self, capture: Capture, arrival: Arrival) -> None:
        camera = self.camera
        wanted = [name for name, topic in camera.outputs.items() if camera.outlets.is_wanted(topic)]
        if not (wanted or camera.map.is_used):
            self.rates.skipped()
            return
        try:
            frame_id = camera.settings.frame_id or capture.depth.header.frame_id
            camera.map.await_odometry(frame_id, capture.stamp_ns / 1e9)
            decoded = self.stream.locate(self.stream.decode(capture))
            detections = self.detecting.before_answer(decoded, arrival)
            frame = self.stream.answer(decoded, detections)
            if self.is_closed:
                return
            self._publish(frame, wanted)
            if detections is None:
                self.detecting.after_answer(decoded, arrival)
        except Exception as error:  # Whatever a frame does, the node lives on.
            camera.failed += 1
            self.rates.skipped()
            self._complain(error)
            return
        camera.processed += 1
        self.rates.published(time.monotonic(), arrival)
        for text in frame.warnings.values():
            camera.health.warn(text)

    def _publish(self, frame: Processed, wanted: list[str]) -> None:
        camera = self.camera
        in_world = camera.map.note_frame(frame)
        # All are built before any is sent, so that a frame that fails publishes nothing.
        messages = {
            camera.outputs[name]: camera.outlets.build(camera.outputs[name], fields)
            for name in wanted
            if not (name == "surfaces" and in_world) and (fields := OUTPUTS[name].fields(frame))
        }
        for topic, message in messages.items():
            camera.outlets.send(topic, message)
        if in_world:
            camera.map.show(frame.header.stamp)

    def _complain(self, error: Exception) -> None:
        if not self.is_closed:
            self.camera.health.error(f"Frame dropped: {one_line(error)}")

    def report(self) -> dict[str, object]:
        health, now_s = self.camera.health, time.monotonic()
        may_blame_camera = self.camera.outlets.warning is None
        for problem in (may_blame_camera and self.inputs.problem(), self.detecting.problem):
            if problem:
                health.error(problem)
        for text in self.rates.warnings(now_s, may_blame_camera):
            health.warn(text)
        age_s = self.detecting.age_s
        return {
            **self.rates.values(now_s),
            "dropped": self.worker.dropped,
            "unpaired": self.inputs.pairer.unpaired,
            "detections": self.detecting.detections,
            **({"detection_age_ms": f"{1000 * age_s:.0f}"} if math.isfinite(age_s) else {}),
        }

    def close(self) -> None:
        self.is_closed = True
        self.inputs.close()
        self.detecting.close()
        self.camera.map.pass_scans_until(self.worker.close(), _CLOSING_S)
