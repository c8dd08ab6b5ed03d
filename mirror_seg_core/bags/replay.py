"""Run the node's pipeline over a recording, without ROS, and write what comes of it."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.export import EveryNthExport, FrameWriter, VariedExport
from mirror_seg_core.bags.playback import Playback, ReplayedFrame, ReplayedScan
from mirror_seg_core.bags.report import render_report
from mirror_seg_core.bags.sinks import OutputBag, OverlayVideo, Sink
from mirror_seg_core.bags.summary import Tally
from mirror_seg_core.bags.survey import Survey
from mirror_seg_core.bags.timeline import Timeline
from mirror_seg_core.bags.topics import scan_topics
from mirror_seg_core.bags.truth import open_truth
from mirror_seg_core.destinations import Results
from mirror_seg_core.detection.pacing import MAX_SILENCE_S
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.messages.stream import Stream
from mirror_seg_core.progress import progress_bar

_WRITE_BEHIND = 4
"""Frames and scans that may wait for the sinks."""


@dataclass(frozen=True)
class Options:
    video: bool = False
    export_every: int = 0
    truth: str | None = None
    """A folder of masks, or a topic."""
    scan_topic: str | None = None
    detect_rate_hz: float = 0.0
    """0 detects on every frame."""
    export_frames: int = 0
    """The most varied frames to export."""
    map_file: Path | None = None
    """Its surfaces label the exported frames."""

    def __post_init__(self) -> None:
        if 0 < self.detect_rate_hz < 1 / MAX_SILENCE_S:
            raise MirrorSegError(
                f"--detect-rate is {self.detect_rate_hz:g}, but the node does not answer from "
                f"detections older than {MAX_SILENCE_S:g} s; give at least {1 / MAX_SILENCE_S:g}."
            )


def claim_destination(out: Path, bag: Path, options: Options, overwrite: bool) -> Results:
    if bag.resolve().is_relative_to((out / "bag").resolve()) or out.resolve() == bag.resolve():
        raise MirrorSegError(f"Writing to {out} would replace the input; choose another --out.")
    if options.map_file and options.map_file.resolve() == (out / "surfaces.yaml").resolve():
        raise MirrorSegError(
            f"Writing to {out} would replace the --map file; choose another --out."
        )
    if options.export_every and options.export_frames:
        raise MirrorSegError("--export-every and --export-frames both choose frames; give one.")
    if (options.export_every or options.export_frames) and (out / "frames").exists():
        raise MirrorSegError(
            f"{out / 'frames'} may hold labelling work; move it, or choose another --out."
        )
    products = ["bag", "summary.json", "report.html", "surfaces.yaml"]
    omitted: list[str] = []
    (products if options.video else omitted).append("overlay.mp4")
    return Results(out, "replay", products, overwrite, omitted)


def replay(
    camera: RecordedCamera, stream: Stream, results: Results, options: Options
) -> dict[str, Any]:
    """Publish the products once they are whole, and return the summary."""
    scan_topic = _scan_topic(camera, options.scan_topic)
    playback = Playback(stream, camera.problems, options.detect_rate_hz)
    tally = Tally(open_truth(options.truth, camera) if options.truth else None)
    survey = Survey(stream.segmenter.detector)
    with results.staging(outdated=results.earlier) as out:
        with ExitStack() as stack:
            sinks = [
                stack.enter_context(closing(sink)) for sink in _sinks(out, camera, stream, options)
            ]
            events = playback(Timeline(camera, stream, scan_topic))
            _feed([*sinks, tally, survey], events, camera.expected)
        if not len(tally):
            raise MirrorSegError(_why_nothing(camera, playback))
        if playback.located and stream.tracker.world_frame:
            stream.tracker.save(out / "surfaces.yaml")
        summary = _summary(camera, playback, tally, scan_topic)
        if options.export_every or options.export_frames:
            summary["exported_frames"] = len(list(out.glob("frames/image/*.png")))
        if options.truth and not summary["scores"]:
            summary["problems"][
                "No true mask matched a frame; name masks as --export-every does."
            ] = 1
        (out / "summary.json").write_text(json.dumps(summary, indent=1))
        page = render_report(summary, tally, survey, stream.tracker, out / "surfaces.yaml")
        (out / "report.html").write_text(page, "utf-8")
    return summary


def _scan_topic(camera: RecordedCamera, given: str | None) -> str | None:
    topics = scan_topics(camera.contents, camera.topics.depth or "", given)
    if len(topics) > 1:
        camera.problems.add(
            f"Several topics could be the scan: {topics}; choose with --scan-topic."
        )
    return topics[0] if len(topics) == 1 else None


def _sinks(out: Path, camera: RecordedCamera, stream: Stream, options: Options) -> Iterable[Sink]:
    yield OutputBag(out / "bag")
    if options.video:
        yield OverlayVideo(out / "overlay.mp4", camera.rate_hz)
    if options.export_every or options.export_frames:
        detector = stream.segmenter.detector
        writer = FrameWriter(out / "frames", detector, options.map_file, camera.problems)
        if options.export_every:
            yield EveryNthExport(writer, options.export_every)
        else:
            yield VariedExport(writer, options.export_frames)


def _feed(
    sinks: Sequence[Sink], events: Iterable[ReplayedFrame | ReplayedScan], frames: int
) -> None:
    def hand_over(event: ReplayedFrame | ReplayedScan) -> None:
        for sink in sinks:
            if isinstance(event, ReplayedFrame):
                sink.add_frame(event)
            else:
                sink.add_scan(event)

    pending: deque[Future[None]] = deque()
    progress = progress_bar(None, "Replaying", total=frames, unit="frame")
    with ThreadPoolExecutor(1) as writer, progress:
        for event in events:
            pending.append(writer.submit(hand_over, event))
            progress.update(isinstance(event, ReplayedFrame))
            if len(pending) > _WRITE_BEHIND:
                pending.popleft().result()
        for each in pending:
            each.result()


def _why_nothing(camera: RecordedCamera, playback: Playback) -> str:
    problems = list(camera.problems.listed())
    if playback.failed:
        return next(text for text in problems if text.startswith("Frame dropped"))
    unreadable = [text for text in problems if "corrupt" in text]
    if unreadable and not all(camera.pairer.received.values()):
        return unreadable[0]
    return camera.pairer.describe_mismatch()


def _summary(
    camera: RecordedCamera, playback: Playback, tally: Tally, scan_topic: str | None
) -> dict[str, Any]:
    predictor, tracker = playback.stream.segmenter.predictor, playback.stream.tracker
    pairer = camera.pairer
    return {
        "bag": camera.recording.files[0].name,
        "model": predictor.checkpoint.name,
        "engine": predictor.engine.description,
        "topics": {**asdict(camera.topics), "scan": scan_topic},
        **tally.figures(),
        "detections": playback.detections,
        "scans": playback.scans,
        "world_frame": tracker.world_frame if playback.located else None,
        "frames_with_pose": playback.located,
        "failed": playback.failed,
        "unpaired": {name: count - pairer.paired for name, count in pairer.received.items()},
        "damaged_files": sorted(camera.recording.damaged),
        "problems": camera.problems.listed(),
    }
