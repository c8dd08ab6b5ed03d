import json

import numpy as np
import pytest
from helpers import NYU_INTRINSICS, plane_depth
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror_seg_core import Intrinsics, repair_depth
from mirror_seg_core.detection.masks import decide
from mirror_seg_core.files import read_depth, read_unchanged
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.growth import grow
from mirror_seg_core.geometry.planes.axes import estimate_axes
from mirror_seg_core.geometry.planes.border import sample_inside
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.planes.reflection import Scene
from mirror_seg_core.geometry.region import describe_surfaces

INTRINSICS, SHAPE = Intrinsics(260, 260, 160, 120), (240, 320)


def plane(normal, offset):
    return plane_depth(normal, offset, INTRINSICS, SHAPE)


def window(rows, columns):
    mask = np.zeros(SHAPE, bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def worst_error(scene, mask, truth):
    repaired = repair_depth(np.where(mask, 2.2 * truth, scene), mask, INTRINSICS)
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


def test_a_wardrobe_is_not_put_on_the_wall_behind_it():
    wall, face = plane((0, 0, -1), 2.6), plane((0, 0, -1), 2.0)
    scene = np.where(window((0, 240), (100, 222)), face, wall)
    assert worst_error(scene, window((0, 240), (100, 220)), face) < 0.01


@settings(max_examples=20)
@given(st.floats(1, 4), st.floats(0.1, 0.15))
def test_only_the_true_plane_folds_the_reflection_onto_the_room(distance, slant):
    # A wall meets the mirror's left edge at a slant, so its image slants the other way.
    across = INTRINSICS.rays(*np.meshgrid(range(320), range(240)))[..., 0].clip(max=-0.2)
    mask = (across > -0.35) & (across < -0.28)
    slants = np.where(mask, -slant, slant)
    depth = (distance * (0.35 + slants) / (slants - across)).astype(np.float32)
    planes = np.array([[0, 0, 1 / (share * distance)] for share in (1, 1.2, 0.8)])
    landed = Scene(depth, across > -0.35, INTRINSICS).fold(
        sample_inside(depth, mask, (0, 0), INTRINSICS), planes.T[:, None]
    )
    assert landed[0] > 0.3 and landed[1:].max() < landed[0] / 3


def test_a_sliver_of_border_never_puts_the_plane_through_the_camera():
    mask = window((0, 240), (0, 318))
    depth = np.random.default_rng(0).normal(3, 0.02, SHAPE).astype(np.float32)
    depth[:, -2] = 2.5
    (region,) = fit_regions(depth * ~mask, mask, INTRINSICS)
    assert region.distance > 0.09


def test_one_edge_in_a_corner_is_enough_if_the_room_is_square():
    face, side = plane((0.5, 0, -1), 1.0), plane((-1, 0, -0.5), 0.9)
    mask, reflection = face < side, np.minimum(side, plane((0.5, 0, -1), 3.0))
    repaired = repair_depth(np.where(mask, reflection, side), mask, INTRINSICS)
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
    surfaces = describe_surfaces(
        fit_regions(np.where(mask, 2 * walls, walls), mask, INTRINSICS), mask
    )
    assert sorted(surface.normal[0] for surface in surfaces) == pytest.approx(
        [-0.707, 0.707], abs=0.02
    )
    for surface in surfaces:
        assert surface.offset == pytest.approx(2, abs=0.03) and surface.confidence > 0.7
        assert surface.outline @ surface.normal == pytest.approx(-surface.offset, abs=1e-3)


@pytest.mark.parametrize("columns", [(215, 250), (215, 290)])
def test_a_narrow_mirror_on_the_side_wall_beside_a_wide_one(columns):
    walls = np.minimum(plane((0, 0, -1), 2.4), plane((-1, 0, 0), 0.5))
    heights = walls * (np.arange(240)[:, None] - 120) / 260
    mask = window((40, 150), (70, 215)) | (
        window((0, 240), columns) & (heights > -0.6) & (heights < 0.3)
    )
    assert worst_error(walls, mask, walls) < 0.03


def test_a_mask_that_stops_short_of_a_flat_reflection():
    wall, mask = plane((0.2, 0, -1), 1.5), window((0, 118), (0, 320))
    scene = np.where(window((0, 130), (0, 320)), 2.2 * wall, wall)
    assert worst_error(np.minimum(scene, plane((0, -1, 0), 0.5)), mask, wall) < 0.02


def test_a_mirror_that_was_filled_in_from_its_wall_stays_there():
    wall, mask = plane((0.2, 0, -1), 3), window((100, 130), (150, 170))
    near = window((136, 240), (0, 320)) | window((0, 240), (0, 144))
    repaired = repair_depth(np.where(near, np.float32(2), wall), mask, INTRINSICS)
    assert np.abs(repaired[mask] / wall[mask] - 1).max() < 0.01


def test_a_door_post_in_front_makes_no_corner():
    wall, post = plane((0, 0, -1), 2.4), window((0, 240), (230, 320))
    scene = np.where(post, plane((-1, 0, 0), 0.35), wall)
    assert worst_error(scene, window((40, 150), (70, 230)), wall) < 0.01


def test_a_fragment_between_two_things_takes_the_plane_of_the_rest():
    wall, shelf = plane((0.2, 0, -1), 2.5), window((0, 240), (200, 320))
    mask = window((40, 200), (60, 200)) | window((100, 130), (240, 250))
    clutter = np.random.default_rng(0).uniform(1, 2, SHAPE).astype(np.float32)
    assert worst_error(np.where(shelf, clutter, wall), mask, wall) < 0.01


@pytest.mark.parametrize("yaw", [0, 0.4])
def test_glass_that_fills_the_view_stands_on_its_floor_line(yaw):
    glass, floor = plane((yaw, 0, -1), 1.5), plane((0, -1, 0), 0.4)
    mask = glass < floor
    beyond = np.minimum(floor, plane((yaw, 0, -1), 5))
    for depth in (beyond, beyond * ~mask):
        (region,) = fit_regions(depth, mask, INTRINSICS, "glass")
        found = region.surface_depth(region.window, depth.dtype)[region.pixels]
        assert region.kind == "glass" and np.abs(found / glass[mask] - 1).max() < 0.04


def test_glass_lies_in_its_frame_and_is_not_folded(monkeypatch):
    monkeypatch.delattr(Scene, "fold")
    glass, mask = plane((0.3, 0, -1), 2), window((30, 200), (100, 220))
    scene = np.where(window((26, 204), (96, 224)) & ~mask, glass, np.float32(5))
    (region,) = fit_regions(scene, mask, INTRINSICS, "glass")
    assert region.distance == pytest.approx(2 / np.hypot(0.3, 1), rel=0.05)


def test_confidence_tells_a_plain_wall_from_clutter():
    mask = window((60, 170), (100, 220))
    clutter = np.random.default_rng(0).uniform(1, 3, (30, 40)).repeat(8, 0).repeat(8, 1)
    sure, unsure = (
        fit_regions(np.where(mask, 6, scene).astype(np.float32), mask, INTRINSICS)[0].confidence
        for scene in (plane((0.2, 0, -1), 2), clutter)
    )
    assert sure > 0.9 and unsure < 0.6


def test_axes_from_a_pitched_and_rolled_camera():
    down = np.array([0.1, 0.9, 0.35]) / np.linalg.norm([0.1, 0.9, 0.35])
    wall = np.cross(down, (1, 0, 0.2))
    depth = np.minimum(plane(-down, 1.2), plane(wall * -np.sign(wall[2]), 3))
    axes = estimate_axes(depth, INTRINSICS)
    assert axes.down @ down > 0.9995 and axes.squareness > 0.9
    assert np.abs(axes.walls @ wall).max() > 0.9995 * np.linalg.norm(wall)


@pytest.mark.parametrize("order", [1, -1], ids=["as taken", "flipped"])
def test_the_annotated_real_mirror_is_within_five_percent(data, order):
    """Its mask stops up to 30 pixels short of where the reflection ends."""
    folder = data / "plane_example"
    depth, mask = read_depth(folder / "depth.png"), read_unchanged(folder / "mask.png") > 0
    annotated = json.loads((folder / "plane.json").read_text())
    truth = 1000 * plane_depth(
        annotated["normal"], annotated["offset_m"], NYU_INTRINSICS, mask.shape
    )
    repaired = repair_depth(depth[:, ::order], mask[:, ::order], NYU_INTRINSICS)[:, ::order]
    assert np.median(np.abs(repaired[mask] / truth[mask] - 1)) < 0.05


def test_a_region_needs_a_core_and_then_reaches_its_edge():
    probability = np.zeros((10, 20), np.float32)
    probability[2:8, 1:7] = probability[2:8, 12:18] = 0.4
    probability[4, 4] = 0.9
    assert np.array_equal(
        decide(probability, (20, 10), 0.7, 0.4), (probability > 0) & (np.arange(20) < 10)
    )


def grown_mask(depth, mask):
    regions = [grow(region, depth) for region in fit_regions(depth, mask, INTRINSICS)]
    return apply_depth_rules(depth, regions)[0]


def test_a_mask_that_stops_short_grows_to_the_depth_edge_and_no_further():
    mirror, doorway = window((40, 200), (60, 180)), window((20, 240), (190, 280))
    depth = plane((0.2, 0, -1), 2) * np.where(mirror | doorway, np.float32(2), np.float32(1))
    assert np.array_equal(grown_mask(depth, window((40, 200), (60, 160))), mirror)


def test_a_mirrored_cabinet_does_not_grow_down_the_wall_behind_it():
    mirror, wall = window((40, 140), (60, 200)), window((140, 190), (60, 200))
    depth = np.select([mirror, wall], [4, 1.8], 1.5).astype(np.float32)
    assert not grown_mask(depth, mirror)[150:].any()


def test_a_free_standing_mirror_does_not_grow_over_the_room_behind_it():
    mirror, frame = window((40, 200), (100, 180)), window((40, 206), (94, 186))
    depth = np.where(frame & ~mirror, np.float32(1.5), np.float32(4))
    mask = grown_mask(depth, mirror)
    assert mask[mirror].all() and mask.sum() < 1.05 * mirror.sum()
