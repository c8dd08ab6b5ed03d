"""What a person drew on one image in a labelling tool, whatever its file format."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mirror_seg_core.datasets.masks import IGNORE
from mirror_seg_core.errors import MirrorSegError, summary
from mirror_seg_core.files import image_header
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR

BACKGROUND, UNDECIDED = "background", "ignore"
MAX_JSON_BYTES = 1_000_000_000
FARTHEST_POINT_PX = 100_000
Size = tuple[int, int]
"""Width and height."""

_EXIF_ORIENTATION = 0x0112
_AS_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
"""What undoes each EXIF orientation. Those from 5 swap width and height."""


@dataclass(frozen=True)
class Drawing(ABC):
    path: Path
    size: Size | None
    """Of the image that it was drawn on, if the file says."""
    used: frozenset[str]
    """The labels of its shapes."""
    offered: frozenset[str]
    """Further labels that the person had to choose from, which therefore are not in the image."""

    @abstractmethod
    def layers(self, size: Size) -> Iterator[tuple[str, np.ndarray]]:
        """Labels with their pixels. A later one covers an earlier one."""


def meaning(label: str, classes: Collection[str]) -> str | None:
    """The class of a label such as "Mirror", "mirrors", "mirror_2" or "_background_"."""
    known = {name.lower(): name for name in (MIRROR, GLASS, BACKGROUND, UNDECIDED, *classes)}
    word = label.strip(" _\t\xa0").lower()
    unnumbered = re.sub(r"[ _-]*\d+$", "", word)
    forms = word, unnumbered, unnumbered.removesuffix("s")
    return next((known[form] for form in forms if form in known), None)


@dataclass(frozen=True)
class DrawnLabels:
    """A drawing on its image. `classes` are the model's, without the background."""

    drawing: Drawing
    image: Path
    classes: Sequence[str]

    def check(self) -> None:
        labels = sorted(self.drawing.used)
        if unknown := [label for label in labels if meaning(label, self.classes) is None]:
            names = ", ".join(dict.fromkeys((*self.classes, BACKGROUND)))
            raise MirrorSegError(
                f"{self.drawing.path} has the unknown label {unknown[0][:60]!r}; "
                f"rename it to {names} or {UNDECIDED}."
            )
        self._view()

    def _view(self) -> tuple[Size, Image.Transpose | None]:
        """The size that was drawn on, and the turn from there to the pixels as stored.

        The tools show a photo as its EXIF orientation says.
        """
        header = image_header(self.image)
        exif = Image.Exif()
        exif.load(header.info.get("exif", b""))
        orientation = exif.get(_EXIF_ORIENTATION, 1)
        width, height = header.size
        shown = (height, width) if orientation in range(5, 9) else (width, height)
        size = self.drawing.size or shown
        if size not in (shown, header.size):
            raise MirrorSegError(
                f"{self.drawing.path} was drawn on {size[0]}x{size[1]} pixels but {self.image} is "
                f"{width}x{height}; use the images that were labelled."
            )
        return size, _AS_STORED.get(orientation) if size == shown else None

    def read(self) -> np.ndarray:
        """Class indices. A class that the model lacks is background."""
        size, turn = self._view()
        indices: dict[str | None, int] = {name: k for k, name in enumerate(self.classes, 1)}
        indices[UNDECIDED] = IGNORE
        labels = np.zeros(size[::-1], np.uint8)
        with reading(self.drawing.path):
            for label, pixels in self.drawing.layers(size):
                labels[pixels] = indices.get(meaning(label, self.classes), 0)
        return labels if turn is None else np.array(Image.fromarray(labels).transpose(turn))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a damaged label file causes becomes one line."""
    try:
        yield
    except MirrorSegError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, OSError) as error:
        raise MirrorSegError(
            f"{path} is damaged ({summary(error, 100)}); save it again, or move it out."
        ) from error


def read_json(path: Path) -> dict[str, Any]:
    """Empty if it holds anything but an object."""
    if path.stat().st_size > MAX_JSON_BYTES:
        raise MirrorSegError(f"{path} is over {MAX_JSON_BYTES / 1e9:g} GB; split the data set.")
    with reading(path):
        try:
            content = json.loads(path.read_bytes())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
    return content if isinstance(content, dict) else {}


def checked_points(values: Any) -> np.ndarray:
    """(n, 2) pixels, from pairs or from a flat list."""
    points = np.array(values, float).reshape(-1, 2)
    if not (np.abs(points) <= FARTHEST_POINT_PX).all():
        raise ValueError("a point lies far outside the image")
    return points
