"""Put a frame's result together, with its warnings."""

from __future__ import annotations

import cv2
import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame
from mirror_seg_core.geometry.region import describe_surfaces
from mirror_seg_core.mapping.projection import Hits
from mirror_seg_core.result import Result

_BLIND = (
    "The picture is {}, so new mirrors may be missed; known ones are kept and nothing is cleared. "
    "Check the light, the exposure and the lens."
)
_NO_BORDER = (
    "A mirror has no measured border, so it is put at its last known plane or at a guess; "
    "back away to see its edge."
)


def result_without_depth(frame: Frame, detections: Detections | None) -> Result:
    if detections is None:
        raise MirrorSegError("A frame without depth cannot be answered from the map; detect on it.")
    size = frame.rgb.shape[1], frame.rgb.shape[0]
    probability = cv2.resize(detections.probability, size)
    return Result(detections.mask(size), probability, warnings=_warnings(detections))


def result_with_depth(
    frame: Frame, images: tuple[np.ndarray, np.ndarray, np.ndarray], hits: Hits
) -> Result:
    """`images` are the mask and both depths."""
    mask, filtered, repaired = images
    warnings = {**_warnings(hits.detections), **hits.warnings}
    if any(region.border is None and region.pixels.any() for region in hits.regions):
        warnings["no border"] = _NO_BORDER
    if hits.detections:
        probability = cv2.resize(hits.detections.probability, mask.shape[::-1])
    else:
        probability = np.zeros(mask.shape, np.float32)
    surfaces = describe_surfaces(hits.regions, mask) if frame.intrinsics else []
    return Result(mask, probability, filtered, repaired, surfaces, warnings)


def _warnings(detections: Detections | None) -> dict[str, str]:
    return {"blind": _BLIND.format(detections.blind)} if detections and detections.blind else {}
