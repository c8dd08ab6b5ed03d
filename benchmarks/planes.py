"""Depth error on mirror pixels of rendered rooms, for our planes and for two baselines."""

import argparse
import zlib
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core import Intrinsics, MirrorSegmenter, repair_depth
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.sensor import measure

SMALLEST_SHARE = 0.005


def ring_mean(depth: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Mirror3D's rule: the mean depth of a ring round the mirror, 25 pixels wide at 640."""
    side = 2 * round(25 * max(mask.shape) / 640) + 1
    ring = cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool) & ~mask
    known = depth[ring & (depth > 0)]
    return np.full_like(depth, known.mean() if known.size else 0)


def mirrors(mask: np.ndarray) -> list[np.ndarray]:
    """Connected parts, with tiles joined, that fill at least 0.5% of the image."""
    count, labels = cv2.connectedComponents(cv2.dilate(mask.view(np.uint8), None))
    parts = (mask & (labels == k) for k in range(1, count))
    return [part for part in parts if part.mean() >= SMALLEST_SHARE]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="A folder from `mirror-seg synth`.")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model)
    errors = defaultdict(list)
    for record in find_records(arguments.rooms, ("background", "mirror")):
        sample = record.read()
        mask = sample.labels > 0
        if not (parts := mirrors(mask)):
            continue
        intrinsics = Intrinsics.read(arguments.rooms / "intrinsics" / f"{record.name}.txt")
        sensor = measure(sample, np.random.default_rng(zlib.crc32(record.name.encode())))
        for source, depth in (("exact", sample.depth), ("sensor", sensor)):
            ours = repair_depth(depth, mask, intrinsics)
            predicted = segment(sample.rgb, depth, intrinsics).repaired_depth
            for part in parts:
                methods = {
                    "raw depth": depth,
                    "ring mean, true masks": ring_mean(depth, part),
                    "ours, true masks": ours,
                    "ours, predicted masks": predicted,
                }
                for method, values in methods.items():
                    ratio = values[part] / sample.true_depth[part]
                    errors[source, method].append(100 * np.abs(ratio - 1))

    print("| Depth | Method | Mirrors | Median pixel error | Mirrors within 5% |")
    print("|---" * 5 + "|")
    for (source, method), each in errors.items():
        within = 100 * np.mean([np.median(error) <= 5 for error in each])
        median = np.median(np.concatenate(each))
        print(f"| {source} | {method} | {len(each)} | {median:.1f}% | {within:.0f}% |")


if __name__ == "__main__":
    main()
