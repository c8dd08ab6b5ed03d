"""Run a recording's frames and scans through the pipeline in order, as the node would."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mirror_seg_core.bags.camera import Problems
from mirror_seg_core.bags.timeline import PlacedCapture, PlacedScan
from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.detection.pacing import Pacer
from mirror_seg_core.errors import one_line
from mirror_seg_core.frame import Scan
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.scans import decode_scan
from mirror_seg_core.messages.stream import DecodedFrame, Processed, Stream
from mirror_seg_core.overlap import overlapped

_MOST_SCANS_IN_A_STEP = 100
_NO_WORLD = "TF has no map or odom frame for the lidar."


@dataclass(frozen=True)
class ReplayedFrame:
    index: int
    """Among the pairs, from 0."""
    time_ns: int
    """When it was recorded."""
    stamp_ns: int
    processed: Processed
    latency_s: float
    surfaces: list[Surface]
    """The map after this frame, in `world_frame`."""
    world_frame: str | None
    detections: Detections | None
    """None if the network skipped this frame."""


@dataclass(frozen=True)
class ReplayedScan:
    time_ns: int
    message: Message
    scan: Scan | None = None
    """None if it passed through unchanged."""
    repaired: np.ndarray | None = None
    filtered: np.ndarray | None = None


class _Step(NamedTuple):
    """Scans ride with the next frame, so that they do not take its place in the read-ahead."""

    scans: list[PlacedScan]
    frame: PlacedCapture | None


class _Prepared(NamedTuple):
    decoded: DecodedFrame
    detections: Detections | None
    seconds: float


def _steps(events: Iterable[PlacedCapture | PlacedScan]) -> Iterator[_Step]:
    scans: list[PlacedScan] = []
    for event in events:
        frame = event if isinstance(event, PlacedCapture) else None
        if isinstance(event, PlacedScan):
            scans.append(event)
        if frame or len(scans) == _MOST_SCANS_IN_A_STEP:
            yield _Step(scans, frame)
            scans = []
    yield _Step(scans, None)


class Playback:
    """The result depends on the recording alone, never on how fast this machine is."""

    def __init__(self, stream: Stream, problems: Problems, detect_rate_hz: float = 0.0) -> None:
        """A rate of 0 detects on every frame."""
        self.stream, self._problems = stream, problems
        self.pairs = self.failed = self.detections = self.located = self.scans = 0
        """How many of each there have been; `located` counts frames with a pose from TF."""
        self._pacer, self._is_paced = Pacer(detect_rate_hz), bool(detect_rate_hz)
        self._stamp_s = -math.inf

    def __call__(
        self, events: Iterable[PlacedCapture | PlacedScan]
    ) -> Iterator[ReplayedFrame | ReplayedScan]:
        decoding = overlapped(self._decode, _steps(events), lanes=1)
        for (step, _), ahead in overlapped(lambda each: self._detect(each[1]), decoding):
            yield from map(self._scan, step.scans)
            if step.frame is None:
                continue
            self.pairs += 1
            try:
                replayed = self._frame(step.frame, ahead.result())
            except Exception as error:  # As in the node: this frame is lost, the rest are not.
                self._problems.add(f"Frame dropped: {one_line(error)}")
                self.failed += 1
                continue
            yield replayed

    def _decode(self, step: _Step) -> _Prepared | None:
        """Runs ahead, but in order, since decoding learns from a camera's earlier frames."""
        if step.frame is None:
            return None
        started = time.perf_counter()
        decoded = self.stream.decode(step.frame.capture, step.frame.mounting)
        return _Prepared(decoded, None, time.perf_counter() - started)

    def _detect(self, decoding: Future[_Prepared | None]) -> _Prepared | None:
        """Keeps no state, and so runs ahead on several frames at once."""
        prepared = decoding.result()
        if prepared is None or self._is_paced:
            return prepared
        started = time.perf_counter()
        detections = self.stream.detect(prepared.decoded)
        seconds = prepared.seconds + time.perf_counter() - started
        return _Prepared(prepared.decoded, detections, seconds)

    def _frame(self, placed: PlacedCapture, prepared: _Prepared | None) -> ReplayedFrame:
        assert prepared
        stream, started = self.stream, time.perf_counter()
        decoded, detections = stream.locate(prepared.decoded), prepared.detections
        gap_s, self._stamp_s = decoded.frame.stamp_s - self._stamp_s, decoded.frame.stamp_s
        pacer = self._pacer
        if self._is_paced and (pacer.wants_own_detection(gap_s) or pacer.is_due(decoded.frame)):
            pacer.detecting(decoded.frame)
            detections = stream.detect(decoded)
        if detections:
            stream.update(decoded, detections)
            self.detections += 1
        processed = stream.answer(decoded, detections)
        _ = processed.clouds  # Now, before later frames change the map.
        latency_s = prepared.seconds + time.perf_counter() - started
        self.located += processed.pose is not None
        for text in processed.warnings.values():
            self._problems.add(text)
        times = placed.capture.time_ns, placed.capture.stamp_ns
        known = stream.tracker.surfaces, stream.tracker.world_frame
        return ReplayedFrame(self.pairs - 1, *times, processed, latency_s, *known, detections)

    def _scan(self, placed: PlacedScan) -> ReplayedScan:
        """A scan is never withheld."""
        self.scans += 1
        pose, cause = placed.located
        if pose is not None:
            try:
                scan = decode_scan(placed.message, pose)
                ranges = self.stream.tracker.repair_scan(scan)
                return ReplayedScan(placed.time_ns, placed.message, scan, *ranges)
            except Exception as error:
                cause = one_line(error)
        self._problems.add(f"Scans pass through unchanged. {cause or _NO_WORLD}")
        return ReplayedScan(placed.time_ns, placed.message)
