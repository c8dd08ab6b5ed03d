"""Decide whether depth is registered to colour and, if it is not, whether it can be."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import same_shape
from mirror_seg_core.geometry import distortion
from mirror_seg_core.geometry.distortion import Calibration, Size
from mirror_seg_core.geometry.rigid import distance_and_angle
from mirror_seg_core.messages.calibration import decode_calibration, same_sensor, same_view
from mirror_seg_core.messages.mounting import Mounting
from mirror_seg_core.messages.receiver import Capture

_REGISTER = (
    "register depth to colour (RealSense: align_depth.enable, Orbbec: depth_registration, "
    "OAK: i_align_depth, Azure Kinect: depth_to_rgb) and use the registered topic"
)
_SAME_PLACE_M, _SAME_RAYS = 0.001, 0.002
_FARTHEST_APART_M, _LEAST_ALIGNED = 1.0, 0.7
"""Of a colour and a depth sensor: their distance, and the cosine between their optical axes."""


def _colour_camera(capture: Capture, size: Size) -> Calibration | None:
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


def separate_colour_camera(
    capture: Capture,
    mounting: Mounting,
    colour_size: Size,
    depth: Calibration | None,
    depth_fault: str | None,
) -> Calibration | None:
    """The colour camera if depth must be registered to it. Raises if it must be, but cannot."""
    colour = _colour_camera(capture, colour_size)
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


def check_same_shape(colour: Size, depth: Size, mounting: Mounting) -> None:
    """For depth that is taken as registered."""
    if same_shape(colour, depth):
        return
    sizes = "Colour is {}x{} but depth is {}x{}".format(*colour, *depth)
    if mounting.colour_frame != mounting.depth_frame:
        raise MirrorSegError(f"{sizes}, so they show different views; {_REGISTER}.")
    if colour[0] == colour[1]:
        raise MirrorSegError(
            f"{sizes} in the same frame, so colour is cropped, as a preview is; use the full "
            "colour topic (OAK, TurtleBot 4: rgb/image_raw in place of rgb/preview/image_raw)."
        )
    raise MirrorSegError(
        f"{sizes} in the same frame, so they show different views, and one may be cropped; use "
        f"the full colour topic in the depth's aspect ratio. If depth is unregistered, {_REGISTER}."
    )
