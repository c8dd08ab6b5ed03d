"""Turn mask files, as people save them, into class indices."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import decode_image, image_header, read_unchanged

IGNORE = 255
_DARK, _OTHER_COLOUR = 32, 48
"""In 8-bit levels: below the first a colour is black, and beyond the second it is another one."""
_SOLID = np.ones((5, 5), np.uint8)


def painted_pixels(path: Path) -> np.ndarray | None:
    """Where an image is not transparent; None if that is everywhere."""
    image = decode_image(path, cv2.IMREAD_UNCHANGED) if _may_be_transparent(path) else None
    if image is None or image.shape[2:] != (4,):
        return None
    painted = image[..., 3] > image[..., 3].max() // 2
    return None if painted.all() else painted


def _may_be_transparent(path: Path) -> bool:
    header = image_header(path)
    return bool({"A", "P"} & set(header.mode)) or "transparency" in header.info


def check_one_colour(path: Path) -> None:
    """Several colours may stand for several classes, of which only one is the folder's."""
    if image_header(path).mode not in ("RGB", "RGBA", "P", "PA"):
        return
    mask = read_unchanged(path)
    if mask.ndim == 2:
        return
    flat = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, _SOLID).max(2) < _DARK
    colours = mask[flat & read_binary(path) & (mask.max(2) >= _DARK)].astype(int)
    if len(others := colours[np.abs(colours - colours[:1]).max(1) > _OTHER_COLOUR]):
        first, second = (",".join(map(str, bgr[::-1])) for bgr in (colours[0], others[0]))
        raise MirrorSegError(
            f"{path} has the colours {first} and {second}; name each in a file labelmap.txt "
            f"beside {path.parent.name}/, in lines such as `mirror:{first}::`."
        )


def read_binary(path: Path) -> np.ndarray:
    """Foreground of a 0/1, 0/255, instance-id, palette or colour mask.

    The background is black or transparent. On a transparent one, black paint alone also counts.
    """
    mask = read_unchanged(path)
    if (painted := painted_pixels(path)) is not None:
        mask[~painted] = 0
        if not mask.any():
            return painted
    if mask.ndim == 3:
        foreground = mask.max(2) >= _DARK
        if foreground.all() and (mask != mask[0, 0]).any():
            raise MirrorSegError(f"{path} has several colours and no black; make the background 0.")
        return foreground
    peak = int(mask.max())
    if peak == 255 and (mask == 1).any() and np.isin(mask, (0, 1, 255)).all():
        raise MirrorSegError(f"{path} holds both 1 and 255; use one of them for the foreground.")
    # Bright masks may have soft or JPEG edges; dark ones hold ids.
    return mask > (peak // 2 if peak >= 128 else 0)


def foreground(labels: np.ndarray) -> np.ndarray:
    """Where there is a class other than the background."""
    return (labels > 0) & (labels != IGNORE)


def read_trans10k(path: Path) -> np.ndarray:
    """Black is background (0), red is things (1) and white is stuff (2)."""
    bright = np.atleast_3d(read_unchanged(path) > 127)
    return np.add(bright.any(2), bright.all(2), dtype=np.uint8)
