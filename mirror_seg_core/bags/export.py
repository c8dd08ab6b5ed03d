"""Write some of a replay's frames as a data set, with labels to use or to correct."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.bags.camera import Problems
from mirror_seg_core.bags.playback import ReplayedFrame
from mirror_seg_core.bags.projected_labels import (
    Masks,
    ProjectedLabels,
    distance_to,
    without_specks,
)
from mirror_seg_core.bags.sinks import Sink
from mirror_seg_core.bags.truth import frame_name
from mirror_seg_core.bags.variety import VariedChoice, describe
from mirror_seg_core.datasets.labels.drawing import UNDECIDED
from mirror_seg_core.datasets.labels.labelme import write_labelme
from mirror_seg_core.datasets.labels.marks import MODEL, SURFACES, write_marked_mask
from mirror_seg_core.detection.detector import Detector
from mirror_seg_core.detection.orientation import find_upright, rotate
from mirror_seg_core.files import write_depth, write_image
from mirror_seg_core.geometry.depth import resize_nearest
from mirror_seg_core.geometry.intrinsics import Intrinsics
from mirror_seg_core.geometry.region import cell_size
from mirror_seg_core.geometry.surfaces import GLASS, MIRROR
from mirror_seg_core.messages.stream import DecodedFrame
from mirror_seg_core.reports.pictures import surface_pixels

_NOT_PLACED = (
    "Frames were not exported, since the surfaces file needs CameraInfo and a pose in its frame; "
    "check TF, or leave out --map to export the model's own masks."
)
_DOOR = (
    "Frames are left out of the export, since the camera went through a surface that labels them, "
    "such as that at x {:.1f}, y {:.1f} m. If only a part of it opens, draw that part separately."
)
_THIN_SHARE = 0.015
"""Of the image's longer side. Undecided bands up to twice as wide get no polygon to correct."""
_LARGE_SHARE = 0.02
"""Of the image: from this size, a surface or a doubt counts in full."""
_SURFACE_WORTH, _DOUBT_WORTH = 2.0, 4.0
"""What they add to the worth of a plain frame, which is 1."""


class FrameWriter:
    """In the plain layout and usual units, as a pinhole camera at the depth sensor sees them.

    Masks are the surfaces of `map_file`, or without one the pipeline's own.
    """

    def __init__(
        self, folder: Path, detector: Detector, map_file: Path | None, problems: Problems
    ) -> None:
        self._folder, self.detector, self._problems = folder, detector, problems
        self._projected = ProjectedLabels(map_file) if map_file else None
        self._to_world: np.ndarray | None = None
        self._written: dict[str, tuple[list[Path], set[int]]] = {}
        """The files of each frame, and the ids of the surfaces that label it."""
        has_glass = GLASS in (self._projected.kinds if self._projected else detector.classes_of)
        self._folders = {MIRROR: "mask"} | ({GLASS: GLASS} if has_glass else {})

    def place(self, frame: ReplayedFrame) -> bool:
        """Whether the frame can be labelled. Call it first, for every frame."""
        if self._projected is None:
            return True
        decoded = frame.processed.decoded
        is_usable = decoded.tf_pose and decoded.frame.intrinsics
        self._to_world = self._projected.place(decoded.frame.pose) if is_usable else None
        if self._to_world is None:
            self._problems.add(_NOT_PLACED)
        return self._to_world is not None

    def masks(self, frame: ReplayedFrame, suspected: np.ndarray, step: int = 1) -> Masks:
        decoded = frame.processed.decoded
        if self._projected is None or self._to_world is None:
            return {kind: mask[::step, ::step] for kind, mask in _own_masks(frame).items()}
        masks = self._projected.masks(decoded.frame, self._to_world, suspected, step)
        if decoded.registration:
            in_colour = _in_depth_view(decoded, np.ones(decoded.registered.thumbnail.shape, bool))
            masks[UNDECIDED] |= ~in_colour[::step, ::step]
        return masks

    def write(self, frame: ReplayedFrame, name: str, rotation: int = 0) -> None:
        folder, decoded = self._folder, frame.processed.decoded
        depth, rgb = np.asarray(decoded.frame.depth), decoded.frame.rgb
        if decoded.registration:
            rgb = decoded.registration.to_depth_view(decoded.registered.rgb, depth)
        rgb = cv2.resize(rgb, depth.shape[::-1], interpolation=cv2.INTER_AREA)
        image = write_image(folder / "image" / f"{name}.png", rotate(rgb, rotation))
        files = [image, image.with_suffix(".json")]
        files.append(write_depth(folder / "depth", name, rotate(depth, rotation)))
        if decoded.frame.intrinsics:
            files.append(folder / "intrinsics" / f"{name}.txt")
            _rotated(decoded.frame.intrinsics, depth.shape, rotation).write(files[-1])
        origin = SURFACES if self._projected else MODEL
        masks = {
            label: rotate(mask.astype(np.uint8), rotation).view(bool)
            for label, mask in self.masks(frame, _flagged(frame, with_faint=True)).items()
            if label in self._folders or label == UNDECIDED
        }
        for label, mask in masks.items():
            files.append(folder / self._folders.get(label, label) / f"{name}.png")
            write_marked_mask(files[-1], mask, origin)
        outlined = {kind: masks[kind] for kind in self._folders}
        if UNDECIDED in masks:
            rest = masks[UNDECIDED] & ~np.logical_or.reduce(list(outlined.values()))
            outlined[UNDECIDED] = without_specks(rest, round(_THIN_SHARE * max(depth.shape)))
        write_labelme(image, outlined, masks, origin)
        self._written[name] = files, self._projected.labelled if self._projected else set()

    def remove(self, name: str) -> None:
        for path in self._written.pop(name)[0] if name in self._written else ():
            path.unlink()

    def close(self) -> None:
        """Only now is it known which surfaces are doors, and so may have stood open."""
        for number, (x, y, _) in self._projected.doors.items() if self._projected else ():
            for name in [name for name, (_, ids) in self._written.items() if number in ids]:
                self.remove(name)
                self._problems.add(_DOOR.format(x, y))


class EveryNthExport(Sink):
    """As the frames lie, so that their masks can serve as `--truth`."""

    def __init__(self, writer: FrameWriter, every: int) -> None:
        self._writer, self._every = writer, every

    def add_frame(self, frame: ReplayedFrame) -> None:
        if self._writer.place(frame) and frame.index % self._every == 0:
            self._writer.write(frame, frame_name(frame.index, frame.stamp_ns))

    def close(self) -> None:
        self._writer.close()


class VariedExport(Sink):
    """Upright frames that differ from each other; first those that the network is unsure of."""

    def __init__(self, writer: FrameWriter, most: int) -> None:
        self._writer, self._choice = writer, VariedChoice(most)

    def add_frame(self, frame: ReplayedFrame) -> None:
        detections, decoded = frame.detections, frame.processed.decoded
        if not self._writer.place(frame) or detections is None or detections.blind:
            return
        wanted = decoded.registered.rotation or self._writer.detector.rotation
        rotation = find_upright(wanted, decoded.registered.pose)[0]
        name = frame_name(frame.index, frame.stamp_ns) + f"_turned{rotation}" * bool(rotation)
        dropped = self._choice.offer(
            name, describe(decoded.frame, decoded.tf_pose), self._worth(frame)
        )
        if name not in dropped:
            self._writer.write(frame, name, rotation)
        for each in dropped:
            self._writer.remove(each)

    def close(self) -> None:
        self._writer.close()

    def _worth(self, frame: ReplayedFrame) -> float:
        flagged, suspected = _flagged(frame), _flagged(frame, with_faint=True)
        step = cell_size(flagged.shape)
        masks = self._writer.masks(frame, suspected, step)
        flagged, suspected = flagged[::step, ::step], suspected[::step, ::step]
        labelled = masks[MIRROR] | masks[GLASS]
        decided = ~masks.get(UNDECIDED, np.zeros_like(labelled))
        doubted = ((labelled ^ flagged) | (suspected & ~flagged)) & decided
        surface = min(labelled.mean() / _LARGE_SHARE, 1)
        doubt = doubted.mean() / max((labelled | doubted).mean(), _LARGE_SHARE)
        return float((1 + _SURFACE_WORTH * surface + _DOUBT_WORTH * doubt) * decided.mean())


def _in_depth_view(decoded: DecodedFrame, mask: np.ndarray) -> np.ndarray:
    """A mask of the colour camera's view, of any size, at the pixels of `decoded.frame`."""
    depth = np.asarray(decoded.frame.depth)
    if decoded.registration:
        return decoded.registration.to_depth_view(mask.view(np.uint8), depth) > 0
    return resize_nearest(mask.view(np.uint8), (depth.shape[1], depth.shape[0])).view(bool)


def _flagged(frame: ReplayedFrame, with_faint: bool = False) -> np.ndarray:
    """The network's own answer, or the pipeline's for a frame that the network skipped."""
    if frame.detections is None:
        return frame.processed.pinhole_result.mask
    height, width = np.asarray(frame.detections.frame.depth).shape
    mask = frame.detections.mask((width, height))
    for region in frame.detections.faint_regions if with_faint else ():
        mask[region.window] |= region.pixels
    return _in_depth_view(frame.processed.decoded, mask)


def _own_masks(frame: ReplayedFrame) -> Masks:
    result, intrinsics = frame.processed.pinhole_result, frame.processed.intrinsics
    shown = {kind: np.zeros_like(result.mask) for kind in (MIRROR, GLASS)}
    if intrinsics:
        for surface in result.surfaces:
            shown[surface.kind] |= surface_pixels(surface, intrinsics, result.mask.shape)
    elif frame.detections:
        for kind, response in frame.detections.responses.items():
            shown[kind] = _in_depth_view(
                frame.processed.decoded, response.mask(result.mask.T.shape)
            )
    glass = np.zeros_like(result.mask)
    if shown[GLASS].any():
        glass = result.mask & (distance_to(shown[GLASS]) < distance_to(shown[MIRROR]))
    return {MIRROR: result.mask & ~glass, GLASS: glass}


def _rotated(intrinsics: Intrinsics, shape: tuple[int, ...], degrees: int) -> Intrinsics:
    """For the image of this shape, turned clockwise."""
    for _ in range(degrees // 90):
        old, shape = intrinsics, shape[::-1]
        intrinsics = Intrinsics(old.fy, old.fx, shape[1] - 1 - old.cy, old.cx)
    return intrinsics
