"""Judge the surfaces that a robot believed in, frame by frame, against a tour's truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mirror_seg_core import Intrinsics
from mirror_seg_core.files import files_by_stem, read_depth
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import Surface, plane_of
from mirror_seg_core.reports.top_view import LidarMap
from mirror_seg_core.synthesis.routes import DOORWAYS, OPENING_S
from mirror_seg_core.synthesis.tours import Tour

ON_PANE_M = 0.2
"""A surface this near a pane's plane stands for that pane."""
EDGE_M = 0.05
GRID_M = 0.08
IN_VIEW_M, NEAR_M = 3.0, 1.0
FEWEST_SEEN_POINTS = 8
"""Of a pane's grid, for it to be in view: 0.05 square metres."""
ROBOT_HALF_WIDTH_M, LOWEST_M = 0.15, 0.1
PAST_DOORWAY_M = 0.3
FREED_WITHIN_S = 2.0
PRECISE_M, PRECISE_DEGREES = 0.05, 3.0
REAL_WITHIN_M = 0.1
"""An occupied cell this near to something real is no phantom."""

MIRRORS_KNOWN = "Mirrors at the robot's height, seen within 3 m and known by 1 m"
GLASS_KNOWN = "Glass doors, seen within 3 m and known by 1 m"
FALSE_STOPS = "Approaches to an open doorway with a false stop"
DOORS_FREED = "Known doors that free the way within 2 s of opening"
PRECISE = "Confirmed planes within 5 cm and 3°"
STOPS_ANYWHERE = "False stops anywhere on the way"
FALSE_SAVED = "False surfaces in the saved map"


@dataclass(frozen=True)
class Outcome:
    """One case of a measure, and whether the measure's words are true of it."""

    measure: str
    counts: bool
    failure: str = ""


class Polygon:
    def __init__(self, corners: np.ndarray) -> None:
        self.corners, self.centre = corners, corners.mean(0)
        self.normal, self.offset = plane_of(corners)
        first = (corners[1] - corners[0]) / max(np.linalg.norm(corners[1] - corners[0]), 1e-9)
        self._axes = np.array([first, np.cross(self.normal, first)])
        sides = np.roll(corners, -1, 0) - corners
        inward = np.cross(self.normal, sides)
        self._inward = inward / np.linalg.norm(inward, axis=1, keepdims=True).clip(1e-9)

    def holds(self, points: np.ndarray, within_m: float = ON_PANE_M) -> np.ndarray:
        inside = points @ self._inward.T - (self._inward * self.corners).sum(1) > -EDGE_M
        return inside.all(-1) & (np.abs(points @ self.normal + self.offset) < within_m)

    @cached_property
    def points(self) -> np.ndarray:
        """A grid over it."""
        flat = (self.corners - self.centre) @ self._axes.T
        counts = np.ceil(np.ptp(flat, axis=0) / GRID_M).astype(int).clip(1)
        shares = np.dstack(np.meshgrid(*((np.arange(n) + 0.5) / n for n in counts))).reshape(-1, 2)
        grid = self.centre + (flat.min(0) + shares * np.ptp(flat, axis=0)) @ self._axes
        return np.vstack([grid[self.holds(grid)], self.centre])

    def crossings(self, lines: np.ndarray) -> np.ndarray:
        """The points (n, 3) at which polylines (lines, points, 3) pass through it."""
        sides = lines @ self.normal + self.offset
        before, after = sides[:, :-1], sides[:, 1:]
        through = (before > 0) != (after > 0)
        share = (before[through] / (before - after)[through])[:, None]
        points = lines[:, :-1][through] * (1 - share) + lines[:, 1:][through] * share
        return points[self.holds(points)]


class Pane(Polygon):
    def __init__(self, description: dict) -> None:
        super().__init__(np.array(description["corners"]))
        self.kind, self.from_s = description["kind"], description["from_s"]
        self.until_s = description["until_s"] or np.inf


def covered(points: np.ndarray, polygons: Sequence[Polygon]) -> np.ndarray:
    return np.any([np.zeros(len(points), bool), *(each.holds(points) for each in polygons)], 0)


class Judge:
    """A `history` holds each frame's surfaces in the map frame, as the localiser had it."""

    def __init__(self, tour: Tour) -> None:
        self.tour, self.stamps_s = tour, tour.lap.stamps_s
        self.panes = [Pane(each) for each in tour.truth["panes"]]
        self.positions = tour.lap.true_poses[:, :2, 3]
        self.height_m = tour.camera_mount[2, 3]
        self._visits = [v for v in tour.truth["visits"] if v["until_s"] <= self.stamps_s[-1] + 1]

    def name(self, point: np.ndarray) -> str:
        """Of the fixture nearest to a point."""
        fixtures = self.tour.truth["fixtures"]
        nearest = min(fixtures, key=lambda each: np.linalg.norm(each["centre"][:2] - point[:2]))
        return f"{nearest['kind']} at ({point[0]:.1f}, {point[1]:.1f})"

    def _round_robot(self, history: list[list[Surface]], index: int) -> list[Polygon]:
        """A frame's surfaces where they lie as seen from the robot's true pose."""
        lap = self.tour.lap
        error = lap.true_poses[index] @ invert(lap.corrections[index] @ lap.odometry[index])
        outlines = (surface.outline for surface in history[index] if len(surface.outline) > 2)
        return [Polygon(transform_points(error, outline)) for outline in outlines]

    @cached_property
    def _encounters(self) -> list[tuple[Pane, int, np.ndarray]]:
        """The panes that were in view within 3 m before the robot came within 1 m: each with the
        frame in which it did, and the points at the robot's height that it had seen by then."""
        folder, mount = self.tour.folder, self.tour.camera_mount
        intrinsics = Intrinsics.read(min((folder / "intrinsics").iterdir()))
        depths = np.array([read_depth(f) for f in files_by_stem(folder / "true_depth").values()])
        to_camera = np.linalg.inv(self.tour.lap.true_poses @ mount)
        encounters = []
        for pane in self.panes:
            heights = pane.points[:, 2]
            points = pane.points[(heights > LOWEST_M) & (heights < self.height_m + 0.1)]
            local = points @ to_camera[:, :3, :3].transpose(0, 2, 1) + to_camera[:, None, :3, 3]
            pixels = local @ intrinsics.matrix.T / local[..., 2:].clip(1e-3)
            columns, rows = np.rint(pixels[..., :2]).astype(int).transpose(2, 0, 1)
            height, width = depths.shape[1:]
            seen = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
            measured = depths[np.arange(len(depths))[:, None], rows * seen, columns * seen] / 1000
            distances = np.linalg.norm(points[:, :2] - self.positions[:, None], axis=2)
            seen &= (np.abs(measured - local[..., 2]) < 0.03) & (distances < IN_VIEW_M)
            exists = (self.stamps_s >= pane.from_s) & (self.stamps_s <= pane.until_s)
            in_view = exists & (seen.sum(1) >= FEWEST_SEEN_POINTS)
            distance = distances.min(1, initial=np.inf)
            sighted = np.logical_or.accumulate(in_view & (distance > NEAR_M))
            near = np.flatnonzero(sighted & exists & (distance <= NEAR_M) & self._faces(pane))
            if len(near):
                so_far = (seen & in_view[:, None])[: near[0] + 1].any(0)
                encounters.append((pane, near[0], points[so_far]))
        return encounters

    def _faces(self, pane: Pane) -> np.ndarray:
        """The frames in which no wall stands between the robot and the pane's nearest point."""
        lap = self.tour.lap
        offsets = pane.points[:, :2] - self.positions[:, None]
        nearest = offsets[np.arange(len(offsets)), np.linalg.norm(offsets, axis=2).argmin(1)]
        local = np.einsum("nij,ni->nj", lap.true_poses[:, :2, :2], nearest)
        turns = np.arctan2(local[:, 1], local[:, 0]) / (2 * np.pi) + 0.5
        beams = np.rint(turns * lap.ranges.shape[1]).astype(int) % lap.ranges.shape[1]
        return lap.true_ranges[np.arange(len(beams)), beams] > np.hypot(*nearest.T) - 0.1

    def known_in_time(
        self, history: list[list[Surface]], kinds: Sequence[str]
    ) -> Iterator[Outcome]:
        """Known means that surfaces cover half of what had been seen of it."""
        for pane, index, points in self._encounters:
            is_window = pane.kind == "glass" and pane.corners[:, 2].min() > LOWEST_M
            if pane.kind in kinds and not is_window:
                share = covered(points, self._round_robot(history, index)).mean()
                when = f"{share:.0%} covered at frame {index}, {self.stamps_s[index]:.1f} s"
                failure = f"{self.name(pane.centre)}: {when}" if share < 0.5 else ""
                yield Outcome(
                    MIRRORS_KNOWN if pane.kind == "mirror" else GLASS_KNOWN, not failure, failure
                )

    def _in_lane(self, polygons: list[Polygon], path: np.ndarray) -> np.ndarray:
        """Where the robot would meet these polygons along `path`, within 1 m of its start."""
        path = path[np.append(True, np.diff(path, axis=0).any(1))]
        if len(path) < 2:
            return np.empty((0, 3))
        ahead = np.gradient(path, axis=0)
        aside = ahead[:, ::-1] * (-1, 1) / np.linalg.norm(ahead, axis=1, keepdims=True).clip(1e-9)
        lines = np.array(
            [
                np.column_stack([path + side * ROBOT_HALF_WIDTH_M * aside, np.full(len(path), z)])
                for side in (-1, 0, 1)
                for z in np.linspace(LOWEST_M, self.height_m, 3)
            ]
        )
        points = np.vstack([np.empty((0, 3)), *(each.crossings(lines) for each in polygons)])
        return points[np.linalg.norm(points[:, :2] - path[0], axis=1) < NEAR_M]

    def _false_stop(self, history: list[list[Surface]], index: int, path: np.ndarray) -> str:
        """What stands in the way in this frame, though no pane is there."""
        stamp_s, grace_s = self.stamps_s[index], OPENING_S + FREED_WITHIN_S
        real = [pane for pane in self.panes if stamp_s <= pane.until_s + grace_s]
        points = self._in_lane(self._round_robot(history, index), path)
        points = points[~covered(points, real)] if len(points) else points
        return f"{self.name(points[0])}, frame {index}, {stamp_s:.1f} s" if len(points) else ""

    def _frames_between(self, from_s: float, until_s: float) -> np.ndarray:
        return np.flatnonzero((self.stamps_s >= from_s) & (self.stamps_s <= until_s))

    def doorways(self, history: list[list[Surface]]) -> Iterator[Outcome]:
        for visit in self._visits:
            if visit["kind"] in DOORWAYS:
                frames = self._frames_between(visit["from_s"], visit["until_s"] + 0.34)
                path = self.positions[frames]
                if visit["manner"] == "approach":
                    centre, normal = np.array([visit["centre"], visit["normal"]])[:, :2]
                    path = np.vstack([path, centre, centre - PAST_DOORWAY_M * normal])
                stops = (self._false_stop(history, i, path[k:]) for k, i in enumerate(frames))
                failure = next(filter(None, stops), "")
                yield Outcome(FALSE_STOPS, bool(failure), failure)

    def stops_anywhere(self, history: list[list[Surface]]) -> Iterator[Outcome]:
        """One for each run of frames with a false surface in the next 2 s of the robot's path."""
        before = ""
        for index in range(len(history)):
            now = self._false_stop(history, index, self.positions[index : index + 7])
            if now and not before:
                yield Outcome(STOPS_ANYWHERE, True, now)
            before = now

    def doors(self, history: list[list[Surface]]) -> Iterator[Outcome]:
        for pane in self.panes:
            open_s = pane.until_s + OPENING_S
            if open_s + FREED_WITHIN_S < self.stamps_s[-1]:
                shut = self._frames_between(0, pane.until_s)[-1]
                late = self._frames_between(0, open_s + FREED_WITHIN_S)[-1]
                way = pane.centre[:2] - self.positions[shut]
                path = self.positions[shut] + np.outer([0.5, 1.3], way)
                was, still = (
                    len(self._in_lane(self._round_robot(history, i), path)) for i in (shut, late)
                )
                if was:
                    failure = f"{self.name(pane.centre)}, frame {late}" if still else ""
                    yield Outcome(DOORS_FREED, not still, failure)

    def saved(self, outlines: list[np.ndarray]) -> Iterator[Outcome]:
        """A surface is false unless half of it lies on panes; its error is that of its centre."""
        panes = [pane for pane in self.panes if pane.until_s > self.stamps_s[-1]]
        for surface in map(Polygon, outlines):
            size = f"{len(surface.points) * GRID_M**2:.1f} m², {surface.centre[2]:.1f} m up"
            name = f"{self.name(surface.centre)}, {size}"
            if (share := covered(surface.points, panes).mean()) < 0.5:
                yield Outcome(FALSE_SAVED, True, f"{name}: {share:.0%} on panes")
                continue
            overlaps = np.array([pane.holds(surface.points).sum() for pane in panes])
            gaps = np.abs([surface.centre @ pane.normal + pane.offset for pane in panes])
            # Two panes may hang back to back on one wall.
            nearest = np.where(2 * overlaps > overlaps.max(), gaps, np.inf).argmin()
            pane, metres = panes[nearest], gaps[nearest]
            degrees = np.degrees(np.arccos(min(abs(surface.normal @ pane.normal), 1)))
            is_precise = metres <= PRECISE_M and degrees <= PRECISE_DEGREES
            failure = "" if is_precise else f"{name}: {100 * metres:.0f} cm, {degrees:.1f}°"
            yield Outcome(PRECISE, is_precise, failure)

    @cached_property
    def _real_cells(self) -> np.ndarray:
        """All that the second lap's beams meet without a mirror's help, glass included."""
        lap, ends = self.tour.second_lap, []
        for index, scan in enumerate(lap.scans(self.tour.lidar_mount)):
            beams = np.column_stack([np.cos(scan.angles), np.sin(scan.angles), 0 * scan.angles])
            direct = np.where(lap.reflected[index], np.inf, scan.ranges)
            for ranges in (lap.true_ranges[index], direct):
                near = ranges < scan.range_max
                ends.append(transform_points(scan.pose.matrix, beams[near] * ranges[near, None]))
        return np.unique(np.round(np.vstack(ends)[:, :2] / 0.02), axis=0).astype(np.float32) * 0.02

    def phantom_cells(self, lidar_map: LidarMap) -> int:
        cells = lidar_map.occupied.astype(np.float32)
        matches = cv2.BFMatcher().match(cells, self._real_cells)
        return sum(match.distance > REAL_WITHIN_M for match in matches)
