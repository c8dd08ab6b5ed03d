"""Frames that are turned, too near, dark or in another unit, through the shipped network."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import iou

from mirror_seg_core import Intrinsics, MirrorSegError, MirrorSegmenter, Tracker, repair_depth
from mirror_seg_core.detection.detector import Detector
from mirror_seg_core.detection.quality import measure_quality
from mirror_seg_core.files import read_rgb
from mirror_seg_core.frame import Frame
from mirror_seg_core.timing.clip import clip_frames


@pytest.fixture(scope="module")
def clip():
    return clip_frames(320, 240)


def turned(frame, degrees):
    """As a camera gives it whose picture must turn clockwise by `degrees` to be upright."""
    quarters, focal = degrees // 90, frame.intrinsics.fx
    rgb, depth = (np.rot90(image, quarters).copy() for image in (frame.rgb, frame.depth))
    height, width = depth.shape
    return rgb, depth, Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_camera_gives_the_upright_result_as_its_input_lies(segmenter, clip, degrees):
    frame = clip[3]
    upright = segmenter(frame.rgb, frame.depth, frame.intrinsics)
    level = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0.6], [0, 0, 0, 1]])
    roll = np.eye(4)
    roll[:3, :3] = cv2.Rodrigues(np.array([0, 0, np.radians(degrees)]))[0]
    told = MirrorSegmenter(Detector(segmenter.predictor, rotation=degrees))
    for segment, tracker in ((told, Tracker()), (segmenter, Tracker().at(0, level @ roll))):
        result = segment(*turned(frame, degrees), tracker)
        mask, depth = (np.rot90(a, -degrees // 90) for a in (result.mask, result.repaired_depth))
        both = mask & upright.mask
        assert iou(mask, upright.mask) > 0.95
        assert np.median(depth[both] / upright.repaired_depth[both]) == pytest.approx(1, abs=0.05)


def test_another_rotation_names_the_fix(segmenter):
    with pytest.raises(MirrorSegError, match="0, 90, 180 or 270"):
        Detector(segmenter.predictor, rotation=45)


def test_too_near_to_measure_is_as_unmeasured_for_the_rest_of_the_frame(segmenter, clip):
    frame, results = clip[-3], []
    for value in (np.nan, -np.inf):
        depth = frame.depth.astype(np.float32) / 1000
        depth[180:] = value
        results.append(segmenter(frame.rgb, depth, frame.intrinsics))
    assert np.array_equal(results[0].probability, results[1].probability)
    assert iou(results[0].mask[:180], results[1].mask[:180]) > 0.98
    assert not results[1].mask[180:].any() and (results[1].repaired_depth[180:] == -np.inf).all()


@pytest.mark.parametrize(
    ("rows", "columns", "inside", "expected"),
    [
        (np.s_[100:120], np.s_[100:120], 0, 2.0),
        (np.s_[60:190], np.s_[100:150], 0, 0.8),
        (np.s_[100:120], np.s_[100:120], 1.5, 1.35),
        (np.s_[100:120], np.s_[0:20], 5, 0.3),
    ],
)
def test_a_mirror_without_a_border_is_put_by_its_size_or_near(rows, columns, inside, expected):
    depth, mask = np.zeros((240, 320), np.float32), np.zeros((240, 320), bool)
    depth[rows, columns], mask[rows, columns] = inside, True
    repaired = repair_depth(depth, mask, Intrinsics(260, 260, 160, 120))
    assert repaired[mask] == pytest.approx(expected, abs=0.01)


def test_the_clip_holds_its_mirror_through_darkness_and_a_black_frame(segmenter, clip):
    for blind in (slice(4, None), slice(-2, -1)):
        frames, tracker = list(clip), Tracker()
        frames[blind] = [replace(f, rgb=(0.02 * f.rgb).astype(np.uint8)) for f in frames[blind]]
        for index, frame in enumerate(frames):
            result = segmenter(frame.rgb, frame.depth, frame.intrinsics, tracker.at(index / 10))
        assert result.mask.mean() > 0.6 and np.median(result.repaired_depth[result.mask]) < 550


def test_real_rooms_can_be_judged_unless_they_are_dark_or_blurred(data):
    pictures = [read_rgb(path) for path in sorted(data.glob("nyu/val/image/*"))[::10]]
    for spoil, cause in (
        (lambda rgb: rgb, None),
        (lambda rgb: rgb // 20, "too dark"),
        (lambda rgb: cv2.add(rgb, (215,) * 3), "overexposed"),
        (lambda rgb: cv2.blur(rgb, (31, 1)), "blurred"),
    ):
        assert {measure_quality(Frame(spoil(rgb)).thumbnail).blind for rgb in pictures} == {cause}


@pytest.mark.parametrize(("dtype", "unit"), [(np.uint16, 0.0002), (np.float32, 0.001)])
def test_depth_in_another_unit_comes_back_in_it(segmenter, clip, dtype, unit):
    frame = clip[3]
    depth = np.rint(frame.depth * (0.001 / unit)).astype(dtype)
    usual = segmenter(frame.rgb, frame.depth, frame.intrinsics)
    result = MirrorSegmenter(segmenter.detector, unit)(frame.rgb, depth, frame.intrinsics)
    mask = result.mask
    assert iou(mask, usual.mask) > 0.98 and result.repaired_depth.dtype == dtype
    assert np.array_equal(result.repaired_depth[~mask], depth[~mask])
    metres = np.median(result.repaired_depth[mask]) * unit
    assert metres == pytest.approx(np.median(usual.repaired_depth[usual.mask]) / 1000, rel=0.02)
    assert result.surfaces[0].offset == pytest.approx(usual.surfaces[0].offset, rel=0.02)


def test_floats_in_millimetres_are_refused_and_an_unlikely_unit_is_named(segmenter, clip):
    frame, segment = clip[3], MirrorSegmenter(segmenter.detector)
    with pytest.raises(MirrorSegError, match="depth_unit"):
        segment(frame.rgb, frame.depth.astype(np.float32))
    assert "depth_unit" in segment(frame.rgb, frame.depth // 50).warnings["unit"]
