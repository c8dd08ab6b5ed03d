"""Run the node's pipeline over every frame of a recording, without ROS."""

from __future__ import annotations

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.summary import Tally
from mirror_seg_core.bags.truth import FolderTruth, TopicTruth, frame_name
from mirror_seg_core.bags.writing import Write, open_bag
from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.errors import MirrorSegError, one_line
from mirror_seg_core.files import replacing, write_depth, write_image
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import Processed, Stream
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.reports import pictures

PRODUCTS = ("bag", "summary.json", "report.html", "overlay.mp4", "frames")


@dataclass(frozen=True)
class Extras:
    video: bool = False
    export_every: int = 0
    truth: str | None = None
    """A folder of masks, or a topic."""


def check_destination(out: Path, bag: Path, extras: Extras, overwrite: bool) -> None:
    taken = [out / name for name in PRODUCTS if (out / name).exists()]
    if bag.resolve().is_relative_to((out / "bag").resolve()) or out.resolve() == bag.resolve():
        raise MirrorSegError(f"Writing to {out} would replace the input; choose another --out.")
    if extras.export_every and (out / "frames").exists():
        raise MirrorSegError(
            f"{out / 'frames'} may hold labelling work; move it, or choose another --out."
        )
    if taken and not overwrite:
        raise MirrorSegError(f"{taken[0]} exists; choose another --out or pass --overwrite.")


def replay(camera: RecordedCamera, stream: Stream, out: Path, extras: Extras) -> dict[str, Any]:
    """Write the products into `out` once they are whole, and return the summary."""

    def detect(pair: Capture) -> tuple[Detections, float]:
        started = time.perf_counter()
        return stream.detect(pair.colour, pair.depth, pair.info), time.perf_counter() - started

    with replacing(out) as scratch:
        with ExitStack() as stack:
            sink = _Sink(stack, scratch, camera, extras)
            writer = stack.enter_context(ThreadPoolExecutor(1))
            writing, failed = writer.submit(lambda: None), 0
            pairs = overlapped(detect, camera)
            for index, (pair, ahead) in enumerate(
                tqdm(pairs, "Replaying", camera.expected, unit="frame", disable=None)
            ):
                try:
                    seen, seconds = ahead.result()
                    started = time.perf_counter()
                    frame = stream.process(seen, pair.depth, pair.info)
                except Exception as error:  # As in the node: this frame is lost, the rest are not.
                    camera.problems.add(f"Frame dropped: {one_line(error)}")
                    failed += 1
                    continue
                latency = seconds + time.perf_counter() - started
                for text in frame.warnings.values():
                    camera.problems.add(text)
                writing.result()
                writing = writer.submit(sink.add, index, pair.time_ns, frame, latency)
            writing.result()
        if not len(sink.tally):
            raise MirrorSegError(
                next(iter(camera.problems.listed()), camera.pairer.describe_mismatch())
            )
        summary = _summary(camera, stream, sink.tally, failed)
        if extras.truth and not summary["scores"]:
            summary["problems"][
                "No true mask matched a frame; name masks as --export-every does."
            ] = 1
        (scratch / "summary.json").write_text(json.dumps(summary, indent=1))
        (scratch / "report.html").write_text(sink.tally.page(summary), "utf-8")
    return summary


def _summary(camera: RecordedCamera, stream: Stream, tally: Tally, failed: int) -> dict[str, Any]:
    predictor, pairer = stream.segmenter.predictor, camera.pairer
    return {
        "bag": camera.recording.files[0].name,
        "model": predictor.checkpoint.name,
        "engine": predictor.engine.description,
        "topics": asdict(camera.topics),
        **tally.figures(),
        "failed": failed,
        "unpaired": {name: count - pairer.paired for name, count in pairer.received.items()},
        "damaged_files": sorted(camera.recording.damaged),
        "problems": camera.problems.listed(),
    }


class _Sink:
    """Everything that is done with a processed frame."""

    def __init__(self, stack: ExitStack, out: Path, camera: RecordedCamera, extras: Extras) -> None:
        self.stack, self.out, self.extras, self.tally = stack, out, extras, Tally()
        self.rate = camera.rate_hz
        self.truth: FolderTruth | TopicTruth | None = None
        if extras.truth and Path(extras.truth).is_dir():
            self.truth = FolderTruth(Path(extras.truth))
        elif extras.truth:
            self.truth = TopicTruth(camera.recording, extras.truth, camera.pairer.tolerance_ns)
        self.write: Write = stack.enter_context(open_bag(out / "bag"))
        self.video: tuple[cv2.VideoWriter, tuple[int, int]] | None = None

    def add(self, index: int, time_ns: int, frame: Processed, latency_s: float) -> None:
        for name, output in OUTPUTS.items():
            if fields := output.fields(frame):
                self.write(f"/mirror_seg/{name}", output.message_type, time_ns, fields)
        stamp = stamp_ns(frame)
        truth = self.truth.find(index, stamp) if self.truth else None
        self.tally.add(frame, time_ns / 1e9, latency_s, truth)
        if self.extras.video:
            self._film(frame)
        if self.extras.export_every and index % self.extras.export_every == 0:
            self._export(self.out / "frames", frame_name(index, stamp), frame)

    def _film(self, frame: Processed) -> None:
        picture = pictures.overlay(frame.rgb, frame.result.mask)
        if self.video is None:
            size = picture.shape[1], picture.shape[0]
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            self.video = (
                cv2.VideoWriter(str(self.out / "overlay.mp4"), codec, self.rate, size),
                size,
            )
            self.stack.callback(self.video[0].release)
            if not self.video[0].isOpened():
                raise MirrorSegError("This OpenCV cannot write MP4; leave out --video.")
        self.video[0].write(cv2.cvtColor(cv2.resize(picture, self.video[1]), cv2.COLOR_RGB2BGR))

    @staticmethod
    def _export(folder: Path, name: str, frame: Processed) -> None:
        """The plain data-set layout, with model-labelled masks to correct."""
        rgb = cv2.resize(frame.rgb, frame.depth.shape[::-1], interpolation=cv2.INTER_AREA)
        write_image(folder / "image" / f"{name}.png", rgb)
        write_depth(folder / "depth", name, frame.depth)
        write_image(folder / "mask" / f"{name}.png", frame.result.mask)
        if frame.intrinsics:
            frame.intrinsics.write(folder / "intrinsics" / f"{name}.txt")
