"""Turn mask files, as people save them, into class indices."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import read_unchanged

IGNORE = 255


def read_binary(path: Path) -> np.ndarray:
    """Foreground of a 0/1, 0/255, instance-id, palette or colour mask with a black background."""
    mask = read_unchanged(path)
    if mask.ndim == 3:
        foreground = mask.max(2) >= 32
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
