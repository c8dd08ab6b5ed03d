"""Bring a result back from the pinhole frames into the pixels that the depth image came in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from mirror_seg_core.frame import Frame
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.distortion import Calibration, redistort
from mirror_seg_core.geometry.registration import Registration
from mirror_seg_core.geometry.rigid import invert, transform_points
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.messages.decoded_frames import DecodedFrame
from mirror_seg_core.result import Result


@dataclass(frozen=True)
class _Warped:
    """Flagged pixels and their surface's depth, which the depth rules take as they do a region."""

    window: tuple[slice, slice]
    pixels: np.ndarray
    surface: np.ndarray
    margin: None = None

    def surface_depth(self, *_: object) -> np.ndarray:
        return self.surface


def _hit(mask: np.ndarray, surface: np.ndarray) -> _Warped:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    return _Warped(window, mask[window], surface[window])


def _applied(result: Result, frame: Frame, hits: list[_Warped]) -> Result:
    """The rules are applied anew, so that they hold for the frame's own measurements."""
    regions: list[Any] = [hit for hit in hits if hit.pixels.size]
    mask, filtered, repaired = apply_depth_rules(np.asarray(frame.depth), regions, frame.raw_depth)
    return replace(result, mask=mask, filtered_depth=filtered, repaired_depth=repaired)


def distorted(decoded: DecodedFrame, lens: Calibration, result: Result) -> Result:
    """For `decoded.sent`, from the result for `decoded.frame`."""
    mask = redistort(result.mask.view(np.uint8), lens).view(bool)
    hits = [_hit(mask, redistort(np.asarray(result.repaired_depth), lens))] if mask.any() else []
    result = replace(result, probability=redistort(result.probability, lens))
    return _applied(result, decoded.sent, hits)


def _moved(surface: Surface, matrix: np.ndarray) -> Surface:
    normal = matrix[:3, :3] @ surface.normal
    offset = surface.offset - float(normal @ matrix[:3, 3])
    outline = transform_points(matrix, surface.outline)
    return replace(surface, normal=normal, offset=offset, outline=outline)


def unregistered(
    decoded: DecodedFrame, registration: Registration, known: Result, seen: Result | None
) -> Result:
    """For `decoded.frame`: what is `known` along its rays, and `seen` in `decoded.registered`."""
    depth = np.asarray(decoded.frame.depth)
    hits = [_hit(known.mask, np.asarray(known.repaired_depth))]
    result = replace(known, probability=registration.to_depth_view(known.probability, depth))
    if seen and seen.mask.any():
        window, pixels, metres = registration.surfaces_to_depth_view(
            seen.mask, np.asarray(seen.repaired_depth)
        )
        if depth.dtype == np.uint16:
            metres = (1000 * metres + 0.5).clip(1, 65534).astype(np.uint16)
        hits.append(_Warped(window, pixels, metres))
        ids, back = {surface.id for surface in known.surfaces}, invert(registration.depth_to_colour)
        new = [_moved(surface, back) for surface in seen.surfaces if surface.id not in ids]
        result = replace(result, surfaces=known.surfaces + new)
    return _applied(replace(result, warnings=(seen or known).warnings), decoded.frame, hits)


def picture(decoded: DecodedFrame) -> np.ndarray:
    """The colour picture in the geometry of `decoded.sent`'s depth; black beyond its own view."""
    if decoded.registration is None:
        return decoded.sent.rgb
    rgb = decoded.registration.to_depth_view(
        decoded.registered.rgb, np.asarray(decoded.frame.depth)
    )
    return redistort(rgb, decoded.lens) if decoded.lens else rgb
