"""COCO JSON: one file for all images, with polygons or run lengths."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from mirror_seg_core.datasets.labels.drawing import (
    Drawing,
    Size,
    checked_points,
    read_json,
    reading,
)
from mirror_seg_core.errors import MirrorSegError


@dataclass(frozen=True)
class CocoImage(Drawing):
    segmentations: Sequence[tuple[str, Any]]

    def layers(self, size: Size) -> Iterator[tuple[str, np.ndarray]]:
        for label, segmentation in self.segmentations:
            yield label, _pixels(segmentation, size)


def read_coco(path: Path) -> list[tuple[str, Drawing]]:
    """The drawing of each image, with its name without the suffix. None for other JSON."""
    content = read_json(path)
    if not {"images", "annotations", "categories"} <= content.keys():
        return []
    with reading(path):
        labels = {each["id"]: str(each["name"]) for each in content["categories"]}
        drawn = defaultdict(list)
        for each in content["annotations"]:
            if not each.get("segmentation"):
                raise MirrorSegError(
                    f"Annotation {each.get('id')!r:.40} of {path} is only a box; draw a polygon "
                    "or a mask, and export with segmentations."
                )
            drawn[each["image_id"]].append((labels[each["category_id"]], each["segmentation"]))
        if strays := drawn.keys() - {image["id"] for image in content["images"]}:
            raise ValueError(f"it annotates the image {strays.pop()!r}, and does not list it")
        offered, drawings = frozenset(labels.values()), []
        for image in content["images"]:
            shapes, size = drawn[image["id"]], (int(image["width"]), int(image["height"]))
            drawing: Drawing = CocoImage(path, size, frozenset(dict(shapes)), offered, shapes)
            drawings.append((PureWindowsPath(image["file_name"]).stem, drawing))
    return drawings


def _pixels(segmentation: Any, size: Size) -> np.ndarray:
    from pycocotools import mask as codec

    width, height = size
    if isinstance(segmentation, list):
        # The library would take four numbers for a box.
        outlines = [checked_points(each).ravel().tolist() for each in segmentation if len(each) > 4]
        if not outlines:
            return np.zeros((height, width), bool)
        runs = codec.merge(codec.frPyObjects(outlines, height, width))
    elif list(segmentation["size"]) != [height, width]:
        raise ValueError("its run lengths are for an image of another size")
    elif isinstance(segmentation["counts"], list):
        if sum(segmentation["counts"]) != width * height:
            raise ValueError("its run lengths do not add up to the image")
        runs = codec.frPyObjects(segmentation, height, width)
    else:
        runs = segmentation
    pixels = codec.decode(runs) > 0
    if np.count_nonzero(pixels) != codec.area(runs):
        raise ValueError("its run lengths do not add up to the image")
    return pixels
