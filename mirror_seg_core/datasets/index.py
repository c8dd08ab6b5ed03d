"""A data set's `index.csv`, which lies beside its splits and gives each frame's group and tags."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from mirror_seg_core.datasets.tables import frame_id, read_table
from mirror_seg_core.errors import MirrorSegError


def read_index(split: Path, names: Collection[str]) -> dict[str, dict[str, str]]:
    """The row of each of these frames that has one."""
    files = [file for file in split.absolute().parent.glob("*") if file.name.lower() == "index.csv"]
    if not files:
        return {}
    path, rows = min(files), defaultdict(list)
    for row in read_table(path, "id"):
        rows[frame_id(row["id"])].append(row)
    found = {}
    for name in names:
        candidates = rows.get(frame_id(name), [])
        # Splits may each number their frames from the start.
        own = [row for row in candidates if row.get("split", "").lower() == split.name.lower()]
        candidates = own or candidates
        candidates = [row for row in candidates if row["id"] == name] or candidates
        if len({(row.get("group"), row.get("tags")) for row in candidates}) > 1:
            raise MirrorSegError(f"{path} has differing rows for the id {name}; keep one.")
        if candidates:
            found[name] = candidates[0]
    _report_gaps(path, [name for name in names if name not in found], found.values())
    return found


def _report_gaps(path: Path, unlisted: list[str], rows: Collection[dict[str, str]]) -> None:
    if foreign := [name for name in unlisted if not name.isascii()]:
        raise MirrorSegError(
            f"{path} does not list {foreign[0]}; add it, and save as CSV in UTF-8."
        )
    warn = logging.getLogger(__name__).warning
    if unlisted:
        warn(
            "%s has no row for %d frames, such as %s; each counts as a scene of its own.",
            *(path, len(unlisted), unlisted[0]),
        )
    if rows and not any("group" in row or "tags" in row for row in rows):
        warn("%s has neither the column 'group' nor 'tags', so it is not used.", path)
