"""Exported labels carry a mark, which tells who made them and whether they were edited since.

It is inside each file, so it survives when frames are copied, renamed or sorted into splits.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from mirror_seg_core.files import atomic, image_header

KEY = "mirror_seg"
MODEL, SURFACES = "model", "surfaces"
"""Origins: the model's own answer, and a surfaces file projected into the view."""


class Mark(NamedTuple):
    origin: str
    digest: str
    """Of the content as it was exported."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def mask_digest(mask: np.ndarray) -> str:
    return digest(np.packbits(mask).tobytes())


def write_marked_mask(path: Path, mask: np.ndarray, origin: str) -> None:
    text = PngImagePlugin.PngInfo()
    text.add_text(KEY, f"{origin} {mask_digest(mask)}")
    with atomic(path) as scratch:
        Image.fromarray(mask.astype(np.uint8) * 255).save(scratch, "PNG", pnginfo=text)


def read_mark(mask: Path) -> Mark | None:
    words = str(image_header(mask).info.get(KEY, "")).split()
    return Mark(*words) if len(words) == len(Mark._fields) else None
