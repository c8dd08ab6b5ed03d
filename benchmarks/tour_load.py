"""What a large map costs a frame, and whether a day of laps makes the tracker grow."""

import gc
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import FunctionType, ModuleType

import numpy as np

from mirror_seg_core import MirrorSegmenter, Tracker
from mirror_seg_core.mapping.surfaces_file import Entry, write_surfaces
from mirror_seg_core.synthesis.tours import Tour

SURFACES, SPACING_M, CLEAR_M = 1000, 2.0, 10.0
"""The extra surfaces stand on a grid round the building, from this far from its middle."""
DAY_S = 86400


def _crowded(tour: Tour) -> Tracker:
    grid = SPACING_M * np.mgrid[-20:21, -20:21].reshape(2, -1).T
    distances = np.hypot(*grid.T)
    spots = grid[np.argsort(distances)][np.sort(distances) > CLEAR_M][:SURFACES]
    spots += tour.lap.true_poses[:, :2, 3].mean(0)
    upright = np.array([(0, 0, 0.1), (1, 0, 0.1), (1, 0, 1.9), (0, 0, 1.9)])
    shapes = upright, upright[:, [1, 0, 2]]
    entries = [Entry("mirror", shapes[k % 2] + (*spot, 0), True) for k, spot in enumerate(spots)]
    tracker = Tracker()
    with tempfile.TemporaryDirectory() as folder:
        write_surfaces(Path(folder, "surfaces.yaml"), "map", entries)
        tracker.load(Path(folder, "surfaces.yaml"))
    return tracker


def _bytes_held(root: object) -> int:
    seen, waiting, total = set(), [root], 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen.add(id(each))
            total += sys.getsizeof(each)
            waiting += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return total


def measure_load(segment: MirrorSegmenter, tour: Tour, laps: int) -> dict[str, str]:
    """On one tour, whose laps are spread over a day. Times leave out the detector."""
    detected = [segment.detector(frame) for frame in tour.frames()]
    steps = list(zip(detected, tour.lap.scans(tour.lidar_mount), strict=True))

    def step_ms(tracker: Tracker, index: int, later_s: float = 0) -> tuple[float, float]:
        detections, scan = steps[index]
        stamp_s = scan.stamp_s + later_s
        frame, scan = replace(detections.frame, stamp_s=stamp_s), replace(scan, stamp_s=stamp_s)
        detections = replace(detections, frame=frame)
        start = time.thread_time()
        tracker.repair_scan(scan)
        middle = time.thread_time()
        frame = tracker.locate(frame)
        tracker.update(frame, detections)
        tracker.clouds(frame, segment.answer(frame, tracker, detections))
        return 1000 * (time.thread_time() - middle), 1000 * (middle - start)

    tracker, crowded = Tracker(), _crowded(tour)
    times = [(step_ms(tracker, i), step_ms(crowded, i)) for i in range(len(steps))]
    (frame_ms, scan_ms), (crowded_frame_ms, crowded_scan_ms) = np.mean(times, 0)
    sizes = [(_bytes_held(tracker), len(tracker.surfaces))]
    for lap in range(1, laps):
        for index in range(len(steps)):
            step_ms(tracker, index, lap * DAY_S / (laps - 1))
        sizes.append((_bytes_held(tracker), len(tracker.surfaces)))
    chosen = [sizes[lap] for lap in (0, laps // 2, -1)]
    return {
        "A frame after detection, without and with 1,000 more surfaces": (
            f"{frame_ms:.1f} and {crowded_frame_ms:.1f} ms"
        ),
        "A scan, likewise": f"{scan_ms:.2f} and {crowded_scan_ms:.2f} ms",
        f"The tracker's memory after the first, middle and last of {laps} laps in a day": ", ".join(
            f"{size / 1e6:.1f} MB ({count} surfaces)" for size, count in chosen
        ),
    }
