"""Tracked against untracked masks and planes, on real hand-held videos without poses."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from network_cache import cache_network

from mirror_seg_core import Frame, Intrinsics, MirrorSegmenter, Result, Tracker, make_frame
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.evaluation.metrics import ALARM_SHARE, count_class, summarise
from mirror_seg_core.files import files_by_stem, read_depth, read_rgb, write_image
from mirror_seg_core.mapping.tracker import NoMemory
from mirror_seg_core.reports import pictures

RATE_HZ = 6
INTRINSICS = Intrinsics(389, 389, 228, 171)
JUMP_SHARE = 0.15
SINGLE, TRACKED = "Single frames", "Tracked"


@dataclass
class Scores:
    counts: list = field(default_factory=list)
    flickers: list = field(default_factory=list)
    jumps: list = field(default_factory=list)

    def add_step(self, before: Result, now: Result) -> None:
        """It flickers if the mask's area halves or doubles, and jumps if its depth moves by 15%."""
        smaller, larger = sorted(result.mask.mean() for result in (before, now))
        if larger > ALARM_SHARE:
            self.flickers.append(smaller < larger / 2)
        if (both := before.mask & now.mask).mean() > ALARM_SHARE:
            ratio = np.median(now.repaired_depth[both] / before.repaired_depth[both])
            self.jumps.append(max(ratio, 1 / ratio) > 1 + JUMP_SHARE)

    def row(self) -> str:
        scores = summarise(self.counts)
        figures = (
            scores["pooled"]["iou"],
            scores["per_image"]["iou"],
            scores["found_rate"],
            scores["alarm_rate"],
            *(100 * np.mean(steps) if steps else None for steps in (self.flickers, self.jumps)),
        )
        return " | ".join("" if figure is None else f"{figure:.1f}" for figure in figures)


def read_video(folder: Path) -> Iterator[tuple[str, Frame]]:
    depths = files_by_stem(folder / "depth")
    for name, image in files_by_stem(folder / "image").items():
        rgb, depth = read_rgb(image), read_depth(depths[name])
        yield name, make_frame(rgb, depth, INTRINSICS, stamp_s=int(name) / RATE_HZ)


def run_video(
    segment: MirrorSegmenter, folder: Path, every: int
) -> Iterator[tuple[str, Frame, dict]]:
    """Each frame with both methods' results. The tracker gets detections on `every` nth."""
    tracker = Tracker()
    for index, (name, frame) in enumerate(read_video(folder)):
        frame, alone = tracker.locate(frame), NoMemory()
        detections = segment.detector(frame)
        alone.update(frame, detections)
        if index % every == 0:
            tracker.update(frame, detections)
        yield (
            name,
            frame,
            {SINGLE: segment.answer(frame, alone), TRACKED: segment.answer(frame, tracker)},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="A split of nyu_video: a folder for each scene.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--detect-every", type=int, default=1, help="In frames.")
    parser.add_argument("--cache", type=Path, help="A folder for the network's outputs.")
    parser.add_argument("--pictures", type=Path, help="A folder for each labelled frame's masks.")
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model, threads=arguments.threads)
    if arguments.cache:
        cache_network(segment, arguments.cache)
    scores, confirmed_without_mirror = defaultdict(Scores), []
    for folder in sorted(path.parent for path in arguments.videos.glob("*/image")):
        records = {r.image.stem: r for r in find_records(folder, ("background", "mirror"))}
        before, confirmed, has_mirror = {}, set(), False
        for name, frame, results in run_video(segment, folder, arguments.detect_every):
            labels = records[name].read_labels() if name in records else None
            for method, result in results.items():
                if before:
                    scores[method].add_step(before[method], result)
                if labels is not None:
                    scores[method].counts.append(
                        count_class(result.mask, result.probability, labels, 1)
                    )
            has_mirror |= labels is not None and bool((labels == 1).any())
            confirmed |= {s.id for s in results[TRACKED].surfaces if s.state == "confirmed"}
            before = results
            if arguments.pictures and labels is not None:
                masks = {"Truth": labels == 1} | {k: r.mask for k, r in results.items()}
                panels = {title: pictures.overlay(frame.rgb, m) for title, m in masks.items()}
                write_image(
                    arguments.pictures / f"{folder.name}_{name}.jpg", pictures.side_by_side(panels)
                )
        if not has_mirror:
            confirmed_without_mirror.append(len(confirmed))
    print("| | Pooled IoU | Per image | Found, % | Alarms, % | Flicker, % | Plane jumps, % |")
    print("|---" * 7 + "|")
    for method, each in scores.items():
        print(f"| {method} | {each.row()} |")
    print(f"\nSurfaces confirmed in each video without a mirror: {confirmed_without_mirror}")


if __name__ == "__main__":
    main()
