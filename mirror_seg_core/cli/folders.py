"""Segment image and video files, and write each frame's results."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mirror_seg_core.cli.sources import Source
from mirror_seg_core.destinations import Results
from mirror_seg_core.errors import one_line
from mirror_seg_core.files import write_depth, write_image
from mirror_seg_core.frame import Frame, make_frame
from mirror_seg_core.geometry.clouds import obstacle_points
from mirror_seg_core.geometry.units import UnitCheck
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.pipeline import MirrorSegmenter
from mirror_seg_core.reports import pictures
from mirror_seg_core.result import Result

PRODUCTS = ("mask", "overlay", "depth_filtered", "depth_repaired", "surfaces", "obstacles")


@dataclass(frozen=True)
class Outcome:
    flagged: bool | None
    """None if the frame failed."""
    problem: str | None = None


def segment_frames(
    segmenter: MirrorSegmenter, sources: Iterable[Source], results: Results
) -> Generator[Outcome, None, None]:
    """A bad frame is reported and the rest go on. Neither keeps the outputs of an earlier run."""
    unit = segmenter.depth_unit
    earlier: defaultdict[str, list[Path]] = defaultdict(list)
    for path in results.earlier:
        earlier[path.stem].append(path)

    def process(source: Source) -> Outcome:
        sent = source.read()
        # A rotation that the user gives outranks the file's own.
        rotation = segmenter.detector.rotation or sent.rotation
        frame = make_frame(sent.rgb, sent.depth, sent.intrinsics, unit, rotation=rotation)
        warning = None if sent.depth is None else UnitCheck()(sent.depth, unit)
        result = segmenter.process(frame)
        results.publish(_write(scratch, source.name, frame, result, unit))
        return Outcome(bool(result.mask.any()), warning and f"{source.path.name}: {warning}")

    with results.staging() as scratch:
        for source, pending in overlapped(process, sources):
            try:
                outcome = pending.result()
            except OSError:
                raise  # Reading reports its own; a full disk would fail every frame.
            except Exception as error:
                text = one_line(error)
                named = text if source.path.name in text else f"{source.path}: {text}"
                outcome = Outcome(None, named)
            results.withdraw(earlier.pop(source.name, ()))
            yield outcome


def _write(out: Path, name: str, frame: Frame, result: Result, unit: float | None) -> list[Path]:
    written = [
        write_image(out / "mask" / f"{name}.png", result.mask),
        write_image(out / "overlay" / f"{name}.jpg", pictures.overlay(frame.rgb, result.mask)),
    ]
    if result.filtered_depth is None or result.repaired_depth is None:
        return written
    written.append(write_depth(out / "depth_filtered", name, result.filtered_depth))
    written.append(write_depth(out / "depth_repaired", name, result.repaired_depth))
    if frame.intrinsics:
        surfaces, obstacles = out / "surfaces" / f"{name}.json", out / "obstacles" / f"{name}.npy"
        for path in (surfaces, obstacles):
            path.parent.mkdir(exist_ok=True)
        described = [asdict(surface) for surface in result.surfaces]
        surfaces.write_text(json.dumps(described, default=np.ndarray.tolist))
        np.save(
            obstacles, obstacle_points(result.repaired_depth, result.mask, frame.intrinsics, unit)
        )
        written += surfaces, obstacles
    return written
