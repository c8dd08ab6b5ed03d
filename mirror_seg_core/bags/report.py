"""The page of a replay: where the surfaces are, and what a person can correct about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mirror_seg_core.bags.findings import Finding
from mirror_seg_core.bags.summary import Tally
from mirror_seg_core.bags.survey import Survey
from mirror_seg_core.geometry.rays import cast, footprints
from mirror_seg_core.geometry.rigid import UP, transform_points
from mirror_seg_core.geometry.surfaces import MIRROR, Surface, as_quads, plane_of
from mirror_seg_core.mapping.association import lie_in
from mirror_seg_core.mapping.rectangle import LEFT, RIGHT, Rectangle
from mirror_seg_core.mapping.surfaces_file import WALL_HEIGHTS_M, Entry, read_surfaces
from mirror_seg_core.mapping.tracker import Tracker
from mirror_seg_core.reports.editable_file import editable_pieces
from mirror_seg_core.reports.pages import embedded, render_page
from mirror_seg_core.reports.timeline import timeline

_OPENING = "opening"
_MOST_NEAR_MISSES = 30
_SAME_SURFACE_M = 0.5
"""Along its line of sight, a near-miss this close to an entry of the file is that entry."""
_REJECTED_MARGIN_M = 0.2
"""The opening in a rejected surface's place is this much larger, as later detections may be."""
_LEAST_SIDE_M = 0.05
_MAP_MARGIN_M, _MAP_CELL_M, _MAP_LONGEST_PX = 0.7, 0.05, 2048


@dataclass
class Row:
    """`corners` are of its rectangle. Without a place in the world they give only its size."""

    kind: str
    corners: np.ndarray
    finding: Finding | None
    status: str
    confidence: float | None = None
    label: str = ""
    entry: Entry | None = None
    place: tuple[str, int] | None = None
    """The entry's list in the file, and its index there."""

    @property
    def size_m(self) -> list[float]:
        return np.linalg.norm(self.corners[1:3] - self.corners[:2], axis=1).tolist()


def render_report(
    summary: dict[str, Any], tally: Tally, survey: Survey, tracker: Tracker, saved: Path
) -> str:
    """`saved` is the surfaces file that the replay wrote, if it had TF."""
    world, plan = summary["world_frame"], None
    surfaces: list[Row] = []
    openings: list[Row] = []
    near_misses = [_row(each) for each in survey.sightings if not each.was_flagged]
    sightings = [_row(each) for each in survey.sightings if each.was_flagged]
    if world:
        file = read_surfaces(saved)
        applies = file.frame == world and not tracker.file_warning
        lasting = [surface for surface in tracker.surfaces if surface.state != "tentative"]
        if applies:
            surfaces = _surface_rows(file.surfaces, lasting, survey)
            openings = [_entry_row(e, "openings", k) for k, e in enumerate(file.openings)]
        else:
            surfaces = [_unsaved_row(surface, survey) for surface in lasting]
        survey.let_go(survey.known.keys() - {surface.id for surface in lasting})
        near_misses = _placed_near_misses(survey, world, surfaces + openings)
    left_out = survey.near_misses.dropped + survey.sightings.dropped + len(near_misses)
    near_misses = [row for row in near_misses if row.finding and not row.finding.is_fleeting]
    near_misses.sort(key=lambda row: -row.finding.strength if row.finding else 0)
    near_misses = sorted(near_misses[:_MOST_NEAR_MISSES], key=lambda row: row.kind == _OPENING)
    left_out -= len(near_misses)
    surfaces.sort(key=lambda row: row.finding.first_s if row.finding else np.inf)
    groups = {"": surfaces, "S": sightings, "N": near_misses, "O": openings}
    for prefix, rows in groups.items():
        for number, row in enumerate(rows, 1):
            row.label = f"{prefix if world or prefix == 'N' else ''}{number}"
    if world:
        plan = _plan(survey, world, lasting, surfaces + near_misses + openings)
        text = saved.read_bytes().decode()
        plan["data"]["pieces"] = editable_pieces(text) if applies else None
    return render_page(
        Path(__file__).with_name("report.html"),
        **summary,
        plan=plan,
        surfaces=surfaces,
        sightings=sightings,
        near_misses=near_misses,
        openings=openings,
        left_out=left_out,
        timeline=timeline(*tally.series()),
    )


def _row(finding: Finding) -> Row:
    status = "flagged" if finding.was_flagged else "below the threshold"
    return Row(finding.kind, finding.corners, finding, status, finding.probability)


def _rectangle(corners: np.ndarray) -> Rectangle:
    return Rectangle.around(corners, plane_of(corners)[0], UP)


def _entry_row(entry: Entry, listed: str, index: int) -> Row:
    status = "confirmed" if entry.learned else "drawn"
    corners = _rectangle(entry.corners).corners
    return Row(entry.kind, corners, None, status, entry=entry, place=(listed, index))


def _unsaved_row(surface: Surface, survey: Survey) -> Row:
    finding = survey.known.get(surface.id)
    return Row(surface.kind, surface.outline, finding, surface.state, surface.belief)


def _surface_rows(entries: Sequence[Entry], known: Sequence[Surface], survey: Survey) -> list[Row]:
    """Each entry is paired with the map's surface of the same first four corners."""
    rows = [_entry_row(entry, "surfaces", index) for index, entry in enumerate(entries)]
    firsts = list({surface.id: surface for surface in reversed(known)}.values())
    middles = np.reshape([surface.outline.mean(0) for surface in firsts], (-1, 3))
    for row, entry in zip(rows, entries, strict=True):
        if firsts:
            middle = as_quads(entry.corners)[0].mean(0)
            surface = firsts[int(np.square(middles - middle).sum(1).argmin())]
            row.finding = survey.known.get(surface.id)
            row.confidence = surface.belief if entry.learned else None
    return rows


def _placed_near_misses(survey: Survey, world: str, entries: Sequence[Row]) -> list[Row]:
    """Less those that are an entry of the file, or lie in a mirror's reflection."""
    quads = np.reshape([row.corners for row in entries], (-1, 4, 3))
    is_mirror = np.array([row.kind == MIRROR for row in entries], bool)
    rows, path, floor_z = [], survey.route.path(world), survey.route.floor_z(world)
    for finding in survey.near_misses:
        if (to_world := survey.route.transform(finding.frame, world)) is None:
            continue
        row = replace(_row(finding), corners=transform_points(to_world, finding.corners))
        origin = transform_points(to_world, finding.seen_from)
        ray = row.corners.mean(0) - origin
        shares = cast(quads - origin, ray[:, None])[:, 0] if entries else np.empty(0)
        beyond_m = (shares - 1) * np.linalg.norm(ray)
        is_known = (beyond_m < _SAME_SURFACE_M) & (is_mirror | (beyond_m > -_SAME_SURFACE_M))
        if is_known.any() or min(row.size_m) < _LEAST_SIDE_M:
            continue
        if _crosses(path, row.corners):
            doorway = row.corners.copy()
            doorway[:, 2] = floor_z + np.repeat(WALL_HEIGHTS_M, 2)
            row = replace(row, kind=_OPENING, corners=doorway, status="the camera went through")
        elif finding.was_flagged:
            row = replace(row, status="not confirmed")
        rows.append(row)
    return rows


def _crosses(path: np.ndarray, corners: np.ndarray) -> bool:
    """Whether a path (n, 3) goes through a rectangle, as seen from above."""
    rectangle = _rectangle(corners)
    across, _, ahead = rectangle.local(path).T
    k = np.flatnonzero(ahead[:-1] * ahead[1:] < 0)
    at = across[k] + (across[k + 1] - across[k]) * ahead[k] / (ahead[k] - ahead[k + 1])
    return bool(((rectangle.bounds[LEFT] < at) & (at < rectangle.bounds[RIGHT])).any())


def _plan(
    survey: Survey, world: str, surfaces: Sequence[Surface], rows: Sequence[Row]
) -> dict[str, Any]:
    """The top view: the lidar's maps as pictures, and for the page's script all the rest."""
    raw, repaired = survey.route.lidar_maps(world, surfaces)
    path, floor_z = survey.route.path(world)[:, :2], survey.route.floor_z(world)
    points = np.vstack([path, raw.known, *(row.corners[:, :2] for row in rows)])
    points = points if len(points) else np.zeros((1, 2))
    low, high = points.min(0) - _MAP_MARGIN_M, points.max(0) + _MAP_MARGIN_M
    cell_m = max(_MAP_CELL_M, float((high - low).max()) / _MAP_LONGEST_PX)
    width, height = np.ceil((high - low) / cell_m).astype(int).tolist()
    to_pixels = np.array([[1, 0, -low[0]], [0, -1, high[1]]]) / cell_m - (0, 0, 0.5)
    maps = {
        "The lidar's map as recorded, and the near-misses": raw,
        "Repaired with the surfaces": repaired,
    }
    learned = [row for row in rows if row.entry and row.entry.learned]
    labels = np.array([row.label for row in learned])
    middles = np.reshape([row.corners.mean(0) for row in learned], (-1, 3))
    return {
        "pictures": {
            title: embedded(each.draw(to_pixels, (width, height), with_path=False), "png")
            for title, each in maps.items()
        }
        if len(raw.known)
        else {"The camera's path": None},
        "heights": np.add(WALL_HEIGHTS_M, floor_z).round(2).tolist(),
        "data": {
            "origin": [low[0], high[1]],
            "size": [width * cell_m, height * cell_m],
            "path": path.round(3).tolist(),
            "items": [_item(row, labels, middles) for row in rows],
        },
    }


def _item(row: Row, labels: np.ndarray, middles: np.ndarray) -> dict[str, Any]:
    """A row for the page's script. `labels` and `middles` are of the learned surfaces."""
    opening = _rectangle(row.corners).widened(_REJECTED_MARGIN_M).corners
    ends = footprints(row.corners[None] - row.corners[0], -UP)[0] + row.corners[0]
    return {
        "label": row.label,
        "kind": row.kind,
        "place": row.place,
        "isNearMiss": row.label.startswith("N"),
        "ends": ends[:, :2].round(3).tolist(),
        "corners": (row.entry.corners if row.entry else row.corners).round(3).tolist(),
        "opening": opening.round(3).tolist(),
        "inOpening": labels[lie_in(middles, opening)].tolist(),
    }
