"""One camera of a recording, as paired frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mirror_seg_core.bags import viewer
from mirror_seg_core.bags.reading import Recording
from mirror_seg_core.bags.serialisation import deserialise
from mirror_seg_core.bags.topics import Topics, choose_topics
from mirror_seg_core.errors import MirrorSegError, cause_of
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.receiver import RGBD_TYPE, Capture, Kind, Receiver


class Recorded(NamedTuple):
    """A message that is not the camera's."""

    topic: str
    time_ns: int
    message: Message


class Problems:
    """Counts problems by cause, and keeps the first wording of each."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._texts: dict[str, str] = {}

    def add(self, text: str) -> None:
        self._counts[cause_of(text)] += 1
        self._texts.setdefault(cause_of(text), text)

    def listed(self) -> dict[str, int]:
        return {self._texts[cause]: count for cause, count in self._counts.most_common()}


class RecordedCamera:
    def __init__(
        self, path: Path, given: Topics | None = None, tolerance_s: float | None = None
    ) -> None:
        self.recording, self.problems = Recording(path), Problems()
        self.contents = contents = self.recording.survey()
        if self.recording.damaged and not any(topic.samples for topic in contents.values()):
            raise MirrorSegError(f"{path} is damaged before its first image; copy it again.")
        self.topics = choose_topics(contents, given or Topics())
        colour, depth = self.topics.colour or "", self.topics.depth or ""
        if tolerance_s is None and viewer.stream_folder(depth):
            tolerance_s = viewer.TOLERANCE_S
        self._receiver = Receiver(tolerance_s, colour, depth)
        self.pairer = self._receiver.pairer
        self._unit = viewer.sensor_unit(contents, depth)
        self._depth_to_colour = viewer.depth_to_colour(contents, colour, depth)
        periods = np.diff([stored.time_ns for stored in contents[depth].samples])
        self.rate_hz = (
            float(np.clip(1e9 / max(np.median(periods), 1), 1, 120)) if len(periods) else 30.0
        )
        self.pairer.usual_period_ns = 1e9 / self.rate_hz
        self.expected = min(contents[colour].count, contents[depth].count)

    def __iter__(self) -> Iterator[Capture]:
        return (event for event in self.events() if isinstance(event, Capture))

    def events(self, others: Collection[str] = ()) -> Iterator[Capture | Recorded]:
        """The captures, and the messages of other topics between them, as they were recorded."""
        roles = self._roles()
        for kind, topic in roles:
            if kind.endswith("info"):
                # It also holds for the images that were recorded before it.
                for message in self.contents[topic].messages()[:1]:
                    self._receiver.add(kind, message, 0)
        for stored in self.recording.messages({*others, *(topic for _, topic in roles)}):
            try:
                message = deserialise(stored)
            except MirrorSegError as error:
                self.problems.add(str(error))
                continue
            if stored.topic in others:
                yield Recorded(stored.topic, stored.time_ns, message)
            for kind in (kind for kind, topic in roles if topic == stored.topic):
                yield from map(self._completed, self._receiver.add(kind, message, stored.time_ns))
        yield from map(self._completed, self._receiver.poll(None))

    def _roles(self) -> list[tuple[Kind, str]]:
        topics = self.topics
        if topics.depth and self.contents[topics.depth].message_type == RGBD_TYPE:
            return [("rgbd", topics.depth)]
        roles: list[tuple[Kind, str | None]] = [
            ("depth_info", topics.info),
            ("colour_info", topics.colour_info),
            ("colour", topics.colour),
            ("depth", topics.depth),
        ]
        return [(kind, topic) for kind, topic in roles if topic]

    def _completed(self, capture: Capture) -> Capture:
        unit = viewer.image_unit(capture.depth) or self._unit
        return replace(capture, depth_unit=unit, depth_to_colour=self._depth_to_colour)
