"""Find the frames of a data set in the folders that it is distributed in."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Literal

from mirror_seg_core.datasets.folders import (
    DEPTH,
    IMAGE_NAMES,
    MASK_NAMES,
    Listing,
    Role,
    list_files,
    subfolder,
)
from mirror_seg_core.datasets.index import read_index
from mirror_seg_core.datasets.labels.choice import Drawings
from mirror_seg_core.datasets.labels.cvat import masks_folder
from mirror_seg_core.datasets.masks import check_one_colour
from mirror_seg_core.datasets.mirror3d import find_mirror3d
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import is_clutter, read_depth
from mirror_seg_core.geometry.units import UnitCheck

DepthKind = Literal["metric", "normalised"]
_TRANS10K_CLASSES = ("things", "stuff")
_ROLES = {
    "depth": DEPTH,
    "normalised depth": Role(("depth_normalized",)),
    "true depth": Role(("true_depth",), DEPTH.suffixes),
    "ignore": Role(("ignore",)),
}


def find_records(path: Path, classes: Sequence[str], depth: DepthKind = "metric") -> list[Record]:
    """Every frame under `path`, checked. `classes` are the model's, background first.

    `path` is a split's folder, a folder of such folders, a COCO file, or a split of Mirror3D.
    """
    records = find_mirror3d(path)
    if records is None and path.is_dir():
        records = _in_folder(path, tuple(classes[1:]), depth)
    elif path.suffix.lower() == ".json" and path.is_file():
        folder = path.absolute().parent
        root = folder.parent if folder.name.lower() == "annotations" else folder
        records = _split(root, tuple(classes[1:]), depth, coco=path.absolute())
    if not records:
        raise MirrorSegError(f"No labelled frames in {path}; give a folder with image/ and mask/.")
    for record in records:
        record.check()
    _check_unit(records[0])
    return records


def _check_unit(record: Record) -> None:
    if record.depth and record.units_per_metre:
        depth = read_depth(record.depth)
        try:
            UnitCheck()(depth, None)
        except MirrorSegError as error:
            raise MirrorSegError(
                f"The values of {record.depth} cannot be in the usual unit; save depth as "
                "integer millimetres or float metres."
            ) from error


def _in_folder(path: Path, classes: tuple[str, ...], depth: DepthKind) -> list[Record]:
    for split in (path, path / "_ALL"):
        if subfolder(split, IMAGE_NAMES):
            return _split(split, classes, depth)
    # Subsets side by side, such as Trans10k's easy and hard, or rendered drives.
    parts = [part for part in sorted(path.glob("*")) if subfolder(part, IMAGE_NAMES)]
    if any(part.name.lower() == "train" for part in parts):
        raise MirrorSegError(f"{path} holds several splits; name one, such as {parts[0]}.")
    return [
        replace(record, name=f"{part.name}/{record.name}")
        for part in parts
        for record in _split(part, classes, depth)
    ] or _split(path, classes, depth)


def _labelled_frames(listing: Listing, role: str) -> list[str]:
    """All of them, unless this is a video of which exactly every n-th frame has a mask."""
    names = list(listing.images)
    places = [place for place, name in enumerate(names) if name in listing.partners[role]]
    if len(places) > 2:
        stride = places[1] - places[0]
        if places == list(range(places[0] % stride, len(names), stride)):
            return [names[place] for place in places]
    return names


def _check_listing(listing: Listing, names: list[str], roles: list[str]) -> None:
    for name in names:
        problems = listing.clashes.get(name), *(listing.missing(role, name) for role in roles)
        if problem := next(filter(None, problems), None):
            unread = [path for path in listing.others if path.stem == name]
            raise MirrorSegError(_unsupported(unread[0]) if unread else problem)
    if listing.orphans:
        orphan = listing.orphans[0]
        unread = [path for path in listing.others if path.stem == orphan.stem]
        raise MirrorSegError(
            _unsupported(unread[0])
            if unread
            else f"{orphan} has no image; add it or remove this file."
        )


def _unsupported(path: Path) -> str:
    return f"The type of {path} is not supported; save it as PNG."


def _image_folder(path: Path, coco: Path | None) -> Path | None:
    """Labelling tools export images a level deeper, as in `images/default/`, and COCO keeps those
    of `instances_val.json` in `val/`."""
    folder = subfolder(path, (*IMAGE_NAMES, "JPEGImages"))
    if coco and (named := subfolder(folder or path, [coco.stem.partition("_")[2]])):
        folder = named
    while folder:
        inside = list(islice((each for each in folder.iterdir() if not is_clutter(each)), 2))
        if len(inside) != 1 or not inside[0].is_dir():
            break
        folder = inside[0]
    return folder


def _split(
    path: Path, classes: tuple[str, ...], depth: DepthKind, coco: Path | None = None
) -> list[Record]:
    trans10k = classes == _TRANS10K_CLASSES
    mask_roles = {
        f"{name} mask": Role((name, *(MASK_NAMES if index == 0 else ())))
        for index, name in enumerate(classes[:1] if trans10k else classes)
    }
    listing = list_files(path, mask_roles | _ROLES, _image_folder(path, coco))
    drawings = Drawings(path, listing, classes, coco)
    if not listing.images:
        return []
    for role in mask_roles:
        if listing.folders.get(role, path) == masks_folder(path):
            del listing.partners[role]  # The label map tells its classes.
    present = [role for role in mask_roles if role in listing.partners]
    if not present and not drawings:
        raise MirrorSegError(
            f"{path} has no masks; put the {classes[0]} masks into mask/, or add the files of "
            "labelme, COCO or CVAT."
        )
    wanted, other = ("depth", "normalised depth")[:: 1 if depth == "metric" else -1]
    if wanted not in listing.partners and other in listing.partners:
        raise MirrorSegError(
            f"{path} has no {depth} depth, which this model takes; add it, or train with "
            f"--set model.depth_scaling.kind={'normalised' if depth == 'metric' else 'metric'}."
        )
    if drawings:
        names = drawings.leave_out_unlabelled(listing, present)
    else:
        names = _labelled_frames(listing, present[0])
    _check_listing(listing, [name for name in names if name not in drawings], [*present, "ignore"])
    _check_listing(listing, names, [wanted, "true depth"])
    index = read_index(path, names)

    def record(name: str) -> Record:
        files = {role: partners.get(name) for role, partners in listing.partners.items()}
        row, rendered = index.get(name, {}), "true depth" in files
        video = path.name if len(names) < len(listing.images) and not drawings else None
        return Record(
            name,
            listing.images[name],
            tuple(map(files.get, mask_roles)),
            files.get(wanted),
            files.get("true depth"),
            1000 if depth == "metric" else None,
            trans10k,
            row.get("group") or video or (name.split("_")[0] if rendered else name),
            files.get("ignore"),
            tuple(re.findall(r"[\w-]+", row.get("tags", ""))),
        )

    records = list(map(record, names))
    if trans10k and not drawings:
        return records
    for each in records:
        for mask in filter(None, each.masks):
            check_one_colour(mask)
    return list(map(drawings.apply, records))
