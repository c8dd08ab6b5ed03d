"""Drive at rendered mirrors and doorways, and see what a Nav2-like costmap makes of them."""

import argparse
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from costmap import Layer, VoxelLayer
from disturbances import DISTURBANCES
from network_cache import cache_network

from mirror_seg_core import Frame, MirrorSegmenter, Pose, Tracker
from mirror_seg_core.files import files_by_stem, read_depth, write_image
from mirror_seg_core.geometry.clouds import thin_points
from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.reports import pictures
from mirror_seg_core.synthesis.drives import RATE_HZ, recorded_frames

STILL_FRAMES = 8
ROBOT_RADIUS_M = 0.15
STOPPING_M = 1.0
"""A marked cell this near ahead stops the robot."""
RAW, OURS, OURS_WITH_TF = "Raw depth", "Our outputs", "Our outputs, with TF"


def world_points(depth: np.ndarray, frame: Frame) -> np.ndarray:
    points, measured = thin_points(depth, depth > 0, frame.intrinsics, None, frame.rotation == 90)
    return transform_points(frame.pose.matrix, points[measured])


def feed_camera_layer(
    layer: VoxelLayer, frame: Frame, clearing: np.ndarray, marking: np.ndarray
) -> None:
    """From two depth images."""
    ends = (world_points(depth, frame) for depth in (clearing, marking))
    layer.update(frame.pose.matrix[:3, 3], *ends)


class Drive:
    """The robot stands still at the end, with fresh sensor noise in every frame."""

    def __init__(self, folder: Path) -> None:
        self.frames = [
            Frame(frame.rgb, frame.depth, frame.intrinsics, index / RATE_HZ, Pose(frame.pose))
            for index, frame in enumerate(recorded_frames(folder, STILL_FRAMES))
        ]
        meta = json.loads(min((folder / "meta").iterdir()).read_text())
        self.is_mirror = "mirror" in meta["subject"]
        self.centre, normal = np.array(meta["subject_centre"]), np.array(meta["subject_normal"])
        self.cells = Layer(self.centre).centres()
        offsets = self.cells - self.centre[:2]
        ahead, aside = offsets @ normal[:2], np.abs(offsets @ (-normal[1], normal[0]))
        self.positions = np.array([frame.pose.matrix[:3, 3] for frame in self.frames])
        self.distances = (self.positions - self.centre) @ normal
        self.at_subject = (aside < ROBOT_RADIUS_M) & (ahead > -0.15) & (ahead < 0.4)
        self.is_real = self._real_cells(folder)
        self.behind = (ahead < -0.3) & (aside < meta["subject_width"] / 2 + 1) & ~self.is_real

    def _real_cells(self, folder: Path) -> np.ndarray:
        """Those at or beside something real, such as the wall behind a wardrobe."""
        layer, marked = VoxelLayer(self.centre), 0
        truths = files_by_stem(folder / "true_depth").values()
        for frame, truth in zip(self.frames, truths, strict=False):
            depth = read_depth(truth)
            feed_camera_layer(layer, frame, depth, depth)
            marked |= layer.lethal
        return cv2.dilate(marked, None) > 0

    def raw_maps(self) -> list[np.ndarray]:
        layer, maps = VoxelLayer(self.centre), []
        for frame in self.frames:
            feed_camera_layer(layer, frame, frame.depth, frame.depth)
            maps.append(layer.lethal > 0)
        return maps

    def our_maps(self, segment: MirrorSegmenter, frames: list[Frame], tf: bool) -> list[np.ndarray]:
        """After every frame: the camera's layer, and the mirror layer."""
        camera, mirrors = VoxelLayer(self.centre), Layer(self.centre)
        tracker, maps = Tracker(), []
        for frame in frames:
            located = tracker.locate(frame if tf else replace(frame, pose=None))
            detections = segment.detector(located)
            tracker.update(located, detections)
            result, pose = segment.answer(located, tracker), frame.pose.matrix
            clouds = tracker.clouds(located, result)
            feed_camera_layer(camera, frame, result.repaired_depth, result.filtered_depth)
            ends = (transform_points(pose, each) for each in (clouds.clearing, clouds.obstacles))
            mirrors.update(pose[:3, 3], *ends)
            maps.append((camera.lethal | mirrors.lethal) > 0)
        return maps

    def _is_stopped(self, lethal: np.ndarray, index: int) -> bool:
        """By something false in the robot's lane, or in the doorway once that is near."""
        position = self.positions[index, :2]
        heading = self.centre[:2] - position
        length = np.linalg.norm(heading)
        offsets = self.cells[lethal & ~self.is_real] - position
        ahead, aside = offsets @ heading / length, offsets @ (-heading[1], heading[0]) / length
        in_lane = (np.abs(aside) < ROBOT_RADIUS_M) & (ahead > 0)
        return bool((in_lane & (ahead < min(STOPPING_M, length + 0.15))).any())

    def score(self, maps: list[np.ndarray]) -> dict[str, float]:
        if not self.is_mirror:
            return {
                "Doorways with a false stop, %": 100
                * any(map(self._is_stopped, maps, range(len(maps)))),
                "Doorways blocked at the end, %": 100
                * maps[-1][self.at_subject & ~self.is_real].any(),
            }
        marked = [lethal[self.at_subject].any() for lethal in maps]
        last_beyond = np.count_nonzero(self.distances >= 1) - 1
        return {
            "Mirrors marked by 1 m, %": 100 * marked[last_beyond],
            "And from then on, %": 100 * all(marked[last_beyond:]),
            "Phantom cells": maps[-1][self.behind].sum(),
        }

    def picture(self, maps: dict[str, list[np.ndarray]]) -> np.ndarray:
        panels = {"Camera at the start": self.frames[0].rgb}
        for method, history in maps.items():
            view = np.where(history[-1][..., None], np.uint8(0), np.full(3, 245, np.uint8))
            view[self.behind & history[-1]] = (220, 30, 30)
            cv2.polylines(view, [Layer(self.centre).cells(self.positions)], False, (30, 110, 230))
            panels[method] = np.kron(view[160:40:-1, 40:160], np.ones((2, 2, 1), np.uint8))
        return pictures.side_by_side(panels)


def print_table(rows: dict[str, list[dict[str, float]]]) -> None:
    columns = list(
        dict.fromkeys(key for scores in rows.values() for each in scores for key in each)
    )
    print("| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for name, scores in rows.items():
        values = ([each[key] for each in scores if key in each] for key in columns)
        print(f"| {name} | " + " | ".join(f"{np.mean(v):.1f}" if v else "" for v in values) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drives", type=Path, help="A folder from `mirror-seg synth --drives`.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="A folder for the network's outputs.")
    parser.add_argument("--failures", action="store_true", help="List the drives that fail.")
    parser.add_argument("--pictures", type=Path, help="A folder for each mirror drive's maps.")
    arguments = parser.parse_args()
    segment = MirrorSegmenter.load(arguments.model, threads=arguments.threads)
    if arguments.cache:
        cache_network(segment, arguments.cache)
    rows = defaultdict(list)
    for folder in sorted(arguments.drives.glob("[0-9]*")):
        drive = Drive(folder)
        maps = {RAW: drive.raw_maps()}
        for name, tf in ((OURS, False), (OURS_WITH_TF, True)):
            maps[name] = drive.our_maps(segment, drive.frames, tf)
        if drive.is_mirror and arguments.pictures:
            write_image(arguments.pictures / f"{folder.name}.png", drive.picture(maps))
        for name, disturb in DISTURBANCES.items() if drive.is_mirror else ():
            maps[name] = drive.our_maps(segment, disturb(drive.frames), tf=False)
        for name, history in maps.items():
            rows[name].append(score := drive.score(history))
            failed = score.get("And from then on, %") == 0 or score.get(
                "Doorways with a false stop, %"
            )
            if arguments.failures and failed and name != RAW:
                print(f"{folder.name}: {name}", flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
