"""Run a robot's tours with and without the map of surfaces, and judge what it believed."""

import argparse
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from network_cache import cache_network
from tour_load import measure_load
from tour_scores import FALSE_SAVED, STOPS_ANYWHERE, Judge, Outcome

from mirror_seg_core import MirrorSegmenter, Tracker
from mirror_seg_core.files import write_image
from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.mapping.surfaces_file import read_surfaces
from mirror_seg_core.mapping.tracker import NoMemory
from mirror_seg_core.reports.top_view import LidarMap, top_view
from mirror_seg_core.synthesis.tours import RATE_HZ, Tour

METHODS = WITH_MAP, WITHOUT_FOLD, WITHOUT_MAP = "With the map", "Without the fold", "Single frames"
RAW, FILTERED, REPAIRED = "Raw scans", "Filtered scans", "Repaired scans"
TOTALS = (STOPS_ANYWHERE, FALSE_SAVED)
"""These measures are counts; the others are shares."""


def first_lap(
    segment: MirrorSegmenter, tour: Tour, detect_rate_hz: float
) -> tuple[Tracker, dict[str, list[list[Surface]]]]:
    """The tracker at the end, and each method's surfaces in the map frame at every frame."""
    trackers = {WITH_MAP: Tracker(), WITHOUT_FOLD: Tracker()}
    trackers[WITHOUT_FOLD]._world.map.symmetry.update = lambda *_: None
    histories, due_s = defaultdict(list), 0.0
    for frame, scan in zip(tour.frames(), tour.lap.scans(tour.lidar_mount), strict=True):
        alone = []
        for tracker in trackers.values():
            tracker.repair_scan(scan)
            tracker.locate(frame)
        if frame.stamp_s >= due_s:
            due_s = frame.stamp_s + 1 / detect_rate_hz - 0.5 / RATE_HZ
            detections, no_memory = segment.detector(frame), NoMemory()
            for memory in (*trackers.values(), no_memory):
                memory.update(frame, detections)
            alone = [
                replace(surface, outline=transform_points(frame.pose.matrix, surface.outline))
                for surface in segment.answer(frame, no_memory, detections).surfaces
            ]
        for method, tracker in trackers.items():
            histories[method].append(tracker.surfaces)
        histories[WITHOUT_MAP].append(alone)
    return trackers[WITH_MAP], histories


def second_lap(tour: Tour, saved: Path) -> tuple[dict[str, LidarMap], list[Surface]]:
    """With the lidar alone, so that only the saved surfaces can help."""
    tracker, maps = Tracker(), {name: LidarMap() for name in (RAW, FILTERED, REPAIRED)}
    tracker.load(saved)
    for scan in tour.second_lap.scans(tour.lidar_mount):
        repaired, filtered = tracker.repair_scan(scan)
        for name, ranges in ((RAW, scan.ranges), (FILTERED, filtered), (REPAIRED, repaired)):
            maps[name].add(scan, ranges)
    return maps, tracker.surfaces


def run_tour(
    segment: MirrorSegmenter, tour: Tour, arguments: argparse.Namespace
) -> tuple[dict[str, list[Outcome]], Counter]:
    """Each method's outcomes, and the phantom cells of each kind of scan."""
    judge = Judge(tour)
    tracker, histories = first_lap(segment, tour, arguments.detect_rate)
    outcomes = {
        method: [
            *judge.known_in_time(history, arguments.classes),
            *judge.doorways(history),
            *judge.stops_anywhere(history),
            *judge.doors(history),
        ]
        for method, history in histories.items()
    }
    last = [each.outline for each in histories[WITHOUT_FOLD][-1] if each.state == "confirmed"]
    outcomes[WITHOUT_FOLD] += judge.saved(last)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "surfaces.yaml")
        tracker.save(saved)
        outcomes[WITH_MAP] += judge.saved([each.corners for each in read_surfaces(saved).surfaces])
        maps, surfaces = second_lap(tour, saved)
    if arguments.pictures:
        write_image(arguments.pictures / f"{tour.folder.name}.png", top_view(maps, surfaces))
    return outcomes, Counter({name: judge.phantom_cells(each) for name, each in maps.items()})


def summarise(outcomes: list[Outcome], measure: str, tours: int) -> str:
    counted = [outcome.counts for outcome in outcomes if outcome.measure == measure]
    if measure in TOTALS:
        return f"{len(counted)} in {tours} tours"
    return f"{np.mean(counted):.1%} ({sum(counted)} of {len(counted)})" if counted else ""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tours", type=Path, help="A folder from `mirror-seg synth --tours`.")
    parser.add_argument("--only", type=int, nargs="+", help="The numbers of the tours to run.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--classes", nargs="+", default=["mirror"])
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--detect-rate", type=float, default=RATE_HZ, help="In Hz.")
    parser.add_argument("--cache", type=Path, help="A folder for the network's outputs.")
    parser.add_argument("--failures", action="store_true", help="List each of the map's failures.")
    parser.add_argument("--pictures", type=Path, help="A folder for each second lap's top views.")
    parser.add_argument("--laps", type=int, default=12, help="For time and memory; 0 skips them.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    folders = sorted(path.parent for path in arguments.tours.glob("*/tour.json"))
    tours = [Tour(each) for each in folders if int(each.name) in (arguments.only or range(10**5))]
    if not tours:
        raise SystemExit(f"No tours in {arguments.tours}; render them with `synth --tours`.")
    segment = MirrorSegmenter.load(
        arguments.model, classes=arguments.classes, threads=arguments.threads
    )
    if arguments.cache:
        cache_network(segment, arguments.cache)
    outcomes, phantoms = defaultdict(list), Counter()
    for tour in tours:
        by_method, cells = run_tour(segment, tour, arguments)
        phantoms.update(cells)
        for method, each in by_method.items():
            outcomes[method] += each
        if arguments.failures:
            print(f"Tour {tour.folder.name}, phantom cells: {dict(cells)}")
            for outcome in filter(lambda outcome: outcome.failure, by_method[WITH_MAP]):
                print(f"  {outcome.measure}: {outcome.failure}", flush=True)

    print(f"\n| Measure | {' | '.join(METHODS)} |\n|---|---|---|---|")
    for measure in dict.fromkeys([*(each.measure for each in outcomes[WITH_MAP]), *TOTALS]):
        methods = METHODS[:2] if measure == FALSE_SAVED else METHODS
        figures = [summarise(outcomes[method], measure, len(tours)) for method in methods]
        print(f"| {measure} | {' | '.join([*figures, ''][:3])} |")
    for name in (FILTERED, REPAIRED):
        fewer = f"{phantoms[name]}, {1 - phantoms[name] / max(phantoms[RAW], 1):.1%} fewer"
        print(f"| Phantom cells on the second lap, {name.lower()} | {fewer} | | {phantoms[RAW]} |")
    if arguments.laps:
        for measure, figure in measure_load(segment, tours[0], arguments.laps).items():
            print(f"| {measure} | {figure} | | |")


if __name__ == "__main__":
    main()
