"""The bags with the triggers of public bug reports, whose README gives the right results."""

import numpy as np
import pytest

from mirror_seg_core import MirrorSegError
from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.messages.stream import CameraSettings, Stream


@pytest.fixture(scope="module")
def play(data, segmenter):
    def frames(name, **settings):
        stream = Stream(segmenter, settings=CameraSettings(**settings))
        camera = RecordedCamera(next((data / "field_bags").glob(f"{name}.*")))
        played = []
        for capture in camera:
            played.append(stream.process(capture))
            _ = played[-1].clouds
        return played

    return frames


def middle(processed):
    return np.median(processed.clouds.obstacles, 0)


@pytest.mark.parametrize(
    ("name", "settings", "warned"),
    [
        ("tenth_mm", {"depth_unit": 0.0001}, set()),
        ("gz_body_frame", {"frame_id": "optical"}, set()),
        ("colour_unstamped", {}, {"stamps"}),
        *(
            (name, {}, set())
            for name in ("zstd_beside_raw", "zstd_only", "rgbd_composite", "kinect2_tiff")
        ),
    ],
)
def test_as_clean(play, name, settings, warned):
    clean, last = play("clean")[-1], play(name, **settings)[-1]
    assert np.abs(middle(last) - middle(clean)).max() < 0.05 and set(last.warnings) == warned


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("viewer_new", "unregistered"),
        ("viewer_old", "unregistered"),
        ("h264", "H.264"),
        ("tb4_preview", "colour is cropped"),
    ],
)
def test_refused_for_the_true_reason(play, name, words):
    with pytest.raises(MirrorSegError, match=words):
        play(name)


def test_calibration_units_and_stamps(play):
    assert "unit of 0.001 m" in play("tenth_mm")[0].warnings["depth unit"]
    halved = play("gz_default_k")[0]
    assert halved.clouds is None and "principal point" in halved.warnings["intrinsics"]
    cropped = play("roi_same_shape")[0].intrinsics
    assert (cropped.fx, cropped.cx) == (259.5, 75.75)
    assert play("distorted")[0].decoded.lens
    assert all(play(name)[0].decoded.registration for name in ("viewer_sdk", "realsense_sdk"))
    unstamped, control = play("stamps_all_zero"), play("stamps_control")
    assert "arrival" in unstamped[-1].warnings["stamps"] and len(control) == 3
    for one, other in zip(unstamped, control, strict=True):
        assert np.array_equal(one.rgb, other.rgb) and np.array_equal(one.depth, other.depth)
