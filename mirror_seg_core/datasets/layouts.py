"""Find the frames of a data set in the folders that it is distributed in."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import files_by_stem

DepthKind = Literal["metric", "normalised"]
_IMAGE_FOLDERS = ("image", "images")
_MASK_FOLDERS = ("mask", "masks", "mask_single")
_TRANS10K_CLASSES = ("things", "stuff")


def find_records(path: Path, classes: Sequence[str], depth: DepthKind = "metric") -> list[Record]:
    """Every frame under `path`, checked. `classes` are the model's, background first.

    `path` is a split's folder, a folder of such folders, or one of Mirror3D's split files.
    """
    if path.suffix.lower() == ".csv" and path.is_file():
        records = _mirror3d_split(path)
    elif _subfolder(path, ("mirror_color_images",)):
        records = [_mirror3d_record(path, image) for image in _mirror3d_images(path)]
    elif _subfolder(path, _IMAGE_FOLDERS):
        records = _flat(path, tuple(classes[1:]), depth)
    elif _subfolder(path / "_ALL", _IMAGE_FOLDERS):
        records = _flat(path / "_ALL", tuple(classes[1:]), depth)
    else:
        records = _parts(path, tuple(classes[1:]), depth)
    if not records:
        raise MirrorSegError(f"No labelled frames in {path}; give a folder with image/ and mask/.")
    for record in records:
        record.check()
    return records


def _subfolder(path: Path, names: Sequence[str]) -> Path | None:
    present = {child.name.lower(): child for child in path.glob("*") if child.is_dir()}
    return next((present[name] for name in names if name in present), None)


def _parts(path: Path, classes: tuple[str, ...], depth: DepthKind) -> list[Record]:
    """Subsets side by side, such as Trans10k's easy and hard, or rendered drives."""
    parts = [part for part in sorted(path.glob("*")) if _subfolder(part, _IMAGE_FOLDERS)]
    if any(part.name.lower() == "train" for part in parts):
        raise MirrorSegError(f"{path} holds several splits; name one, such as {parts[0]}.")
    return [
        replace(record, name=f"{part.name}/{record.name}")
        for part in parts
        for record in _flat(part, classes, depth)
    ]


def _partners(folder: Path, images: dict[str, Path]) -> dict[str, Path]:
    """The file in `folder` for each image."""
    found = files_by_stem(folder)
    partners = {}
    for name, image in images.items():
        partner = found.pop(name, None) or found.pop(f"{name}_mask", None)
        if partner is None:
            raise MirrorSegError(
                f"{image} has no {name}.png in {folder}; add it or remove the image."
            )
        partners[name] = partner
    if found:
        raise MirrorSegError(
            f"{next(iter(found.values()))} has no image; add it or remove this file."
        )
    return partners


def _labelled_frames(images: dict[str, Path], masks: Path) -> dict[str, Path]:
    """All of them, unless this is a video of which exactly every n-th frame has a mask."""
    found = files_by_stem(masks)
    names = list(images)
    places = [place for place, name in enumerate(names) if name in found]
    if len(places) > 2:
        stride = places[1] - places[0]
        if places == list(range(places[0] % stride, len(names), stride)):
            return {names[place]: images[names[place]] for place in places}
    return images


def _flat(path: Path, classes: tuple[str, ...], depth: DepthKind) -> list[Record]:
    images = files_by_stem(_subfolder(path, _IMAGE_FOLDERS) or path)
    trans10k = classes == _TRANS10K_CLASSES
    mask_folders = [
        _subfolder(path, (name, *(_MASK_FOLDERS if index == 0 else ())))
        for index, name in enumerate(classes[:1] if trans10k else classes)
    ]
    if not any(mask_folders):
        raise MirrorSegError(f"{path} has no mask/ folder; put the {classes[0]} masks there.")
    labelled = _labelled_frames(images, next(filter(None, mask_folders)))
    *masks, ignores = (
        _partners(folder, labelled) if folder else {}
        for folder in (*mask_folders, _subfolder(path, ("ignore",)))
    )

    metric, normalised = _subfolder(path, ("depth",)), _subfolder(path, ("depth_normalized",))
    chosen = metric if depth == "metric" else normalised
    if chosen is None and (metric or normalised):
        raise MirrorSegError(
            f"{path} has no {depth} depth, which this model takes; add it, or train with "
            f"--set model.depth_scaling.kind={'metric' if metric else 'normalised'}."
        )
    depths, true_depths = (
        _partners(folder, images) if folder else {}
        for folder in (chosen, _subfolder(path, ("true_depth",)))
    )
    index = _index(path)
    video = path.name if len(labelled) < len(images) else None
    return [
        Record(
            name,
            image,
            tuple(partners.get(name) for partners in masks),
            depths.get(name),
            true_depths.get(name),
            1000 if depth == "metric" else None,
            trans10k,
            index.get(name, {}).get("group")
            or video
            or (name.split("_")[0] if true_depths else name),
            ignores.get(name),
            tuple(re.findall(r"[\w-]+", index.get(name, {}).get("tags") or "")),
        )
        for name, image in labelled.items()
    ]


def _index(path: Path) -> dict[str, dict[str, str]]:
    """The rows of an `index.csv` beside the split, by `id`. They may give `group` and `tags`."""
    index = path.parent / "index.csv"
    rows = csv.DictReader(index.read_text("utf-8-sig").splitlines() if index.is_file() else [])
    return {row["id"]: row for row in rows if "id" in row}


def _mirror3d_images(root: Path) -> list[Path]:
    images = root / "mirror_color_images"
    folders = [images, *(scene for scene in sorted(images.iterdir()) if scene.is_dir())]
    return [file.relative_to(images) for f in folders for file in files_by_stem(f).values()]


def _mirror3d_record(root: Path, image: Path) -> Record:
    """`image` is relative to the colour folder. The refined depth comes from labels: never read."""
    matterport = root.name == "mp3d"
    depth_name = "_d".join(image.stem.rsplit("_i", 1)) if matterport else image.stem
    kinds = ("mirror_instance_mask_precise", "mirror_instance_mask_coarse")
    mask = (_subfolder(root, kinds) or root / kinds[0]) / image.with_suffix(".png")
    depth = root / "raw_sensorD" / image.parent / f"{depth_name}.png"
    record = Record(
        str(image.with_suffix("")),
        root / "mirror_color_images" / image,
        (mask,),
        depth,
        units_per_metre=4000 if matterport else 1000,
        group=image.parent.name or image.stem,
    )
    for path in record.files:
        if not path.is_file():
            raise MirrorSegError(f"{path} is missing; link it as Mirror3D's set-up describes.")
    return record


def _mirror3d_split(path: Path) -> list[Record]:
    """The frames whose id, and scene if they have one, stand in one row, whatever its columns."""
    roots = [root for root in path.resolve().parents if (root / "mirror_color_images").is_dir()]
    if not roots:
        raise MirrorSegError(f"Move {path} into the folder that holds mirror_color_images/.")
    rows_of: dict[str, set[int]] = {}
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines()):
        for word in re.findall(r"[\w-]+", line):
            rows_of.setdefault(word, set()).add(number)
    return [
        _mirror3d_record(roots[0], image)
        for image in _mirror3d_images(roots[0])
        if set.intersection(*(rows_of.get(part, set()) for part in image.with_suffix("").parts))
    ]
