"""A recording's captures and scans in order, each once the TF for its stamp has been read."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from mirror_seg_core.bags.camera import Recorded, RecordedCamera
from mirror_seg_core.bags.topics import tf_topics
from mirror_seg_core.messages.images import Message, stamp_ns
from mirror_seg_core.messages.mounting import Mounting
from mirror_seg_core.messages.poses import Located
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import Stream

_READ_AHEAD_S = 0.2
"""TF is read this far past a message, so that its pose is interpolated rather than continued."""
_LONGEST_WAIT_S = 2.0
"""And up to this far, while the message's pose is missing or overdue."""
_MOST_WAITING = 300


@dataclass(frozen=True)
class PlacedCapture:
    capture: Capture
    mounting: Mounting


@dataclass(frozen=True)
class PlacedScan:
    time_ns: int
    message: Message
    located: Located


class Timeline:
    def __init__(self, camera: RecordedCamera, stream: Stream, scan_topic: str | None) -> None:
        self._camera, self._stream, self._scan_topic = camera, stream, scan_topic
        self.tf_topics = tf_topics(camera.contents, camera.topics.depth or "")
        self._unplaced: set[str] = set()
        """Frames whose pose did not come last time, and so is not waited for."""
        self._has_moving_tf = not all(map(_is_static, self.tf_topics))

    def __iter__(self) -> Iterator[PlacedCapture | PlacedScan]:
        for topic in filter(_is_static, self.tf_topics):
            # Latched, so it also holds for what was recorded before it.
            for message in reversed(self._camera.contents[topic].messages()):
                self._add_tf(topic, message)
        waiting: deque[Capture | Recorded] = deque()
        for event in self._camera.events({*self.tf_topics, self._scan_topic or ""} - {""}):
            # Before this event counts, since it may lie far ahead.
            while waiting and self._is_ready(waiting, event.time_ns):
                yield self._placed(waiting.popleft())
            if isinstance(event, Recorded) and event.topic in self.tf_topics:
                self._add_tf(event.topic, event.message)
            else:
                waiting.append(event)
        yield from map(self._placed, waiting)

    def _add_tf(self, topic: str, message: Message) -> None:
        if problem := self._stream.poses.transforms.add(message, _is_static(topic)):
            self._camera.problems.add(problem)

    def _is_ready(self, waiting: deque[Capture | Recorded], now_ns: int) -> bool:
        event = waiting[0]
        waited_s = (now_ns - event.time_ns) / 1e9
        if not self._has_moving_tf or len(waiting) > _MOST_WAITING:
            return True
        if waited_s <= _READ_AHEAD_S:
            return waited_s < -_READ_AHEAD_S
        frame, stamp_s = self._where(event)
        poses = self._stream.poses
        if waited_s > _LONGEST_WAIT_S:
            self._unplaced.add(frame)
        is_placed = (
            not poses.is_overdue(frame, stamp_s) and poses.locate(frame, stamp_s).pose is not None
        )
        if is_placed:
            self._unplaced.discard(frame)
        return is_placed or frame in self._unplaced

    def _where(self, event: Capture | Recorded) -> tuple[str, float]:
        if isinstance(event, Capture):
            frame = self._stream.settings.frame_id or event.depth.header.frame_id
            return frame, event.stamp_ns / 1e9
        return event.message.header.frame_id, (stamp_ns(event.message) or event.time_ns) / 1e9

    def _placed(self, event: Capture | Recorded) -> PlacedCapture | PlacedScan:
        if isinstance(event, Capture):
            return PlacedCapture(event, self._stream.mounting(event))
        located = self._stream.poses.locate(*self._where(event), self._stream.tracker.file_frame)
        return PlacedScan(event.time_ns, event.message, located)


def _is_static(topic: str) -> bool:
    return topic.endswith("tf_static")
