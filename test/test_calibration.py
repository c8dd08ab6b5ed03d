"""Cameras that are cropped, distorted, unregistered or in another unit give the room as it is."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import wire
from cameras import COLOUR_FROM_DEPTH, Camera, keyed_segmenter, static_tf
from helpers import iou
from scene import HALF_WIDTH, camera_at

from mirror_seg_core import MirrorSegError
from mirror_seg_core.geometry.rigid import transform_points
from mirror_seg_core.geometry.units import UnitCheck
from mirror_seg_core.messages.calibration import decode_calibration
from mirror_seg_core.messages.outputs import OUTPUTS
from mirror_seg_core.messages.receiver import Capture
from mirror_seg_core.messages.stream import CameraSettings, Stream

POSE = camera_at(2.2, -0.5, 0.35)
PLAIN, WIDE = Camera(), Camera(size=(212, 120), focal=95)


def capture(colour=PLAIN, depth=PLAIN, frames=("camera",) * 2, between=None, pose=POSE, **fields):
    colour_pose = pose if between is None else pose @ np.linalg.inv(between)
    sent = {
        "colour": wire.message(wire.raw(colour.picture(colour_pose), "rgb8"), frame_id=frames[0]),
        "depth": wire.message(wire.raw(depth.depth(pose), "16UC1"), frame_id=frames[1]),
        "info": wire.message(depth.info()),
        "colour_info": wire.message(colour.info()),
    }
    return Capture(**sent | {"stamp_ns": 10**9} | fields)


def stream(**settings):
    return Stream(keyed_segmenter(), settings=CameraSettings(**settings))


def assert_true_to_the_room(processed, camera, pose=POSE, unit=0.001):
    result, depth = processed.result, processed.depth
    truth, _, mirror = camera.trace(pose)
    in_colour = cv2.resize(processed.rgb, depth.shape[::-1]).min(2) > 40
    assert iou(result.mask & in_colour, mirror & in_colour) > 0.93
    for output in (result.filtered_depth, result.repaired_depth):
        assert output.dtype == depth.dtype
        assert np.array_equal(output[~result.mask], depth[~result.mask])
    assert not np.nan_to_num(result.filtered_depth[result.mask]).any()
    assert (result.repaired_depth <= depth)[result.mask & (depth > 0)].all()
    assert np.abs(result.repaired_depth * unit - truth)[result.mask & mirror].max() < 0.05
    x, y, _ = transform_points(pose, processed.clouds.obstacles).T
    assert np.abs(x).max() < 0.03 and HALF_WIDTH - 0.08 < np.abs(y).max() < HALF_WIDTH + 0.08


@pytest.mark.parametrize(
    "camera",
    [
        PLAIN,
        Camera(roi=(40, 0, 120, 90)),
        Camera(size=(320, 240), focal=260, roi=(20, 40, 300, 150), binning=2),
        Camera(distortion=(-0.25, 0.08, 0.002, -0.001, 0)),
        Camera(focal=90, distortion=(0.5, -2.6, 0, 0, 1.5, 0.2, -2.43, 1.43), model="rational"),
        Camera(focal=80, distortion=(-0.02, 0.01, 0, 0), model="equidistant"),
    ],
    ids=["plain", "region", "binned region", "barrel", "rational", "fisheye"],
)
def test_rays_follow_the_calibration(camera):
    processed = stream().process(capture(camera, camera))
    assert_true_to_the_room(processed, camera)
    assert not processed.warnings and processed.rgb.shape[:2] == processed.depth.shape


def test_the_published_camera_info_describes_the_cropped_image():
    camera = Camera(roi=(40, 0, 120, 90))
    fields = OUTPUTS["camera_info"].fields(stream().process(capture(camera, camera)))
    assert (fields["width"], fields["k"][0], fields["k"][2], fields["p"][2]) == (
        120,
        130,
        39.5,
        39.5,
    )


def test_a_rectified_image_follows_p_and_not_the_distortion():
    raw_lens = wire.camera_info(160, 120, 150, d=(-0.3, 0.1, 0, 0, 0), p=PLAIN.info()[1]["p"])
    infos = dict.fromkeys(("info", "colour_info"), wire.message(raw_lens))
    for rectified in (
        {"colour_rectified": True},
        dict.fromkeys(("colour_rectified", "depth_rectified"), True),
    ):
        assert_true_to_the_room(stream().process(capture(**infos, **rectified)), PLAIN)


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (wire.camera_info(160, 120, 65, 40, 30), "principal point"),
        (wire.camera_info(160, 120, 260, 160, 120), "principal point"),
        (wire.camera_info(160, 120, 130, 106, 60), "principal point"),
        (wire.camera_info(160, 120, 130, 80, 80), "principal point"),
        (wire.camera_info(160, 120, 130, 40, 60), "principal point"),
        (wire.camera_info(160, 120, 1), "focal lengths"),
        (wire.camera_info(160, 90, 130), "160x90"),
        (wire.camera_info(160, 120, 130, d=(0.1,), model="double_sphere"), "not supported"),
        (wire.camera_info(160, 120, 130, d=(np.nan,) * 5), "not supported"),
        ((wire.INFO, {"width": 160, "height": 120}), "calibrate"),
    ],
)
def test_a_calibration_that_cannot_be_right_gives_a_mask_but_no_clouds(info, words):
    processed = stream().process(capture(info=wire.message(info)))
    assert words in processed.warnings["intrinsics"] and processed.result.mask.any()
    assert processed.clouds is None and processed.info is None


def test_a_real_lens_may_be_a_little_off_centre():
    info = wire.message(wire.camera_info(640, 480, 520, 358, 211))
    assert decode_calibration(info, (640, 480)).intrinsics.cx == 358


@pytest.mark.parametrize(("white", "dark"), [(4095, 257), (65535, 4097), (65535, 257)])
def test_a_camera_keeps_the_largest_bit_depth_that_it_has_shown(white, dark):
    def level(camera, value):
        colour = wire.raw(np.full((120, 160), value, np.uint16), "mono16")
        return camera.decode(replace(capture(), colour=wire.message(colour))).sent.rgb.max()

    camera = stream()
    levels = [level(camera, value) for value in (0, white, dark)]
    assert levels == [0, 255, 256 * dark // (white + 1)]
    assert level(stream(), 1023) == 255


def test_intrinsics_follow_the_depth_scale():
    half = decode_calibration(wire.message(wire.camera_info(608, 456, 519, 304, 228)), (304, 228))
    assert (half.intrinsics.fx, half.intrinsics.cx, half.intrinsics.cy) == (259.5, 151.75, 113.75)


@pytest.mark.parametrize("depth", [WIDE, replace(WIDE, distortion=(-0.05, 0.01, 0, 0, 0))])
def test_unregistered_depth_is_answered_in_its_own_geometry(depth):
    sent = capture(PLAIN, depth, ("colour", "depth"), COLOUR_FROM_DEPTH)
    with pytest.raises(MirrorSegError, match=r"publish the TF.*align_depth"):
        stream().process(sent)
    by_tf = stream()
    by_tf.poses.transforms.add(static_tf("colour", "depth", COLOUR_FROM_DEPTH), True)
    for processed in (
        by_tf.process(sent),
        stream().process(replace(sent, depth_to_colour=COLOUR_FROM_DEPTH)),
    ):
        assert_true_to_the_room(processed, depth)
        assert processed.header.frame_id == "depth" and not processed.warnings
        picture = cv2.resize(processed.rgb, depth.size)
        in_colour = picture.any(2)  # The mask goes on beyond the colour camera's view.
        assert iou(picture[..., 0] > 230, processed.result.mask & in_colour) > 0.85
    for colour_info in (None, wire.message(depth.info(), frame_id="depth")):
        with pytest.raises(MirrorSegError, match="both images' CameraInfo"):
            by_tf.process(replace(sent, colour_info=colour_info))


def test_known_surfaces_apply_beyond_the_colour_cameras_view():
    narrow, running = Camera(focal=200), stream()
    running.poses.transforms.add(
        static_tf("depth", "colour", np.linalg.inv(COLOUR_FROM_DEPTH)), True
    )
    for step, pose in enumerate([camera_at(3.2)] * 3 + [camera_at(3.2, 0, 0.62)]):
        running.poses.transforms.add(static_tf("odom", "depth", pose), True)
        sent = capture(narrow, WIDE, ("colour", "depth"), COLOUR_FROM_DEPTH, pose)
        processed = running.process(replace(sent, stamp_ns=10**9 + step * 10**8))
    assert narrow.trace(pose)[2].mean() < 0.01
    assert iou(processed.result.mask, WIDE.trace(pose)[2]) > 0.7


def test_differing_intrinsics_in_one_frame_are_unregistered():
    sent = capture(depth=Camera(focal=85))
    with pytest.raises(MirrorSegError, match="unregistered"):
        stream().process(sent)
    assert stream(assume_registered=True).process(sent).result.mask.any()


@pytest.mark.parametrize("has_info", [True, False])
def test_a_square_preview_is_called_cropped(has_info):
    sent = capture(Camera(size=(120, 120), focal=95), WIDE)
    with pytest.raises(MirrorSegError, match=r"colour is cropped.*full") as raised:
        stream().process(sent if has_info else replace(sent, colour_info=None))
    assert "align" not in str(raised.value)


def test_a_body_frame_is_named_and_can_be_overridden():
    body_from_optical = camera_at(0)
    sent = capture(frames=("link",) * 2)
    for root in ("odom", "base_link", "mast"):
        plain, told = stream(), stream(frame_id="optical")
        for each in (plain, told):
            each.poses.transforms.add(static_tf(root, "link", np.eye(4)), True)
            each.poses.transforms.add(static_tf("link", "optical", body_from_optical), True)
        assert "(--frame-id) to optical" in plain.process(sent).warnings["frame id"]
        processed = told.process(sent)
        assert not processed.warnings and sent.depth.header.frame_id == "link"
        assert OUTPUTS["obstacles"].fields(processed)["header"]["frame_id"] == "optical"


def test_a_camera_frame_that_points_up_is_named_without_an_optical_one():
    for root in ("odom", "base_link"):
        running = stream()
        running.poses.transforms.add(static_tf(root, "camera", np.eye(4)), True)
        processed = running.process(capture())
        assert "overhead" in processed.warnings["frame id"] and processed.pose is None


def test_a_unit_of_a_quarter_millimetre_shows_in_that_nothing_is_near():
    depth, check = np.linspace(900, 2000, 4800).reshape(60, 80).astype(np.uint16), UnitCheck()
    assert "another unit" in check(4 * depth, None)
    assert check(depth, None) is None and check(4 * depth, None) is None


@pytest.mark.parametrize(
    ("dtype", "unit", "outcome"),
    [
        (np.uint16, 0.0001, "may be"),
        (np.uint16, 0.01, "may be"),
        (np.float32, 0.001, "cannot be"),
        (np.float32, 0.01, "cannot be"),
    ],
)
def test_another_unit_is_never_silent_and_is_kept_when_given(dtype, unit, outcome):
    values = (PLAIN.depth(POSE) * (0.001 / unit)).round().clip(0, 65535 if unit < 0.001 else None)
    encoding = "16UC1" if dtype == np.uint16 else "32FC1"
    sent = replace(capture(), depth=wire.message(wire.raw(values.astype(dtype), encoding)))
    try:
        said = stream().process(sent).warnings["depth unit"]
    except MirrorSegError as error:
        said = str(error)
    assert outcome in said and f"such as {unit}" in said
    for processed in (
        stream(depth_unit=unit).process(sent),
        stream().process(replace(sent, depth_unit=unit)),
    ):
        assert_true_to_the_room(processed, PLAIN, unit=unit)
        assert not processed.warnings
