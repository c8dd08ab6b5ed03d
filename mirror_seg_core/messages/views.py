"""Turn a capture into the pinhole frames, in usual units, that the pipeline takes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import Frame, Pose, same_shape
from mirror_seg_core.geometry import distortion
from mirror_seg_core.geometry.depth import in_standard_units, to_metres
from mirror_seg_core.geometry.distortion import Calibration
from mirror_seg_core.geometry.registration import Registration
from mirror_seg_core.geometry.rigid import distance_and_angle, invert
from mirror_seg_core.geometry.units import UnitCheck
from mirror_seg_core.messages.calibration import decode_calibration, same_sensor, same_view
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import Message
from mirror_seg_core.messages.mounting import Mounting
from mirror_seg_core.messages.receiver import Capture

_REGISTER = (
    "register depth to colour (RealSense: align_depth.enable, Orbbec: depth_registration, "
    "OAK: i_align_depth, Azure Kinect: depth_to_rgb) and use the registered topic"
)
_NO_INFO = "No CameraInfo has come yet; if that lasts, check the depth's info topic."
_NO_DEPTH = (
    "The depth image holds no measurement, so the mask rests on colour alone; "
    "check the sensor's emitter and range."
)
_SAME_PLACE_M, _SAME_RAYS = 0.001, 0.002
_FARTHEST_APART_M, _LEAST_ALIGNED = 1.0, 0.7
"""Of a colour and a depth sensor: their distance, and the cosine between their optical axes."""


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
class View:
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

    def with_registered(self, located: Frame) -> View:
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
    """For one camera. It may be called from any thread."""

    def __init__(self, settings: CameraSettings, usual_unit: float | None = None) -> None:
        self.settings, self._usual_unit, self._check_unit = settings, usual_unit, UnitCheck()

    def __call__(self, capture: Capture, mounting: Mounting) -> View:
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
            colour = _colour_camera(capture, _size(sent.rgb))
            colour = _other_camera(capture, mounting, camera, colour, warnings.get("intrinsics"))
        if colour is None:
            _check_same_shape(sent.rgb, depth, mounting)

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
        return View(header, info, sent, frame, registered, lens, registration, sent.pose, warnings)

    def _frame(self, capture: Capture, mounting: Mounting, warnings: dict[str, str]) -> Frame:
        rgb, raw = decode_rgb(capture.colour), decode_distances(capture.depth)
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


def _colour_camera(capture: Capture, size: tuple[int, int]) -> Calibration | None:
    """Registered depth needs none, so a fault in it is no error by itself."""
    if capture.colour_info is None:
        return None
    # One namespace may hold both images, but only the depth's CameraInfo.
    own, depth = (each.header.frame_id for each in (capture.colour, capture.depth))
    if own and depth and own != depth == capture.colour_info.header.frame_id:
        return None
    with suppress(MirrorSegError):
        return decode_calibration(capture.colour_info, size, capture.colour_rectified)
    return None


def _other_camera(
    capture: Capture,
    mounting: Mounting,
    depth: Calibration | None,
    colour: Calibration | None,
    depth_fault: str | None,
) -> Calibration | None:
    """The colour camera if depth must be registered to it. Raises if it must be, but cannot."""
    between, apart = mounting.depth_to_colour, mounting.colour_frame != mounting.depth_frame
    frames = (
        f"Colour is in the frame {mounting.colour_frame!r} but depth in {mounting.depth_frame!r}"
    )
    otherwise = f"or {_REGISTER}. If it is registered already, set assume_registered."
    if not (depth and colour):
        if not apart:
            return None
        if depth_fault and capture.info is not None:
            raise MirrorSegError(f"{frames}, and depth cannot be registered: {depth_fault}")
        raise MirrorSegError(
            f"{frames}; give both images' CameraInfo and the TF between them, {otherwise}"
        )
    if between is not None:
        shift_m = distance_and_angle(between, np.eye(4))[0]
        if shift_m > _FARTHEST_APART_M or between[2, 2] < _LEAST_ALIGNED:
            raise MirrorSegError(
                f"{frames}, which by TF do not look the same way; take both images from one "
                "camera, and check that both frames are optical ones."
            )
        same = shift_m < _SAME_PLACE_M and np.allclose(between[:3, :3], np.eye(3), 0, _SAME_RAYS)
        return None if same and same_view(depth, colour, _SAME_RAYS) else colour
    if apart:
        raise MirrorSegError(f"{frames}; publish the TF between them, {otherwise}")
    if same_sensor(capture.info, capture.colour_info):
        # One camera, of which only one image is rectified or cut to a region of interest.
        alike = distortion.is_distorted(depth) == distortion.is_distorted(colour)
        return None if alike and same_view(depth, colour) else colour
    if same_view(depth, colour) or _is_cropped(depth, colour):
        return None
    a, b = (_field_of_view(each) for each in (depth, colour))
    raise MirrorSegError(
        f"Depth is unregistered: its intrinsics differ from the colour image's (it sees {a}, and "
        f"colour {b}), and no transform between the two is known; give each its own frame with TF "
        f"between them, {otherwise}"
    )


def _tangents(camera: Calibration) -> np.ndarray:
    return np.divide(camera.size, (camera.intrinsics.fx, camera.intrinsics.fy)) / 2


def _field_of_view(camera: Calibration) -> str:
    return "{:.0f} by {:.0f} degrees".format(*np.degrees(2 * np.arctan(_tangents(camera))))


def _is_cropped(depth: Calibration, colour: Calibration) -> bool:
    """Whether the two see equally far along just one side."""
    equal = np.isclose(_tangents(depth), _tangents(colour), 0.02)
    return bool(equal.any()) and not same_shape(depth.size, colour.size)


def _check_same_shape(rgb: np.ndarray, depth: np.ndarray, mounting: Mounting) -> None:
    if same_shape(rgb.shape, depth.shape):
        return
    sizes = "Colour is {}x{} but depth is {}x{}".format(*_size(rgb), *_size(depth))
    if mounting.colour_frame != mounting.depth_frame:
        raise MirrorSegError(f"{sizes}, so they show different views; {_REGISTER}.")
    if rgb.shape[0] == rgb.shape[1]:
        raise MirrorSegError(
            f"{sizes} in the same frame, so colour is cropped, as a preview is; use the full "
            "colour topic (OAK, TurtleBot 4: rgb/image_raw in place of rgb/preview/image_raw)."
        )
    raise MirrorSegError(
        f"{sizes} in the same frame, so they show different views, and one may be cropped; use "
        f"the full colour topic in the depth's aspect ratio. If depth is unregistered, {_REGISTER}."
    )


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
