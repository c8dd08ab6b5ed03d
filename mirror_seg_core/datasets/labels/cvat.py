"""CVAT's "Segmentation mask" export: masks in colours, and `labelmap.txt`, which names those."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from mirror_seg_core.datasets.folders import MASK_NAMES, subfolder
from mirror_seg_core.datasets.labels.drawing import BACKGROUND, Drawing, Size, reading
from mirror_seg_core.datasets.masks import painted_pixels
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import IMAGE_SUFFIXES, decode_image, is_clutter

LABEL_MAP = "labelmap.txt"
_LINE = re.compile(r"(.*?)\s*:\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*(:.*)?")
_PLACES = np.array([1, 1 << 8, 1 << 16], np.int32)
"""Pack blue, green and red into one number."""
_TRANSPARENT = -1


@dataclass(frozen=True)
class ColourMask(Drawing):
    labels: Mapping[int, str]
    """Of the packed colours that it holds."""

    def layers(self, size: Size) -> Iterator[tuple[str, np.ndarray]]:
        if self.labels:
            colours = _read_colours(self.path)
            yield from ((label, colours == colour) for colour, label in self.labels.items())


def masks_folder(root: Path) -> Path | None:
    """The folder whose colours the label map names. It may be a plain set's `mask/`."""
    if not (root / LABEL_MAP).is_file():
        return None
    return subfolder(root, ("SegmentationClass", *MASK_NAMES))


def read_cvat(root: Path) -> list[tuple[str, Drawing]]:
    """The drawing of each image, with its name without the suffix."""
    if not (folder := masks_folder(root)):
        if subfolder(root, ("SegmentationClass",)):
            raise MirrorSegError(f"{root} lacks {LABEL_MAP}; unpack the whole export there.")
        return []
    named = _read_label_map(root / LABEL_MAP)
    offered, drawings = frozenset(named.values()), list[tuple[str, Drawing]]()
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in IMAGE_SUFFIXES or is_clutter(path):
            continue
        colours = _read_colours(path)
        starts_a_run = np.diff(colours.ravel(), prepend=_TRANSPARENT - 1) != 0
        present = np.unique(colours.ravel()[starts_a_run]).tolist()
        if unknown := [colour for colour in present if colour not in named]:
            rgb = ",".join(map(str, unknown[0].to_bytes(3, "big")))
            raise MirrorSegError(
                f"{path} has the colour {rgb}, which {root / LABEL_MAP} does not name; add a line "
                f"such as `mirror:{rgb}::`, or paint it over without soft edges."
            )
        labels, size = {colour: named[colour] for colour in present}, colours.shape[::-1]
        drawing = ColourMask(path, (size[0], size[1]), frozenset(labels.values()), offered, labels)
        drawings.append((path.stem, drawing))
    # Some versions write no mask for an image without shapes, and only list it.
    masked = dict(drawings).keys()
    for listing in sorted(root.glob("ImageSets/Segmentation/*.txt")):
        with reading(listing):
            lines = listing.read_text("utf-8-sig").splitlines()
        names = {PurePosixPath(line.strip(' "')).name for line in lines} - masked - {""}
        empty = ColourMask(listing, None, frozenset(), offered, {})
        drawings += [(name, empty) for name in sorted(names)]
    return drawings


def _read_label_map(path: Path) -> dict[int, str]:
    named: dict[int, str] = {}
    with reading(path):
        lines = path.read_text("utf-8-sig").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match or max(bgr := [int(value) for value in match.group(4, 3, 2)]) > 255:
            raise MirrorSegError(f"{path}, line {number}: write it like `mirror:255,0,200::`.")
        if named.setdefault(colour := int(_PLACES @ bgr), match[1]) != match[1]:
            raise MirrorSegError(
                f"{path} gives {named[colour]!r} and {match[1]!r} one colour; give each its own, "
                "and export again."
            )
    return {0: BACKGROUND, _TRANSPARENT: BACKGROUND} | named


def _read_colours(path: Path) -> np.ndarray:
    colours = decode_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) @ _PLACES
    if (painted := painted_pixels(path)) is not None:
        colours[~painted] = _TRANSPARENT
    return colours
