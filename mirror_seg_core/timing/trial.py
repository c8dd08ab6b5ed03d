"""Time one model on one engine, in a process of its own so that memory and start-up are its own."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np

from mirror_seg_core.frame import make_frame
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.pipeline import MirrorSegmenter

Size = tuple[int, int]
WHOLE = "whole"
_FEWEST_FRAMES = 3
_CLIP_RATE_HZ = 10


@dataclass(frozen=True)
class Trial:
    checkpoint: Path
    device: str
    backbone: str | None
    threads: int
    sizes: Sequence[Size]
    seconds: float
    """For each size."""


@dataclass(frozen=True)
class Timing:
    size: Size
    frames: int
    stages_ms: dict[str, float]
    """Medians, of each stage and of the `WHOLE` frame."""
    p99_ms: float


@dataclass(frozen=True)
class Outcome:
    engine: str
    start_s: float
    peak_mib: float
    timings: list[Timing]


def _load(trial: Trial) -> MirrorSegmenter:
    return MirrorSegmenter.load(
        trial.checkpoint, trial.device, backbone=trial.backbone, threads=trial.threads
    )


def fill_cache(trial: Trial) -> None:
    predictor = _load(trial).predictor
    for size in trial.sizes:
        predictor.warm_up(*size)


def measure(trial: Trial, launched: float) -> Outcome:
    """`launched` is the time at which this process was asked for."""
    segmenter = _load(trial)
    start_s = time.time() - launched
    timings = [_time_frames(segmenter, size, trial.seconds) for size in trial.sizes]
    # getrusage would count what the parent held when it forked.
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return Outcome(segmenter.predictor.engine.description, start_s, int(peak_kib) / 1024, timings)


def _time_frames(segmenter: MirrorSegmenter, size: Size, seconds: float) -> Timing:
    from mirror_seg_core.timing.clip import clip_frames  # Reading bags is no part of start-up.

    # There and back, so that the tracker follows one unbroken drive.
    clip, tracker = clip_frames(*size), Tracker()
    frames = cycle(clip + clip[-2:0:-1])
    segmenter.predictor.warm_up(*size)
    laps: list[tuple[str, float]] = []
    segmenter.detector.on_stage = lambda name: laps.append((name, time.perf_counter()))
    spent: dict[str, list[float]] = defaultdict(list)
    while len(spent[WHOLE]) < _FEWEST_FRAMES or sum(spent[WHOLE]) < seconds:
        frame = next(frames)
        laps.clear()
        started = last = time.perf_counter()
        stamp_s = len(spent[WHOLE]) / _CLIP_RATE_HZ
        located = tracker.locate(
            make_frame(frame.rgb, frame.depth, frame.intrinsics, stamp_s=stamp_s)
        )
        segmenter.detector.on_stage("odometry")
        detections = segmenter.detector(located)
        tracker.update(located, detections)
        result = segmenter.answer(located, tracker, detections)
        segmenter.detector.on_stage("depths")
        tracker.clouds(located, result)
        segmenter.detector.on_stage("clouds")
        spent[WHOLE].append(time.perf_counter() - started)
        for name, now in laps:
            spent[name].append(now - last)
            last = now
    medians = {name: 1000 * float(np.median(each)) for name, each in spent.items()}
    return Timing(size, len(spent[WHOLE]), medians, 1000 * float(np.percentile(spent[WHOLE], 99)))
