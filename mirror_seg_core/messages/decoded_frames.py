"""Turn a capture into the pinhole frames, in usual units, that the pipeline takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame, Pose
from mirror_seg_core.geometry import distortion
from mirror_seg_core.geometry.depth import in_standard_units, to_metres
from mirror_seg_core.geometry.distortion import Calibration
from mirror_seg_core.geometry.registration import Registration
from mirror_seg_core.geometry.rigid import invert
from mirror_seg_core.geometry.units import UnitCheck
from mirror_seg_core.messages.alignment import check_same_shape, separate_colour_camera
from mirror_seg_core.messages.calibration import decode_calibration
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import BitDepth, Message
from mirror_seg_core.messages.mounting import Mounting
from mirror_seg_core.messages.receiver import Capture

_NO_INFO = "No CameraInfo has come yet; if that lasts, check the depth's info topic."
_NO_DEPTH = (
    "The depth image holds no measurement, so the mask rests on colour alone; "
    "check the sensor's emitter and range."
)


@dataclass(frozen=True)
class CameraSettings:
    name: str = ""
    """Tells apart the cameras that share a tracker."""
    assume_registered: bool = False
    frame_id: str = ""
    """In place of the depth image's."""
    depth_unit: float | None = None
    rotation: int = 0


@dataclass(frozen=True)
class DecodedFrame:
    """With registered, undistorted depth, all three frames are the same."""

    header: Message
    info: Message | None
    sent: Frame
    """The images in the pixels that they came in."""
    frame: Frame
    """Depth as a pinhole camera sees it from the depth sensor's place."""
    registered: Frame
    """Colour and depth as one pinhole camera sees them from the colour sensor's place."""
    lens: Calibration | None
    """The depth sensor's, if its distortion parts `sent` from `frame`."""
    registration: Registration | None
    """From `frame` to `registered`, if they differ."""
    tf_pose: Pose | None
    warnings: dict[str, str]

    @property
    def sent_depth(self) -> np.ndarray:
        return self.sent.raw_depth[0] if self.sent.raw_depth else np.asarray(self.sent.depth)

    def with_registered(self, located: Frame) -> DecodedFrame:
        """With the pose that the tracker has given to `registered`."""
        if self.registration is None:
            return replace(self, frame=located, registered=located)
        pose = _moved(located.pose, self.registration.depth_to_colour)
        return replace(self, frame=replace(self.frame, pose=pose), registered=located)


def _moved(pose: Pose | None, to_sensor: np.ndarray) -> Pose | None:
    return pose and replace(pose, matrix=pose.matrix @ to_sensor)


def _size(image: np.ndarray) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


class Decoder:
    """For one camera. It learns the colour's bit depth, so call it on one capture at a time."""

    def __init__(self, settings: CameraSettings, usual_unit: float | None = None) -> None:
        self.settings, self._usual_unit, self._check_unit = settings, usual_unit, UnitCheck()
        self._bit_depth = BitDepth()

    def __call__(self, capture: Capture, mounting: Mounting) -> DecodedFrame:
        warnings = capture.warnings | mounting.warnings
        sent = self._frame(capture, mounting, warnings)
        depth = np.asarray(sent.depth)
        camera = None
        try:
            camera = _depth_camera(capture, _size(depth))
        except MirrorSegError as error:
            warnings["intrinsics"] = f"{error} Until then there are no obstacles or surfaces."
        colour = None
        if not self.settings.assume_registered:
            fault = warnings.get("intrinsics")
            colour = separate_colour_camera(capture, mounting, _size(sent.rgb), camera, fault)
        if colour is None:
            check_same_shape(_size(sent.rgb), _size(depth), mounting)

        frame = sent = replace(sent, intrinsics=camera.intrinsics if camera else None)
        lens = camera if camera and distortion.is_distorted(camera) else None
        if lens:
            frame = replace(
                sent,
                rgb=sent.rgb if colour else distortion.undistort_colour(sent.rgb, lens),
                depth=distortion.undistort_depth(depth, lens),
                intrinsics=distortion.pinhole_of(lens).intrinsics,
                raw_depth=None,
            )
        registered, registration = frame, None
        if camera and colour:
            registered, registration = _register(frame, camera, colour, mounting.depth_to_colour)
        header = capture.depth.header
        if self.settings.frame_id:
            header = SimpleNamespace(stamp=header.stamp, frame_id=mounting.depth_frame)
        info = camera and capture.info
        return DecodedFrame(
            header, info, sent, frame, registered, lens, registration, sent.pose, warnings
        )

    def _frame(self, capture: Capture, mounting: Mounting, warnings: dict[str, str]) -> Frame:
        rgb, raw = decode_rgb(capture.colour, self._bit_depth), decode_distances(capture.depth)
        unit = self.settings.depth_unit or self._usual_unit or capture.depth_unit
        if doubt := self._check_unit(raw, unit):
            warnings["depth unit"] = doubt
        depth = in_standard_units(raw, unit)
        if not to_metres(depth[::8, ::8]).any() and not to_metres(depth).any():
            warnings["no depth"] = _NO_DEPTH
        return Frame(
            rgb,
            depth,
            stamp_s=capture.stamp_ns / 1e9,
            pose=mounting.pose,
            rotation=self.settings.rotation,
            camera=self.settings.name,
            raw_depth=(raw, unit) if unit and depth is not raw else None,
        )


def _depth_camera(capture: Capture, size: tuple[int, int]) -> Calibration:
    if capture.info is None:
        raise MirrorSegError(_NO_INFO)
    return decode_calibration(capture.info, size, capture.depth_follows_p)


def _register(
    frame: Frame, depth: Calibration, colour: Calibration, between: np.ndarray | None
) -> tuple[Frame, Registration]:
    """`frame` has the undistorted depth, and the colour picture as it came."""
    between = np.eye(4) if between is None else between
    registration = Registration(
        distortion.pinhole_of(depth), distortion.pinhole_of(colour), between
    )
    is_distorted = distortion.is_distorted(colour)
    registered = replace(
        frame,
        rgb=distortion.undistort_colour(frame.rgb, colour) if is_distorted else frame.rgb,
        depth=registration.register(np.asarray(frame.depth)),
        intrinsics=registration.registered.intrinsics,
        pose=_moved(frame.pose, invert(between)),
        raw_depth=None,
    )
    return registered, registration
