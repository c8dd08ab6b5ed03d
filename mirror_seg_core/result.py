"""What a frame is answered with."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from mirror_seg_core.geometry.surfaces import Surface


@dataclass(frozen=True)
class Result:
    """Images at the depth image's size. Without depth, at the colour image's, with no depths."""

    mask: np.ndarray
    probability: np.ndarray
    filtered_depth: np.ndarray | None = None
    repaired_depth: np.ndarray | None = None
    surfaces: list[Surface] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)
    """Text for a person, by cause."""
