"""Decide, for each frame of a folder, whether its masks or a labelling tool's file count."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from mirror_seg_core.datasets.folders import Listing
from mirror_seg_core.datasets.labels.coco import read_coco
from mirror_seg_core.datasets.labels.cvat import read_cvat
from mirror_seg_core.datasets.labels.drawing import UNDECIDED, Drawing, DrawnLabels, meaning
from mirror_seg_core.datasets.labels.labelme import LabelmeFile, read_labelme
from mirror_seg_core.datasets.labels.marks import MODEL, SURFACES, Mark, mask_digest, read_mark
from mirror_seg_core.datasets.masks import read_binary
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import is_clutter

_EDITED = "edited"
_WARNINGS = {
    MODEL: "The masks of {} of {} frames are still the model's own, so the scores show only that "
    "it agrees with itself; correct them, or tick `checked` in labelme on those that are right.",
    SURFACES: "The masks of {} of {} frames are projected from a surfaces file, so the scores are "
    "only as right as that file and the poses.",
}


def origin_warnings(records: Collection[Record]) -> list[str]:
    """About the labels that no person has made, corrected or checked."""
    counts = Counter(record.origin for record in records)
    return [text.format(counts[k], len(records)) for k, text in _WARNINGS.items() if counts[k]]


class Drawings:
    """The labelling tools' files in one split. `classes` are the model's, without background."""

    def __init__(
        self, root: Path, listing: Listing, classes: Sequence[str], coco: Path | None = None
    ) -> None:
        """With `coco`, the folder's other COCO files are left alone."""
        self._classes = classes
        self._labelme: dict[str, LabelmeFile] = {}
        self._drawn: dict[str, Drawing] = {}
        """What people made or edited."""
        found: list[tuple[str, Drawing]] = read_cvat(root) + (read_coco(coco) if coco else [])
        others = {*listing.others, *root.glob("*"), *root.glob("[aA]nnotations/*")}
        for path in sorted(others):
            if path.suffix.lower() != ".json" or is_clutter(path) or path == coco:
                continue
            if file := read_labelme(path):
                self._labelme[path.stem] = file
                found += [] if file.is_untouched else [(path.stem, file)]
            elif not coco:
                found += read_coco(path)
        for name, drawing in found:
            self._add(name, drawing, listing)
        files = [*self._drawn.values(), *self._labelme.values()]
        labels = {label for file in files for label in file.used | file.offered}
        meant = {meaning(label, classes) for label in labels}
        self._labelled = [name for name in classes if name in meant] or classes[:1]

    def _add(self, name: str, drawing: Drawing, listing: Listing) -> None:
        if name not in listing.images:
            raise MirrorSegError(
                f"{drawing.path} labels the image {name!r}, which is missing; put it into image/, "
                "or remove its labels."
            )
        if (other := self._drawn.setdefault(name, drawing)) is not drawing:
            raise MirrorSegError(f"{other.path} and {drawing.path} both label {name}; keep one.")

    def __bool__(self) -> bool:
        return bool(self._drawn or self._labelme)

    def __contains__(self, name: str) -> bool:
        return name in self._drawn or name in self._labelme

    def leave_out_unlabelled(self, listing: Listing, roles: Sequence[str]) -> list[str]:
        """The names of the other images. labelme writes no file for an image that was skipped."""
        masked = {name for role in roles for name in listing.partners[role]}
        names = [name for name in listing.images if name in self or name in masked]
        if skipped := sorted(listing.images.keys() - set(names)):
            logging.getLogger(__name__).warning(
                "%d images have no labels and are left out, such as %s. To teach that one shows "
                "no mirror, save it without shapes.",
                *(len(skipped), listing.images[skipped[0]]),
            )
        return names

    def apply(self, record: Record) -> Record:
        """`record`, which has the frame's masks, with the labels that count and their origin."""
        export, drawing = self._labelme.get(record.name), self._drawn.get(record.name)
        files = dict(zip(self._classes, record.masks, strict=False)) | {UNDECIDED: record.ignore}
        origins = {
            name: _origin(path, export.exported_masks.get(name) if export else None)
            for name, path in files.items()
            if path
        }
        edited = [name for name, origin in origins.items() if origin == _EDITED]
        exported_ignore = origins.pop(UNDECIDED, None) not in (None, _EDITED)
        if export and any(files.get(name, True) is None for name in export.offered - {UNDECIDED}):
            drawing = drawing or export  # Its masks were removed.
        if drawing is None:
            is_a_persons = edited or None in origins.values() or (export and export.is_checked)
            origin = "" if is_a_persons else next(iter(origins.values())) or ""
            return replace(record, origin=origin, ignore_yields=exported_ignore and bool(edited))
        if clashing := [name for name in edited if name in self._labelled]:
            raise MirrorSegError(
                f"Both {drawing.path} and {files[clashing[0]]} were edited; remove the one that "
                "should not count."
            )
        drawn = DrawnLabels(drawing, record.image, self._classes)
        drawn.check()
        return replace(
            record,
            masks=tuple(drawing.path if n in self._labelled else files[n] for n in self._classes),
            drawn=drawn,
            ignore=None if exported_ignore else record.ignore,
            origin=export.origin if export and drawing is export else "",
        )


def _origin(mask: Path, noted: Mark | None) -> str | None:
    """None if it was not exported. Editors may drop its own mark, so labelme's file notes it."""
    known = [mark for mark in (read_mark(mask), noted) if mark]
    if not known:
        return None
    digest = mask_digest(read_binary(mask))
    return next((mark.origin for mark in known if mark.digest == digest), _EDITED)
