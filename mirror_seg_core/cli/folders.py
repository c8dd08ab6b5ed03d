"""Segment image files: a folder with `image/` and optional `depth/`, or one pair."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import (
    atomic,
    files_by_stem,
    read_depth,
    read_rgb,
    write_depth,
    write_image,
)
from mirror_seg_core.geometry.clouds import obstacle_points
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.overlap import overlapped
from mirror_seg_core.pipeline import MirrorSegmenter, Result
from mirror_seg_core.reports import pictures


@dataclass(frozen=True)
class FrameFiles:
    image: Path
    depth: Path | None
    intrinsics: Path | None = None


def find_frames(source: Path, depth: Path | None) -> list[FrameFiles]:
    for path in (source, depth):
        if path and not path.exists():
            raise MirrorSegError(f"{path} does not exist; check the path.")
    if source.is_file():
        return [FrameFiles(source, depth)]
    if depth:
        raise MirrorSegError(f"A depth file goes with one image; put depth in {source / 'depth'}.")
    images = files_by_stem(source / "image") or files_by_stem(source)
    if not images:
        raise MirrorSegError(f"No images in {source}; put them in {source / 'image'}.")
    depths, calibrations = (
        files_by_stem(source / "depth"),
        files_by_stem(source / "intrinsics", (".txt",)),
    )
    for kind, partners in (("depth", depths), ("intrinsics", calibrations)):
        if partners and (missing := sorted(images.keys() - partners.keys())):
            raise MirrorSegError(
                f"{images[missing[0]]} has no file of its name in {source / kind}; "
                "add one, or move the image out."
            )
    return [
        FrameFiles(path, depths.get(name), calibrations.get(name)) for name, path in images.items()
    ]


def check_destination(out: Path, source: Path, overwrite: bool) -> None:
    if out.resolve() == source.resolve():
        raise MirrorSegError(
            f"{out} is the input, whose mask/ would be lost; choose another --out."
        )
    if out.is_file() or (not overwrite and any((out / "mask").glob("*"))):
        raise MirrorSegError(f"{out} already holds data; choose another --out or pass --overwrite.")


def segment_frames(
    segmenter: MirrorSegmenter,
    frames: Sequence[FrameFiles],
    out: Path,
    intrinsics: Intrinsics | None,
    on_error: Callable[[str], None],
) -> Iterator[bool]:
    """Write each frame's outputs and yield whether it shows a mirror. A bad frame is reported and
    the rest go on."""

    def process(frame: FrameFiles) -> bool:
        rgb, depth = read_rgb(frame.image), read_depth(frame.depth) if frame.depth else None
        own = intrinsics or (Intrinsics.read(frame.intrinsics) if frame.intrinsics else None)
        result = segmenter(rgb, depth, own)
        _write(out, frame.image.stem, rgb, result, own)
        return bool(result.mask.any())

    for frame, flagged in overlapped(process, frames):
        try:
            yield flagged.result()
        except MirrorSegError as error:
            on_error(f"{frame.image.name}: {error}")


def _write(
    out: Path, name: str, rgb: np.ndarray, result: Result, intrinsics: Intrinsics | None
) -> None:
    write_image(out / "mask" / f"{name}.png", result.mask)
    write_image(out / "overlay" / f"{name}.jpg", pictures.overlay(rgb, result.mask))
    if result.filtered_depth is None or result.repaired_depth is None:
        return
    write_depth(out / "depth_filtered", name, result.filtered_depth)
    write_depth(out / "depth_repaired", name, result.repaired_depth)
    if intrinsics:
        surfaces = [asdict(surface) for surface in result.surfaces]
        with atomic(out / "surfaces" / f"{name}.json") as scratch:
            scratch.write_text(json.dumps(surfaces, default=np.ndarray.tolist))
        with atomic(out / "obstacles" / f"{name}.npy") as scratch:
            np.save(scratch, obstacle_points(result.repaired_depth, result.mask, intrinsics))
