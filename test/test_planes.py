import json

import numpy as np
import pytest
from helpers import NYU_LENS, plane_depth
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror_seg_core import Intrinsics, Tracker, repair_depth
from mirror_seg_core.files import read_depth, read_unchanged
from mirror_seg_core.geometry.axes import estimate_axes
from mirror_seg_core.geometry.clouds import clearing_points, obstacle_points
from mirror_seg_core.geometry.planes import fit_regions
from mirror_seg_core.geometry.repair import apply_depth_rules
from mirror_seg_core.geometry.surfaces import describe_surfaces
from mirror_seg_core.regions import decide

LENS, SHAPE = Intrinsics(260, 260, 160, 120), (240, 320)


def plane(normal, offset):
    return plane_depth(normal, offset, LENS, SHAPE)


def window(rows, columns):
    mask = np.zeros(SHAPE, bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def worst_error(scene, mask, truth):
    repaired = repair_depth(np.where(mask, 2.2 * truth, scene), mask, LENS)
    return np.abs(repaired[mask] / truth[mask] - 1).max()


@settings(max_examples=40)
@given(st.floats(-0.8, 0.8), st.floats(-0.3, 0.3), st.floats(0.5, 5), st.floats(0, 0.5))
def test_a_wall_mirror_at_any_angle_among_holes(yaw, pitch, offset, holes):
    wall = plane((yaw, pitch, -1), offset)
    scene = wall * (np.random.default_rng(0).random(SHAPE) >= holes)
    assert worst_error(scene, window((60, 170), (100, 220)), wall) < 0.01


def test_only_the_lower_edge_shows_above_a_counter():
    wall, counter = plane((0.3, 0, -1), 1.8), plane((0, -1, 0), 0.4)
    assert worst_error(np.minimum(wall, counter), wall < counter, wall) < 0.03


def test_an_object_in_front_does_not_pull_the_plane():
    wall, thing = plane((0.2, 0, -1), 2.5), window((120, 240), (90, 150))
    mask = window((40, 200), (100, 220)) & ~thing
    assert worst_error(np.where(thing, np.float32(1.2), wall), mask, wall) < 0.01


def test_a_frame_that_stands_out_from_the_wall():
    wall, face = plane((0, 0, -1), 1.5), plane((0, 0, -1), 1.35)
    scene = np.where(window((57, 173), (97, 223)), face, wall)
    assert worst_error(scene, window((60, 170), (100, 220)), face) < 0.01


def test_a_cabinet_that_shows_one_side():
    wall, face = plane((0, 0, -1), 1.5), plane((0, 0, -1), 1.35)
    scene = np.where(window((60, 170), (216, 220)), face, wall)
    assert worst_error(scene, window((60, 170), (220, 300)), face) < 0.01


def test_one_edge_in_a_corner_is_enough_if_the_room_is_square():
    face, side = plane((0.5, 0, -1), 1.0), plane((-1, 0, -0.5), 0.9)
    mask, reflection = face < side, np.minimum(side, plane((0.5, 0, -1), 3.0))
    repaired = repair_depth(np.where(mask, reflection, side), mask, LENS)
    assert np.abs(repaired[mask] / face[mask] - 1).max() < 0.03


def test_a_leaning_mirror():
    wall, face = plane((0, 0, -1), 2.2), plane((0, -0.15, -1), 2.0)
    scene = np.minimum(np.where(window((25, 215), (115, 205)), face, wall), plane((0, -1, 0), 0.9))
    assert worst_error(scene, window((30, 210), (120, 200)), face) < 0.02


def test_two_mirrors_in_a_corner_give_two_surfaces():
    walls, mask = (
        np.minimum(plane((1, 0, -1), 2), plane((-1, 0, -1), 2)),
        window((50, 190), (60, 260)),
    )
    assert worst_error(walls, mask, walls) < 0.02
    surfaces = describe_surfaces(fit_regions(np.where(mask, 2 * walls, walls), mask, LENS), mask)
    assert sorted(surface.normal[0] for surface in surfaces) == pytest.approx(
        [-0.707, 0.707], abs=0.02
    )
    for surface in surfaces:
        assert surface.offset == pytest.approx(2, abs=0.03) and surface.confidence > 0.7
        assert surface.outline @ surface.normal == pytest.approx(-surface.offset, abs=1e-3)


def test_axes_from_a_pitched_and_rolled_camera():
    down = np.array([0.1, 0.9, 0.35]) / np.linalg.norm([0.1, 0.9, 0.35])
    wall = np.cross(down, (1, 0, 0.2))
    depth = np.minimum(plane(-down, 1.2), plane(wall * -np.sign(wall[2]), 3))
    axes = estimate_axes(depth, LENS)
    assert axes.down @ down > 0.9995 and axes.squareness > 0.9
    assert np.abs(axes.walls @ wall).max() > 0.9995 * np.linalg.norm(wall)


def test_the_annotated_real_mirror_is_within_five_percent(data):
    folder = data / "plane_example"
    depth, mask = read_depth(folder / "depth.png"), read_unchanged(folder / "mask.png") > 0
    annotated = json.loads((folder / "plane.json").read_text())
    truth = 1000 * plane_depth(annotated["normal"], annotated["offset_m"], NYU_LENS, mask.shape)
    assert np.median(np.abs(repair_depth(depth, mask, NYU_LENS)[mask] / truth[mask] - 1)) < 0.05


def track(tracker, stamp, depth, mask):
    mask, earlier = tracker.at(stamp).carry_over(depth, mask)
    regions = fit_regions(depth, mask, LENS, earlier)
    mask, _, repaired = apply_depth_rules(depth, regions)
    tracker.remember(regions, mask)
    return repaired


@pytest.fixture
def tracker():
    """Has seen a large mirror 1 m away, with its reflection at 4 m, for a few frames."""
    tracker, mask = Tracker(), window((20, 220), (20, 300))
    for k in range(4):
        track(tracker, k / 30, np.where(mask, np.float32(4), np.float32(1)), mask)
    return tracker


@pytest.mark.parametrize("columns", [(0, 320), (100, 200)], ids=["all", "a part"])
def test_a_known_mirror_that_fills_the_view_comes_nearer_with_its_reflection(tracker, columns):
    repaired = track(tracker, 0.2, np.full(SHAPE, 3.8, np.float32), window((0, 240), columns))
    assert repaired[20:220, 20:300] == pytest.approx(0.8, abs=0.01)
    assert tracker.regions[0].confidence == 0


def test_a_known_mirror_that_returns_nothing_is_taken_to_come_nearer(tracker):
    blank, full = np.zeros(SHAPE, np.float32), np.ones(SHAPE, bool)
    distances = [track(tracker, 0.2 + k / 30, blank, full)[120, 160] for k in range(8)]
    assert distances[:2] == pytest.approx([1, 0.85]) and distances[-1] == pytest.approx(0.3)


def test_a_known_mirror_goes_once_nothing_is_flagged(tracker):
    assert (track(tracker, 0.2, np.full(SHAPE, 4, np.float32), np.zeros(SHAPE, bool)) == 4).all()


def test_clouds_lie_on_the_mirror_and_clear_up_to_it():
    mask = window((60, 170), (100, 220))
    repaired = np.where(mask, np.float32(2), np.float32(4))
    points = obstacle_points(repaired, mask, LENS)
    assert points.dtype == np.float32 and 500 < len(points) < mask.sum() / 5
    assert (points[:, 2] == 2).all() and np.abs(points[:, 0]).max() <= 60 / 260 * 2
    ends = clearing_points(repaired, mask, LENS)
    assert np.array_equal(ends[:, 2] == 2, mask.any(0)[1::2])

    nothing = np.zeros(SHAPE, bool)
    assert obstacle_points(repaired, nothing, LENS).shape == (0, 3)
    assert len(clearing_points(repaired, nothing, LENS)) == 160
    assert len(clearing_points(repaired, nothing, LENS, held=mask.any(0))) == 100


def test_a_region_needs_a_core_and_then_reaches_its_edge():
    probability = np.zeros((10, 20), np.float32)
    probability[2:8, 1:7] = probability[2:8, 12:18] = 0.4
    probability[4, 4] = 0.9
    assert np.array_equal(
        decide(probability, (20, 10), 0.7, 0.4), (probability > 0) & (np.arange(20) < 10)
    )


def flagged(segmenter, tracker, stamps, values):
    card = segmenter.predictor.card
    for stamp, value in zip(stamps, values, strict=True):
        smoothed = tracker.at(stamp).smooth(np.full((2, 2), value, np.float32))
        mask = decide(smoothed, (2, 2), card.threshold, card.extent_ratio, tracker.mask)
        tracker.remember([], mask)
        yield bool(mask.any())


def test_tracking_is_quick_to_find_and_bridges_one_miss(segmenter):
    found = list(
        flagged(segmenter, Tracker(), np.arange(12) / 30, [0, 0.97, 0.97, 0.97, 0, 0.97] + [0] * 6)
    )
    assert found[2:6] == [True] * 4
    assert not found[0] and not any(found[-3:])


@pytest.mark.parametrize("stamp", [9.9, 10.6])
def test_tracking_resets_when_time_jumps(stamp):
    tracker = Tracker()
    tracker.at(10).smooth(np.ones((2, 2), np.float32))
    tracker.remember(["a region"], np.ones((2, 2), bool))
    assert not tracker.at(stamp).smooth(np.zeros((2, 2), np.float32)).any()
    assert not tracker.regions and not tracker.recent_columns.any()
