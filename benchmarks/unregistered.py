"""IoU with unregistered depth beside registered depth, on rendered rooms.

The colour camera sees the middle of each render, as a RealSense's does of its depth view. For
unregistered depth, the whole render is moved to a sensor beside it. Each mask is scored in its own
depth image, within the colour camera's view. Frames stand alone, so no map helps.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core import Intrinsics, MirrorSegmenter
from mirror_seg_core.bags.clips import INPUT_TYPES, ClipFrame
from mirror_seg_core.bags.writing import build_message
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.datasets.sensor import measure
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import Stream

COLOUR_SHARE = 0.72
"""Of the depth view's width and height: 69 against 87 degrees."""
BASELINES_M = {"15 mm apart (D435)": 0.015, "59 mm apart (D455)": 0.059}
TURN_RAD = np.array([0.003, 0.012, -0.008])
OVERSAMPLING = 3


def source_pixels(sample: Sample, intrinsics: Intrinsics, to_colour: np.ndarray) -> np.ndarray:
    """For each pixel of the depth sensor, the render's pixel with the same first surface, or -1."""
    height, width = sample.labels.shape
    rows, columns = (np.indices((OVERSAMPLING * height, OVERSAMPLING * width)) + 0.5) / OVERSAMPLING
    source = (rows.astype(int) * width + columns.astype(int)).ravel()
    metres = np.where(sample.true_depth > 0, sample.true_depth, 50).ravel()[source]
    points = intrinsics.rays(columns - 0.5, rows - 0.5).reshape(-1, 3) * metres[:, None]
    x, y, z = intrinsics.matrix @ ((points - to_colour[:3, 3]) @ to_colour[:3, :3]).T
    x, y = x / z, y / z
    column, row = x.round().astype(int), y.round().astype(int)
    inside = np.flatnonzero((column >= 0) & (column < width) & (row >= 0) & (row < height))
    # The last one written wins: the nearest surface, and of that the sample nearest the centre.
    cost = z * (1 + 0.1 * np.hypot(x - column, y - row))
    order = inside[np.argsort(-cost[inside])]
    found = np.full((height, width), -1)
    found[row[order], column[order]] = source[order]
    return found


def messages(frame: ClipFrame) -> list[object]:
    fields = frame.messages(10**9)
    return [build_message(kind, fields[topic]) for topic, kind in INPUT_TYPES.items()]


def conditions(sample: Sample, metres: np.ndarray, intrinsics: Intrinsics):
    """For each: its name, the capture, the true mask, and the pixels that are scored."""
    height, width = metres.shape
    top, left = (round(side * (1 - COLOUR_SHARE) / 2) for side in metres.shape)
    middle, truth = np.s_[top : height - top, left : width - left], sample.labels == 1
    in_colour = np.zeros(metres.shape, bool)
    in_colour[middle] = True
    depth = (1000 * metres.clip(0, 65)).round().astype(np.uint16)
    cropped = Intrinsics(intrinsics.fx, intrinsics.fy, intrinsics.cx - left, intrinsics.cy - top)
    colour, registered, info = messages(ClipFrame(sample.rgb[middle], depth[middle], cropped))
    yield "registered", Capture(colour, registered, info, info), truth[middle], in_colour[middle]
    for name, baseline_m in BASELINES_M.items():
        to_colour = np.eye(4)
        to_colour[:3, :3], to_colour[0, 3] = cv2.Rodrigues(TURN_RAD)[0], baseline_m
        source = source_pixels(sample, intrinsics, to_colour)
        moved, mask, scored = (
            each.ravel()[source] * (source >= 0) for each in (depth, truth, in_colour)
        )
        _, wide, wide_info = messages(ClipFrame(sample.rgb, moved, intrinsics))
        yield name, Capture(colour, wide, wide_info, info, depth_to_colour=to_colour), mask, scored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path)
    parser.add_argument("--every", type=int, default=1, help="Take every Nth frame.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model, threads=arguments.threads)
    records = find_records(arguments.rooms, ("background", "mirror"))[:: arguments.every]
    rows = defaultdict(list)
    for number, record in enumerate(records):
        sample = record.read()
        intrinsics = Intrinsics.read(arguments.rooms / "intrinsics" / f"{record.name}.txt")
        metres = measure(sample, np.random.default_rng(number))
        for name, capture, truth, scored in conditions(sample, metres, intrinsics):
            started = time.process_time()
            mask = Stream(segment).process(capture).result.mask & scored
            seconds, truth = time.process_time() - started, truth & scored
            rows[name].append(((mask & truth).sum(), (mask | truth).sum(), truth.any(), seconds))
    print(f"{len(records)} frames, with simulated sensor depth")
    for name, values in rows.items():
        both, either, has_mirror, seconds = np.array(values).T
        per_image = (both / np.maximum(either, 1))[has_mirror > 0]
        print(
            f"{name}: IoU {100 * both.sum() / either.sum():.1f} pooled, "
            f"{100 * per_image.mean():.1f} per image ({len(per_image)} with a mirror); "
            f"{1000 * np.median(seconds):.1f} ms of CPU for a frame"
        )


if __name__ == "__main__":
    main()
