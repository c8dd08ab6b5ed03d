"""Depth error on the mirrors and glass of rendered rooms, and steadiness on real videos."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from plane_cases import SOURCES, Case, read_cases, shrink
from plane_videos import read_pairs

from mirror_seg_core import MirrorSegmenter
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.planes.fitting import fit_regions

RIGHT, ROUGHLY_RIGHT = 0.05, 0.15
RING_SHARE = 25 / 640
CONFIDENCE_BANDS = (0, 0.5, 0.8, 0.9, 1.01)
TRUE_MASKS = "True masks"


def ring_mean(depth: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Mirror3D's rule: the mean depth of a ring round the mirror."""
    side = 2 * round(RING_SHARE * max(mask.shape)) + 1
    ring = cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool) & ~mask
    known = depth[ring & (depth > 0)]
    return np.full_like(depth, known.mean() if known.size else 0)


def repair(case: Case, depth: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The repaired depth, and each pixel's confidence."""
    regions, confidence = fit_regions(depth, mask, case.intrinsics, case.kind), np.zeros(mask.shape)
    for region in regions:
        confidence[region.window][region.pixels] = region.confidence
    return apply_depth_rules(depth, regions)[2], confidence


def measure_rooms(rooms: Path, segment: MirrorSegmenter | None) -> tuple[dict, np.ndarray]:
    """Each pane's median error, by row and source of depth; and (confidence, error) pairs."""
    errors, confidences = defaultdict(lambda: defaultdict(list)), []
    for case in (*read_cases(rooms, "mirror"), *read_cases(rooms, "glass")):
        panes, short = case.panes(), shrink(case.mask, case.random())
        for source in SOURCES:
            depth = case.depth(source)
            repaired, confidence = repair(case, depth, case.mask)
            shared_rows = {"Glass, true masks": repaired}
            if case.kind == "mirror":
                shared_rows = {TRUE_MASKS: repaired, "Short masks": repair(case, depth, short)[0]}
                if segment:
                    result = segment(case.sample.rgb, depth, case.intrinsics)
                    shared_rows["Predicted masks"] = result.repaired_depth
            for pane, touches in panes:
                rows = dict(shared_rows)
                if case.kind == "mirror":
                    rows["The mean of a ring round the true mask"] = ring_mean(depth, pane)
                if touches:
                    rows["True masks, mirrors that touch another"] = repaired
                for row, values in rows.items():
                    pixels = pane & short if row == "Short masks" else pane
                    if pixels.any():
                        ratios = values[pixels] / case.sample.true_depth[pixels]
                        errors[row][source].append(np.median(np.abs(ratios - 1)))
                if case.kind == "mirror":
                    confidences.append(
                        (np.median(confidence[pane]), errors[TRUE_MASKS][source][-1])
                    )
    return errors, np.array(confidences)


def shares(errors: list[float]) -> str:
    right, roughly = (np.mean(np.array(errors) <= limit) for limit in (RIGHT, ROUGHLY_RIGHT))
    return f"{right:.0%} ({roughly:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="A folder from `mirror-seg synth`.")
    parser.add_argument("--model", help="Also measure with this model's masks.")
    parser.add_argument("--videos", type=Path, help="A folder of labelled NYU videos.")
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model) if arguments.model else None
    errors, confidences = measure_rooms(arguments.rooms, segment)
    print(f"| Within 5% (and 15%) | Panes | {' | '.join(SOURCES)} |\n{'|---' * 5}|")
    for row, by_source in errors.items():
        cells = (shares(by_source[source]) for source in SOURCES)
        print(f"| {row} | {len(by_source[SOURCES[0]])} | {' | '.join(cells)} |")
    print("\n| Confidence | Cases | Within 5% (and 15%) |\n|---|---|---|")
    bands = np.digitize(confidences[:, 0], CONFIDENCE_BANDS) - 1
    for band in np.unique(bands):
        within = confidences[bands == band, 1]
        print(f"| From {CONFIDENCE_BANDS[band]} | {len(within)} | {shares(within)} |")
    if arguments.videos:
        gaps = [pair.disagreement() for pair in read_pairs(arguments.videos)]
        print(f"\n{len(gaps)} pairs of real frames agree within 5% (and 15%): {shares(gaps)}")


if __name__ == "__main__":
    main()
