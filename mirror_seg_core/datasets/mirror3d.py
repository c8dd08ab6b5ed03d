"""Mirror3D: a root for each of its sources, and one CSV that lists all of that source's splits."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from mirror_seg_core.datasets.folders import subfolder
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.datasets.tables import frame_id, read_table
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import files_by_stem

_IMAGES = "mirror_color_images"
_MASKS = ("mirror_instance_mask_precise", "mirror_instance_mask_coarse")
_SOURCES = ("nyu", "scannet", "mp3d")
_TABLE = re.compile(r"(?P<file>.*\.csv)(:(?P<split>[^/]+))?", re.IGNORECASE)
_MATTERPORT_NAME = re.compile(r"_i(\d_\d)$")


def find_mirror3d(path: Path) -> list[Record] | None:
    """From a source's root, its CSV, or `FILE.csv:SPLIT`. None if `path` is none of these."""
    if (match := _TABLE.fullmatch(str(path))) and Path(match["file"]).is_file():
        return _listed(Path(match["file"]), match["split"])
    if not (path / _IMAGES).is_dir():
        return None
    for table in sorted(path.glob("*.csv")):
        rows = []
        with suppress(MirrorSegError):
            rows = read_table(table, "sample_id")
        _check_split(table, rows, None)
    return [_record(path, image) for image in _images(path)]


def _images(root: Path) -> list[Path]:
    """Relative to the colour folder."""
    images = root / _IMAGES
    folders = [images, *(scene for scene in sorted(images.iterdir()) if scene.is_dir())]
    return [file.relative_to(images) for f in folders for file in files_by_stem(f).values()]


def _record(root: Path, image: Path) -> Record:
    """The refined depth comes from the labels, and is never read."""
    depth_name, matterport = _MATTERPORT_NAME.subn(r"_d\1", image.stem)
    mask = (subfolder(root, _MASKS) or root / _MASKS[0]) / image.with_suffix(".png")
    record = Record(
        str(image.with_suffix("")),
        root / _IMAGES / image,
        (mask,),
        root / "raw_sensorD" / image.parent / f"{depth_name}.png",
        units_per_metre=4000 if matterport else 1000,
        group=image.parent.name or image.stem,
    )
    for path in record.files:
        if not path.is_file():
            raise MirrorSegError(f"{path} is missing; link it as Mirror3D's set-up describes.")
    return record


def _root_of(table: Path) -> Path:
    """A folder above the table, or one beside those that the table is named after."""
    sources = [name for name in _SOURCES if name in table.stem.lower()]
    for parent in table.absolute().parents:
        for root in (*(parent / name for name in sources), parent):
            if (root / _IMAGES).is_dir():
                return root
    raise MirrorSegError(f"Move {table} into the folder that holds {_IMAGES}/.")


def _check_split(table: Path, rows: list[dict[str, str]], split: str | None) -> None:
    splits = sorted({row.get("split", "").lower() for row in rows} - {""})
    if split is None and len(splits) > 1:
        raise MirrorSegError(
            f"{table} holds the splits {', '.join(splits)}; name one, as in {table}:{splits[-1]}."
        )
    if split is not None and split.lower() not in splits:
        raise MirrorSegError(f"{table} has no split {split!r}; choose from {splits}.")
    if splits and (blank := [row["sample_id"] for row in rows if not row["split"]]):
        raise MirrorSegError(f"{table} gives no split for the sample {blank[0]}; add it.")


def _listed(table: Path, split: str | None) -> list[Record]:
    """A frame has a row for each of its mirrors. NYU's files have no folders for scenes."""
    rows, root = read_table(table, "sample_id"), _root_of(table)
    _check_split(table, rows, split)
    images = {(image.parent.name, frame_id(image.stem)): image for image in _images(root)}
    found, missing = set(), {}
    for row in rows:
        if split is None or row["split"].lower() == split.lower():
            scene, name = row.get("scene_id") or row.get("house_id", ""), frame_id(row["sample_id"])
            if image := images.get((scene, name)) or images.get(("", name)):
                found.add(image)
            else:
                missing[scene, name] = f"{row['sample_id']} of {scene or 'no scene'}"
    if missing:
        raise MirrorSegError(
            f"{root / _IMAGES} lacks {len(missing)} of the frames in {table}, such as "
            f"{next(iter(missing.values()))}; link them as Mirror3D's set-up describes."
        )
    return [_record(root, image) for image in sorted(found)]
