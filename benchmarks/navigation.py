"""Drive at rendered mirrors and doorways, and see what a Nav2-like costmap makes of them."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from costmap import Layer, within_heights

from mirror_seg_core import MirrorSegmenter, Tracker
from mirror_seg_core.bags.clips import ClipFrame
from mirror_seg_core.files import files_by_stem, read_depth, read_unchanged, write_image
from mirror_seg_core.geometry.clouds import clearing_points, obstacle_points
from mirror_seg_core.geometry.depth import to_metres
from mirror_seg_core.reports import pictures
from mirror_seg_core.synthesis.drives import RATE_HZ, recorded_frames

STILL_FRAMES = 8
ROBOT_RADIUS = 0.15


def in_world(points: np.ndarray, frame: ClipFrame) -> np.ndarray:
    return points @ frame.pose[:3, :3].T + frame.pose[:3, 3]


def feed_camera_layer(layer: Layer, depth: np.ndarray, frame: ClipFrame) -> None:
    rows, columns = np.mgrid[: depth.shape[0] : 4, : depth.shape[1] : 2]
    metres = to_metres(depth[rows, columns])
    points = (frame.intrinsics.rays(columns, rows) * metres[..., None])[metres > 0]
    points = within_heights(in_world(points, frame))
    layer.update(frame.pose[:3, 3], points, points)


class Drive:
    def __init__(self, folder: Path) -> None:
        self.frames = list(recorded_frames(folder))
        self.masks = [read_unchanged(f) > 0 for f in files_by_stem(folder / "mask").values()]
        self.truths = [read_depth(f) for f in files_by_stem(folder / "true_depth").values()]
        meta = json.loads(min((folder / "meta").iterdir()).read_text())
        self.is_mirror = "mirror" in meta["subject"]
        self.centre = np.array(meta["subject_centre"])
        normal = np.array(meta["subject_normal"])
        offsets = Layer(self.centre).centres() - self.centre[:2]
        self.ahead, self.aside = offsets @ normal[:2], np.abs(offsets @ (-normal[1], normal[0]))
        self.distances = [(f.pose[:3, 3] - self.centre) @ normal for f in self.frames]
        behind = (self.ahead < -0.3) & (self.aside < meta["subject_width"] / 2 + 1)
        self.furniture = self._real_cells()
        self.behind = behind & (self.furniture == 0)

    def _real_cells(self) -> np.ndarray:
        """Those at or beside something real, such as the wall behind a wardrobe."""
        layer, marked = Layer(self.centre), 0
        for frame, truth in zip(self.frames, self.truths, strict=True):
            feed_camera_layer(layer, truth, frame)
            marked |= layer.lethal
        return cv2.dilate(marked, None)

    def blocked(self, lethal: np.ndarray) -> bool:
        """Whether a robot heading for the subject's centre would meet a marked cell there."""
        return bool(
            lethal[(self.aside < ROBOT_RADIUS) & (self.ahead > -0.15) & (self.ahead < 0.4)].any()
        )

    def run(self, segment: MirrorSegmenter, smoothing: bool) -> tuple[dict, list]:
        """Each method's map after every frame, standing still at the end; and the results."""
        layers = defaultdict(lambda: Layer(self.centre))
        maps, results, tracker = defaultdict(list), [], Tracker(smoothing)
        for index, frame in enumerate(self.frames + self.frames[-1:] * STILL_FRAMES):
            result = segment(frame.rgb, frame.depth, frame.intrinsics, tracker.at(index / RATE_HZ))
            results.append(result)
            feed_camera_layer(layers["raw depth"], frame.depth, frame)
            feed_camera_layer(layers["filtered depth"], result.filtered_depth, frame)
            feed_camera_layer(layers["repaired"], result.repaired_depth, frame)
            seen = result.repaired_depth, result.mask, frame.intrinsics
            clouds = clearing_points(*seen, tracker.recent_columns), obstacle_points(*seen)
            layers["mirrors"].update(frame.pose[:3, 3], *(in_world(c, frame) for c in clouds))
            for method in ("raw depth", "filtered depth"):
                maps[method].append(layers[method].lethal.copy())
            maps["our outputs"].append(layers["repaired"].lethal | layers["mirrors"].lethal)
        return maps, results[: len(self.frames)]

    def score_maps(self, maps: list[np.ndarray]) -> dict[str, float]:
        early = maps[sum(distance >= 1 for distance in self.distances) - 1]
        contact, still = maps[len(self.frames) - 1], maps[-1]
        if not self.is_mirror:
            return {"Doorways wrongly blocked, %": 100 * self.blocked(still & ~self.furniture)}
        stages = [self.blocked(lethal) for lethal in (early, contact, still)]
        return {
            "Marked by 1 m, %": 100 * stages[0],
            "And at contact, %": 100 * all(stages[:2]),
            "And after standing still, %": 100 * all(stages),
            "Phantom cells": still[self.behind].sum(),
        }

    def score_steadiness(self, results: list) -> dict[str, float]:
        """Flicker is a change between finding the mirror and missing it."""
        found = [(r.mask & m).sum() > m.sum() / 2 for r, m in zip(results, self.masks, strict=True)]
        errors = [
            np.median(result.repaired_depth[both] / truth[both])
            if (both := result.mask & mask).any()
            else np.nan
            for result, mask, truth in zip(results, self.masks, self.truths, strict=True)
        ]
        steps = np.abs(np.diff(errors))
        return {
            "Flicker, % of frames": 100 * np.diff(found).mean(),
            "Plane jumps over 5%, % of frames": 100 * (steps > 0.05).mean(),
            "Frames with the mirror found, %": 100 * np.mean(found),
            "Found within two frames, %": 100 * any(found[:2]),
        }

    def picture(self, maps: dict) -> np.ndarray:
        panels = {"Camera at the start": self.frames[0].rgb}
        for method, history in maps.items():
            view = np.where(history[-1][..., None], np.uint8(0), np.full(3, 245, np.uint8))
            view[self.behind & (history[-1] > 0)] = (220, 30, 30)
            path = Layer(self.centre).cells(np.array([frame.pose[:3, 3] for frame in self.frames]))
            cv2.polylines(view, [path], False, (30, 110, 230))
            panels[method.capitalize()] = np.kron(
                view[160:40:-1, 40:160], np.ones((2, 2, 1), np.uint8)
            )
        return pictures.side_by_side(panels)


def print_table(rows: dict) -> None:
    columns = list(
        dict.fromkeys(key for scores in rows.values() for score in scores for key in score)
    )
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for name, scores in rows.items():
        means = [np.mean([score[key] for score in scores if key in score]) for key in columns]
        print(f"| {name} | " + " | ".join(f"{mean:.1f}" for mean in means) + " |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", type=Path, help="A folder from `mirror-seg synth --drives`.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--pictures", type=Path, help="A folder for each mirror drive's maps.")
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model)
    mapping, steadiness = defaultdict(list), defaultdict(list)
    for folder in sorted(arguments.drives.glob("[0-9]*")):
        drive = Drive(folder)
        maps, results = drive.run(segment, smoothing=True)
        for method, history in maps.items():
            mapping[method].append(drive.score_maps(history))
        if drive.is_mirror:
            steadiness["smoothed"].append(drive.score_steadiness(results))
            plain = [segment(frame.rgb, frame.depth, frame.intrinsics) for frame in drive.frames]
            steadiness["not smoothed"].append(drive.score_steadiness(plain))
            if arguments.pictures:
                write_image(arguments.pictures / f"{folder.name}.png", drive.picture(maps))
    print_table(mapping)
    print_table(steadiness)


if __name__ == "__main__":
    main()
