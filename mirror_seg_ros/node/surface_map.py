"""The map of surfaces that all cameras share: its TF, the lidar, its markers and its file."""

from __future__ import annotations

import math
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import LaserScan

from mirror_seg_core.errors import one_line
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.markers import MARKERS_TYPE, marker_fields
from mirror_seg_core.messages.poses import NO_TF, Poses
from mirror_seg_core.messages.scans import SCAN_OUTPUTS, SCAN_TYPE, decode_scan, scan_fields
from mirror_seg_core.messages.stream import Processed
from mirror_seg_ros.node.health import Health
from mirror_seg_ros.node.map_file import MapFile
from mirror_seg_ros.node.outlets import Outlets
from mirror_seg_ros.node.parameters import Parameters
from mirror_seg_ros.node.subscriptions import MatchingSubscription
from mirror_seg_ros.tf_topics import HAS_TF2, TfListener

_MARKER_INTERVAL_S, _MARKER_COST_FACTOR = 0.15, 50
"""Markers are slow to build, so they go out no more often than this, and take 1/50 of the time."""
_TF_WAIT_S, _TF_POLL_S, _SCAN_WAIT_S = 0.01, 0.002, 0.005
_TF_PATIENCE_S = 2.0
"""For so long TF may be missing at the start before the log says so."""


class SurfaceMap:
    """Scans pass through from the node's start, and are corrected while it is active."""

    def __init__(self, node: Node, settings: Parameters, outlets: Outlets, health: Health) -> None:
        self.node, self.outlets, self.health = node, outlets, health
        self.tracker, self.poses = Tracker(settings.smoothing), Poses(settings.world_frame)
        self.file = MapFile(node, self.tracker, settings, health, self.wait_for)
        self._marker_thread = ThreadPoolExecutor(1, "markers")
        self.is_active = False
        self._scans, self._next_markers_s = 0, 0.0
        self._without_tf_since_s: float | None = None
        self._said_no_tf = False
        outlets.add("surfaces", MARKERS_TYPE)
        for name in SCAN_OUTPUTS:
            outlets.add(name, SCAN_TYPE)
        self._tf = TfListener(node, self._on_tf)
        topic = node.resolve_topic_name("scan")
        self._lidar = MatchingSubscription(node, LaserScan, topic, self._on_scan)

    @property
    def is_used(self) -> bool:
        """Whether the cameras must feed it, even if none of their own outputs is read."""
        return bool(self.file.path) or self.outlets.is_any_wanted

    def pass_scans_until(self, future: Future[Any], seconds: float) -> bool:
        """For a callback of the executor that must wait. Returns whether the future is done."""
        deadline_s = time.monotonic() + seconds
        while not wait([future], _SCAN_WAIT_S).done and time.monotonic() < deadline_s:
            self._lidar.read()
        return future.done()

    def wait_for(self, future: Future[Any]) -> Any:
        self.pass_scans_until(future, math.inf)
        return future.result()

    def _on_tf(self, message: Any, static: bool) -> None:
        if problem := self.poses.transforms.add(message, static):
            self.health.warn(problem)

    def _on_scan(self, message: LaserScan) -> None:
        answers = dict.fromkeys(filter(self.outlets.is_wanted, SCAN_OUTPUTS), message)
        try:
            if self.is_active:
                answers |= self._corrected(message, list(answers))
        except Exception as error:  # A scan is never withheld.
            self.health.error(f"Scans pass through unchanged: {one_line(error)}")
        for name, answer in answers.items():
            self.outlets.send(name, answer)
        self._scans += 1

    def _corrected(self, message: LaserScan, wanted: list[str]) -> dict[str, LaserScan]:
        self._tf.read()
        stamp_s = stamp_ns(message) / 1e9
        pose, warning = self.poses.locate(message.header.frame_id, stamp_s, self.tracker.file_frame)
        if pose is None:
            if wanted:
                cause = warning or "TF has no map or odom frame; publish odometry."
                self.health.warn(f"Scans pass through unchanged. {cause}")
            return {}
        ranges = self.tracker.repair_scan(decode_scan(message, pose))
        return {
            name: self.outlets.build(name, scan_fields(message, each))
            for name, each in zip(SCAN_OUTPUTS, ranges, strict=True)
            if name in wanted
        }

    def await_odometry(self, frame_id: str, stamp_s: float) -> None:
        """Bring the poses up to date for a camera frame, which may have overtaken its TF."""
        deadline_s = time.monotonic() + _TF_WAIT_S
        self._tf.read()
        while self.poses.is_overdue(frame_id, stamp_s) and time.monotonic() < deadline_s:
            time.sleep(_TF_POLL_S)
            self._tf.read()

    def note_frame(self, frame: Processed) -> bool:
        """Whether TF placed this frame in the world. Says once if TF never does."""
        if frame.pose is not None:
            self._said_no_tf = True
        elif self._without_tf_since_s is None:
            self._without_tf_since_s = time.monotonic()
        return frame.pose is not None

    def show(self, stamp: Any) -> None:
        """Publish the whole map in the world frame, unless that was done a moment ago."""
        world, now_s = self.tracker.world_frame, time.monotonic()
        if world and now_s > self._next_markers_s and self.outlets.is_wanted("surfaces"):
            self._next_markers_s = math.inf
            header = {"stamp": {"sec": stamp.sec, "nanosec": stamp.nanosec}, "frame_id": world}
            self._marker_thread.submit(self._send_markers, header, now_s)

    def _send_markers(self, header: dict[str, Any], asked_s: float) -> None:
        cpu_s = time.thread_time()
        try:
            fields = marker_fields(header, self.tracker.surfaces)
            self.outlets.send("surfaces", self.outlets.build("surfaces", fields))
        except Exception as error:  # The thread would swallow it.
            self.health.error(one_line(error))
        pause_s = _MARKER_COST_FACTOR * (time.thread_time() - cpu_s)
        self._next_markers_s = asked_s + max(_MARKER_INTERVAL_S, pause_s)

    def shut_down(self) -> None:
        self.file.shut_down()
        self._marker_thread.shutdown()

    def poll(self) -> None:
        self._tf.read()
        self._lidar.rematch()

    def report(self) -> dict[str, object]:
        """Called each second. Returns the values for the diagnostics."""
        now_s = time.monotonic()
        if not self._said_no_tf and now_s - (self._without_tf_since_s or math.inf) > _TF_PATIENCE_S:
            self._said_no_tf = True
            self.node.get_logger().info(NO_TF + ("" if HAS_TF2 else " tf2_msgs is not installed."))
        if self.is_active:
            self.file.save_now_and_then()
            if warning := self.tracker.file_warning:
                self.health.warn(warning)
            if now_s > self._next_markers_s + 1:
                self.show(self.node.get_clock().now().to_msg())
        states = Counter(surface.state for surface in self.tracker.surfaces)
        return {
            "world_frame": self.tracker.world_frame or "none",
            "scans": self._scans,
            **{f"surfaces_{state}": states[state] for state in ("tentative", "confirmed", "drawn")},
        }
