"""What a replay saw, gathered into one finding for each surface, near-miss or sighting."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from mirror_seg_core.detection.detector import Detections
from mirror_seg_core.detection.orientation import rotate
from mirror_seg_core.frame import Frame, intrinsics_or_usual
from mirror_seg_core.geometry.region import Region, describe_surfaces
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.reports import pictures
from mirror_seg_core.reports.pages import embedded

MOST_FINDINGS = 200
"""In one list. Beyond it the weakest goes, which bounds the memory."""
_SMALLEST_SHARE = 0.002
"""Of the image."""
_PICTURE_HEIGHT = 240
_CUT_OFF_WORTH, _UNMEASURED_WORTH = 0.4, 0.5
"""Of a picture whose edge cuts the surface off, and of one that does not measure its plane."""
_BETTER_BY = 1.15
_FLEETING_WORTH = 0.02
"""A near-miss in one frame, with a smaller picture than this, is not worth a row."""


@dataclass(frozen=True)
class Sight:
    """One surface in one frame, whose depth is registered to its picture."""

    surface: Surface
    """What is visible of it, in the optical frame."""
    frame: Frame
    rotation: int
    time_s: float
    detections: Detections | None

    @cached_property
    def polygon(self) -> np.ndarray:
        """(n, 2), from 0 to 1 across the image."""
        shape = np.asarray(self.frame.depth).shape
        points = self.surface.outline @ intrinsics_or_usual(self.frame.intrinsics, shape).matrix.T
        return ((points[:, :2] / points[:, 2:] + 0.5) / shape[::-1]).astype(np.float32)

    @cached_property
    def share(self) -> float:
        return cv2.contourArea(self.polygon)

    @property
    def is_visible(self) -> bool:
        return self.share > _SMALLEST_SHARE

    @property
    def distance_m(self) -> float:
        return float(np.linalg.norm(self.surface.outline.mean(0)))

    @property
    def worth(self) -> float:
        """As a picture: best if the surface fills a third of it, and all its edges show."""
        is_whole = np.abs(self.polygon - 0.5).max() < 0.49
        worth = self.share * (1.05 - self.share) ** 2 * (1 if is_whole else _CUT_OFF_WORTH)
        return worth * (1 if self.surface.confidence else _UNMEASURED_WORTH)

    @property
    def probability(self) -> float:
        """The network's highest within it."""
        if self.detections is None:
            return 0.0
        probability = self.detections.probability
        inside = np.zeros(probability.shape, np.uint8)
        cv2.fillConvexPoly(inside, self._pixels(probability.shape), 1)
        return float(probability[inside > 0].max(initial=0))

    def _pixels(self, shape: tuple[int, ...]) -> np.ndarray:
        return (self.polygon * shape[1::-1]).astype(np.int32)

    def picture(self) -> str:
        """Colour and the sensor's depth, upright and with the outline, as a data URL."""
        panels, (height, width) = [], self.frame.rgb.shape[:2]
        size = round(_PICTURE_HEIGHT * width / height), _PICTURE_HEIGHT
        for image in (self.frame.rgb, pictures.colour_depth(np.asarray(self.frame.depth))):
            panel = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            colour = pictures.SURFACE_COLOURS[self.surface.kind]
            cv2.polylines(panel, [self._pixels(panel.shape)], True, colour, 2, cv2.LINE_AA)
            panels.append(rotate(panel, self.rotation))
        return embedded(np.hstack(panels))


def surfaces_of(regions: list[Region], frame: Frame) -> Iterator[Surface]:
    """Those that detected regions show, in the optical frame."""
    if regions:
        yield from describe_surfaces(regions, np.ones(np.asarray(frame.depth).shape, bool))


@dataclass(eq=False)
class Finding:
    kind: str
    first_s: float = math.inf
    last_s: float = -math.inf
    frames: int = 0
    nearest_m: float = math.inf
    farthest_m: float = 0.0
    probability: float = 0.0
    """The network's highest."""
    was_flagged: bool = False
    picture: str = ""
    picture_s: float = 0.0
    worth: float = 0.0
    corners: np.ndarray = field(default_factory=lambda: np.zeros((4, 3)))
    """Of its rectangle: in the TF frame `frame`, or without one in its picture's optical frame."""
    seen_from: np.ndarray = field(default_factory=lambda: np.zeros(3))
    frame: str | None = None
    last_polygon: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.float32))

    def add(self, sight: Sight) -> bool:
        """Whether this is now its best picture."""
        self.frames += sight.time_s != self.last_s
        self.first_s, self.last_s = min(self.first_s, sight.time_s), sight.time_s
        self.nearest_m = min(self.nearest_m, sight.distance_m)
        self.farthest_m = max(self.farthest_m, sight.distance_m)
        self.probability = max(self.probability, sight.probability)
        self.last_polygon = sight.polygon
        if is_best := sight.worth > _BETTER_BY * self.worth:
            self.picture, self.picture_s, self.worth = sight.picture(), sight.time_s, sight.worth
        return is_best

    def absorb(self, other: Finding) -> None:
        """Take in another finding of the same thing. The better picture brings its place."""
        best = max(self, other, key=lambda each: each.worth)
        for name in ("picture", "picture_s", "worth", "corners", "seen_from", "frame"):
            setattr(self, name, getattr(best, name))
        for name in ("last_s", "farthest_m", "probability", "was_flagged"):
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        self.first_s = min(self.first_s, other.first_s)
        self.nearest_m = min(self.nearest_m, other.nearest_m)
        self.frames += other.frames

    @property
    def is_fleeting(self) -> bool:
        return self.frames == 1 and self.worth < _FLEETING_WORTH

    @property
    def strength(self) -> float:
        return self.probability * math.sqrt(self.frames * self.worth)


class Findings(list[Finding]):
    """At most `MOST_FINDINGS`."""

    dropped = 0

    def find_or_add(self, new: Finding, is_same: Callable[[Finding], bool]) -> Finding:
        if known := next((each for each in reversed(self) if is_same(each)), None):
            return known
        if len(self) == MOST_FINDINGS:
            self.remove(min(self, key=lambda each: each.strength))
            self.dropped += 1
        self.append(new)
        return new
