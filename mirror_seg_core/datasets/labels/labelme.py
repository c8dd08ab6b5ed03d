"""labelme's files: one JSON file beside each image. Its library needs Qt, so it is not used."""

from __future__ import annotations

import base64
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from mirror_seg_core.datasets.labels import marks
from mirror_seg_core.datasets.labels.drawing import (
    Drawing,
    Size,
    checked_points,
    read_json,
    reading,
)
from mirror_seg_core.datasets.labels.marks import Mark
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic

_VERSION = "5.0.0"
"""Of labelme, whose format is written."""
_CHECKED = "checked"
"""The flag by which a person says that an export is right as it is."""
_HOLE = "_background_"
_AREAS = ("polygon", "oriented_rectangle", "rectangle", "circle", "mask")
_OUTLINE_TOLERANCE, _SMALLEST_SIDE = 0.003, 0.008
"""As shares of the image's longer side."""


@dataclass(frozen=True)
class LabelmeFile(Drawing):
    exported_masks: Mapping[str, Mark]
    """The marks of the masks that were exported with it, by class."""
    is_untouched: bool
    """Whether it is an export whose shapes are as they were."""
    is_checked: bool

    @property
    def origin(self) -> str:
        """Empty once a person has changed or checked it."""
        is_own = self.is_untouched and not self.is_checked
        return next((mark.origin for mark in self.exported_masks.values() if is_own), "")

    def layers(self, size: Size) -> Iterator[tuple[str, np.ndarray]]:
        for shape in read_json(self.path)["shapes"]:
            yield shape["label"], _pixels(shape, size)


def read_labelme(path: Path) -> LabelmeFile | None:
    """None for JSON of another kind."""
    content = read_json(path)
    if "shapes" not in content:
        return None
    with reading(path):
        shapes, exported = content["shapes"], content.get(marks.KEY, {})
        if lines := [shape for shape in shapes if _kind(shape) not in _AREAS]:
            raise MirrorSegError(
                f"{path} has a {_kind(lines[0])!s:.40} labelled {lines[0]['label']!r:.60}, "
                "which has no area; draw a polygon in its place."
            )
        width, height = content.get("imageWidth"), content.get("imageHeight")
        masks = exported.get("masks", {})
        return LabelmeFile(
            path,
            (int(width), int(height)) if width and height else None,
            frozenset(str(shape["label"]) for shape in shapes),
            frozenset(masks),
            {name: Mark(exported["origin"], digest) for name, digest in masks.items()},
            _digest(shapes) == exported.get("shapes"),
            bool((content.get("flags") or {}).get(_CHECKED)),
        )


def _kind(shape: Mapping[str, Any]) -> str:
    return shape.get("shape_type") or "polygon"


def _digest(shapes: list[dict[str, Any]]) -> str:
    """The same after labelme has saved the file without a change."""
    drawn = [(s["label"], _kind(s), checked_points(s["points"]).round(1).tolist()) for s in shapes]
    return marks.digest(json.dumps(drawn).encode())


def _pixels(shape: Mapping[str, Any], size: Size) -> np.ndarray:
    points, kind, canvas = checked_points(shape["points"]), _kind(shape), Image.new("L", size)
    pen = ImageDraw.Draw(canvas)
    if kind == "mask":
        patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")
        left, top = points.min(0).round().astype(int).tolist()
        canvas.paste(patch, (left, top))
    elif kind == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], fill=1)
    elif kind == "rectangle":
        pen.rectangle([*points.min(0), *points.max(0)], fill=1)
    elif len(points) > 2:
        pen.polygon(points.ravel().tolist(), fill=1)
    return np.array(canvas) > 0


def write_labelme(
    image: Path,
    outlined: Mapping[str, np.ndarray],
    masks: Mapping[str, np.ndarray],
    origin: str,
) -> None:
    """Beside `image`, with polygons round the pixels of each label in `outlined`.

    `masks` are those exported with it, whose later edits can then be told.
    """
    shapes = [
        {"label": label, "points": points.tolist(), "shape_type": "polygon", "flags": {}}
        for label, points in _polygons(outlined)
    ]
    height, width = next(iter(masks.values())).shape
    digests = {name: marks.mask_digest(mask) for name, mask in masks.items()}
    content = {
        "version": _VERSION,
        "flags": {_CHECKED: False},
        "shapes": shapes,
        "imagePath": image.name,
        "imageData": None,
        "imageHeight": height,
        "imageWidth": width,
        marks.KEY: {"origin": origin, "shapes": _digest(shapes), "masks": digests},
    }
    with atomic(image.with_suffix(".json")) as scratch:
        scratch.write_text(json.dumps(content))


def _polygons(outlined: Mapping[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Largest first. Polygons have no holes, so a hole is a later one that covers them."""
    layers = {**outlined, _HOLE: ~np.logical_or.reduce(list(outlined.values()))}
    side = max(layers[_HOLE].shape)
    outlines = []
    for label, mask in layers.items():
        contours, tree = cv2.findContours(
            mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        outlines += [(label, c) for k, c in enumerate(contours) if tree[0, k, 3] < 0]
    covered = np.zeros(layers[_HOLE].shape, np.uint8)
    for label, contour in sorted(outlines, key=lambda each: -cv2.contourArea(each[1])):
        if cv2.contourArea(contour) < (_SMALLEST_SIDE * side) ** 2:
            break
        column, row = contour[0, 0]
        points = cv2.approxPolyDP(contour, _OUTLINE_TOLERANCE * side, closed=True)[:, 0]
        if len(points) > 2 and (label != _HOLE or covered[row, column]):
            cv2.fillPoly(covered, [contour], int(label != _HOLE))
            yield label, points.astype(float)
