"""The surfaces file: mirrors, glass and openings that a person drew or the map learned.

docs/surfaces-file.md describes the format.
"""

from __future__ import annotations

import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic
from mirror_seg_core.mapping import yaml_text
from mirror_seg_core.mapping.yaml_text import Node

FORMAT_VERSION = 1
MAX_BYTES = 4_000_000
MAX_CORNERS = 1000
MAX_COORDINATE_M = 1e7
"""Leaves room for UTM coordinates."""
WALL_HEIGHTS_M = (0.0, 2.0)
MIN_WIDTH_M = 0.005
SHAPE_TOLERANCE_M = 0.03
"""How far a corner may lie off the plane, or inside the outline, as a measuring error."""
_DECIMALS = 3
_ROUNDING_M = 0.002
_SAVE_ATTEMPTS = 3
_BOM = "\ufeff"
_HEADER = "# Entries marked `learned` are replaced at each save. Remove the mark to keep one."
_KINDS = {"surfaces": ("mirror", "glass"), "openings": ("opening",)}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_saving = threading.Lock()


@dataclass(frozen=True)
class Entry:
    kind: str
    """One of "mirror", "glass" and "opening"."""
    corners: np.ndarray
    """(n, 3) metres: a convex polygon in order, planar to within 2 mm."""
    learned: bool = False


@dataclass(frozen=True)
class SurfacesFile:
    frame: str | None
    """None only in a file without entries."""
    surfaces: tuple[Entry, ...] = ()
    openings: tuple[Entry, ...] = ()


def read_surfaces(path: str | Path) -> SurfacesFile:
    """Raises a `MirrorSegError` that names the line and the fix if the file is absent or bad."""
    with _prefixed(f"{path}: "):
        return _interpret(_parse(_read_text(Path(path))))


def write_surfaces(
    path: str | Path, frame: str, learned: Sequence[Entry], template: str | Path | None = None
) -> None:
    """Replace the learned entries of the file as it is now, or write `template` with them.

    All else in the file stays as it is. If that cannot be done, a `MirrorSegError` says why and
    the file is untouched.
    """
    target = Path(path).resolve()
    lines = _lines(learned)
    with _saving, _prefixed(f"{path} was not saved: "):
        for _ in range(_SAVE_ATTEMPTS):
            old = _read_text(target) if target.exists() else None
            if template is None or Path(template).resolve() == target:
                new = _with_learned(old or "", frame, lines)
            else:
                with _prefixed(f"{template}: "):
                    new = _with_learned(_read_text(Path(template)), frame, lines)
                _check_replaceable(old or "", new, frame)
            with suppress(_EditedMeanwhile):
                if new != old:
                    _replace(target, old, new)
                return
        raise MirrorSegError("another program keeps changing it; give each its own file.")


@contextmanager
def _prefixed(prefix: str) -> Iterator[None]:
    try:
        yield
    except MirrorSegError as error:
        raise MirrorSegError(f"{prefix}{error}") from None
    except OSError as error:
        raise MirrorSegError(
            f"{prefix}{error.strerror}; check the path, and the permissions of file and folder."
        ) from error


# Reading


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _check_size(data)
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise MirrorSegError("it is not UTF-8 text; save it as UTF-8.") from None


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise MirrorSegError(f"it is over the limit of {MAX_BYTES / 1e6:g} MB; remove entries.")


def _parse(text: str) -> Node:
    return yaml_text.parse(text.removeprefix(_BOM))


def _interpret(root: Node) -> SurfacesFile:
    if root.value is None:
        return SurfacesFile(None)
    # The version comes first, since a newer one may have other keys.
    if isinstance(root.value, dict) and (version := root.value.get("version")):
        with _prefixed(f"line {version.line}: version: "):
            if version.value is not None and (number := _number(version)) != FORMAT_VERSION:
                raise MirrorSegError(
                    f"this release reads {FORMAT_VERSION}, not {number:g}; upgrade mirror_seg_ros."
                )
    fields = _fields(root, ("version", "frame", *_KINDS))
    surfaces, openings = (_entries(fields[key], key) if key in fields else () for key in _KINDS)
    frame = _word(fields["frame"]).lstrip("/") if "frame" in fields else ""
    if not frame and (surfaces or openings or "frame" in fields):
        raise MirrorSegError("it names no TF frame; add a line such as `frame: map`.")
    return SurfacesFile(frame or None, surfaces, openings)


def _fields(node: Node, known: Sequence[str]) -> dict[str, Node]:
    """The keys that have a value."""
    listed = ", ".join(known)
    if not isinstance(node.value, dict):
        raise MirrorSegError(f"expected `key: value` pairs, with keys from {listed}.")
    for key, value in node.value.items():
        if key not in known:
            raise MirrorSegError(
                f"unknown key {key[:40]!r} on line {node.keys.get(key, value).line}; "
                f"use {listed}, each with `: ` after it, and put notes after a #."
            )
    return {key: value for key, value in node.value.items() if value.value is not None}


def _entries(node: Node, key: str) -> tuple[Entry, ...]:
    if not isinstance(node.value, list):
        raise MirrorSegError(f"line {node.line}: {key} is a list; start each entry with `- `.")
    entries = []
    for number, item in enumerate(node.value, 1):
        with _prefixed(f"line {item.line}: entry {number} of {key}: "):
            entries.append(_entry(item, _KINDS[key]))
    return tuple(entries)


def _entry(node: Node, kinds: Sequence[str]) -> Entry:
    is_opening = "opening" in kinds
    fields = _fields(node, ["kind", "wall", "heights", "corners"] + ["learned"] * (not is_opening))
    kind = _word(fields["kind"]).lower() if "kind" in fields else "opening"
    if kind not in kinds:
        raise MirrorSegError(
            f"its kind must be {' or '.join(kinds)}; mirrors and glass go under `surfaces`, "
            "and openings under `openings`."
        )
    learned = _BOOLEANS.get(_word(fields["learned"]).lower()) if "learned" in fields else False
    if learned is None:
        raise MirrorSegError("learned must be true or false.")
    if ("wall" in fields) == ("corners" in fields):
        raise MirrorSegError("give either `wall` or `corners`.")
    if "wall" in fields:
        return Entry(kind, _wall_corners(fields["wall"], fields.get("heights")), learned)
    if "heights" in fields:
        raise MirrorSegError("`heights` belongs to a `wall`; remove it, as corners have their z.")
    usage = f"write corners as 3 to {MAX_CORNERS} points, [[x, y, z], ...]"
    corners = _points(fields["corners"], range(3, MAX_CORNERS + 1), 3, usage)
    return Entry(kind, _convex_polygon(corners), learned)


def _wall_corners(wall: Node, heights: Node | None) -> np.ndarray:
    ends = _points(wall, range(2, 3), 2, "write a wall as its two ends, [[x, y], [x, y]]")
    usage = "write heights as [bottom, top]"
    bottom, top = sorted(_numbers(heights, 2, usage)) if heights else WALL_HEIGHTS_M
    if math.dist(*ends) < MIN_WIDTH_M:
        raise MirrorSegError("the wall has no length; give two different ends, in metres.")
    if top - bottom < MIN_WIDTH_M:
        raise MirrorSegError(f"the wall has no height; {usage}, in metres.")
    return np.column_stack([ends[[0, 1, 1, 0]], [bottom, bottom, top, top]])


def _points(node: Node, counts: range, dimensions: int, usage: str) -> np.ndarray:
    if not isinstance(node.value, list) or len(node.value) not in counts:
        raise MirrorSegError(f"{usage}.")
    return np.array([_numbers(point, dimensions, usage) for point in node.value])


def _numbers(node: Node, count: int, usage: str) -> list[float]:
    if not isinstance(node.value, list) or len(node.value) != count:
        raise MirrorSegError(f"{usage}, with commas between numbers and a point for decimals.")
    return [_number(item) for item in node.value]


def _number(node: Node) -> float:
    with suppress(ValueError):
        if abs(number := float(_word(node).replace("\N{MINUS SIGN}", "-"))) <= MAX_COORDINATE_M:
            return number
    raise MirrorSegError(
        f"{_word(node)[:40]!r} is not a number within ±{MAX_COORDINATE_M:,.0f}; "
        "write one such as 1.25, without a unit."
    )


def _word(node: Node) -> str:
    return node.value.strip() if isinstance(node.value, str) else ""


def _convex_polygon(corners: np.ndarray) -> np.ndarray:
    """The corners in order round their outline, on one plane, without those that add nothing."""
    centred = corners - corners.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    local = centred @ axes.T
    if np.ptp(local[:, 1]) < MIN_WIDTH_M:
        raise MirrorSegError("the corners lie on one line; give those of an area, in metres.")
    if (off_plane := np.abs(local[:, 2]).max()) > SHAPE_TOLERANCE_M:
        raise MirrorSegError(
            f"the corners lie up to {off_plane:.2f} m off one plane; correct them, "
            "or write one entry for each flat part."
        )
    if off_plane > _ROUNDING_M:
        corners = corners - np.outer(local[:, 2], axes[2])
    flat = local[:, :2].astype(np.float32)
    order = cv2.convexHull(flat, returnPoints=False).ravel()
    for index in sorted(set(range(len(flat))) - set(order)):
        if cv2.pointPolygonTest(flat[order], flat[index].tolist(), True) > SHAPE_TOLERANCE_M:
            raise MirrorSegError(
                f"corner {index + 1} lies inside the outline; correct it, "
                "or write one entry for each convex part."
            )
    order = np.roll(order, -order.argmin())
    return corners[order if order[1] < order[-1] else np.roll(order[::-1], 1)]


# Writing


class _EditedMeanwhile(Exception):
    """The file changed while its successor was being prepared."""


def _line(entry: Entry) -> str:
    """The entry as it would be saved, which also tells whether two entries are the same."""
    corners = (np.round(entry.corners, _DECIMALS) + 0.0).tolist()  # Adding 0 turns -0.0 into 0.0.
    return f"{{kind: {entry.kind}, learned: true, corners: {corners}}}"


def _lines(learned: Sequence[Entry]) -> list[str]:
    """One outline that could not be read back must not cost the others their save."""
    lines = []
    for entry in learned:
        corners = np.round(np.asarray(entry.corners, float), _DECIMALS)
        try:
            if not (3 <= len(corners) <= MAX_CORNERS and np.abs(corners).max() <= MAX_COORDINATE_M):
                raise MirrorSegError("its corners are too few, too many or not finite.")
            lines.append(_line(Entry(entry.kind, _convex_polygon(corners))))
        except MirrorSegError as error:
            logging.getLogger(__name__).warning("A learned %s is not saved: %s", entry.kind, error)
    return lines


def _drawn(content: SurfacesFile) -> list[str]:
    return [_line(entry) for entry in content.surfaces + content.openings if not entry.learned]


def _check_frame(content: SurfacesFile, frame: str) -> None:
    if content.frame not in (None, frame.lstrip("/")):
        raise MirrorSegError(
            f"it is in frame {content.frame!r}, and these surfaces are in {frame!r}; "
            "connect the two in TF, or use another file."
        )


def _with_learned(text: str, frame: str, lines: Sequence[str]) -> str:
    """`text` with `lines` as its learned entries. Those that it already has keep their place."""
    bom, text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
    if not text.strip():
        text = f"{_HEADER}\nversion: {FORMAT_VERSION}\n"
    root = _parse(text)
    before = _interpret(root)
    _check_frame(before, frame)
    present, wanted = [_line(entry) for entry in before.surfaces], set(lines)
    remove = {
        i for i, old in enumerate(before.surfaces) if old.learned and present[i] not in wanted
    }
    known = set(present)
    add = [line for line in dict.fromkeys(lines) if line not in known]
    if before.frame and not remove and not add:
        return bom + text

    with suppress(MirrorSegError):
        if before.frame is None:
            name = yaml.safe_dump([frame], default_flow_style=True, width=math.inf).strip()[1:-1]
            root = _parse(text := yaml_text.with_key(text, root, "frame", name))
        assert isinstance(root.value, dict)
        if "surfaces" not in root.value or root.value["surfaces"].value is None:
            root = _parse(text := yaml_text.with_key(text, root, "surfaces", "[]"))
        text = yaml_text.with_items(text, root, "surfaces", remove, add)
        after = _interpret(_parse(text))
        complete = len(after.surfaces) == len(present) - len(remove) + len(add)
        if complete and _drawn(after) == _drawn(before):
            _check_size((bom + text).encode())
            return bom + text
    raise MirrorSegError(
        f"with {len(add)} more entries it could not be read back; keep it under "
        f"{MAX_BYTES / 1e6:g} MB, as one YAML document with no anchors (&) in learned entries."
    )


def _check_replaceable(old: str, new: str, frame: str) -> None:
    """An earlier copy of a template may have been edited by a person since."""
    before = _interpret(_parse(old))
    _check_frame(before, frame)
    lost_comments = set(yaml_text.COMMENT.findall(old)) - {_HEADER, *yaml_text.COMMENT.findall(new)}
    if lost_comments or set(_drawn(before)) - set(_drawn(_interpret(_parse(new)))):
        raise MirrorSegError("it holds drawn entries or comments that would be lost; move it away.")


def _replace(path: Path, old: str | None, new: str) -> None:
    if old is not None and not os.access(path, os.W_OK):
        raise MirrorSegError("it is read-only; allow writing to it, or use another file.")
    with atomic(path) as scratch:
        with scratch.open("wb") as file:
            file.write(new.encode())
            file.flush()
            os.fsync(file.fileno())  # Robots are switched off at the battery.
        if old is not None:
            with suppress(PermissionError):  # A node in a container often runs as root.
                os.chown(scratch, path.stat().st_uid, path.stat().st_gid)
        if old != (_read_text(path) if path.exists() else None):
            raise _EditedMeanwhile
