"""The lasting map: evidence, jumps of TF, the lidar, and what people draw."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scene import ANGLES, HALF_WIDTH, INTRINSICS, Robot, Scene, placed

from mirror_seg_core import MirrorSegError, Pose, Scan, Tracker
from mirror_seg_core.geometry.rays import cast
from mirror_seg_core.geometry.rigid import UP, transform_points
from mirror_seg_core.geometry.surfaces import plane_of
from mirror_seg_core.mapping.rectangle import Rectangle
from mirror_seg_core.mapping.shape import Shape
from mirror_seg_core.mapping.surfaces_file import read_surfaces

view, doorway = Scene().view, Scene("doorway").view
AWAY = view(2, yaw=np.pi)


def states(robot):
    return [surface.state for surface in robot.tracker.surfaces]


def with_file(folder, robot=None, **content):
    robot = robot or Robot(tf=True)
    (folder / "surfaces.yaml").write_text(yaml.safe_dump({"frame": "map", **content}))
    robot.tracker.load(folder / "surfaces.yaml")
    return robot


def wall(kind, x=0.0, **more):
    return {"kind": kind, "wall": [[x, -HALF_WIDTH], [x, HALF_WIDTH]], **more}


def confirmed(**options):
    robot = Robot(tf=True, **options)
    robot.drive_up(to=1.2)
    assert states(robot) == ["confirmed"]
    return robot


@given(st.integers(0, 2**32))
def test_a_ray_hits_a_surface_just_where_it_passes_through_it(seed):
    rng = np.random.default_rng(seed)
    corner, across, up = rng.normal(0, 2, (3, 3))
    places = rng.uniform(-0.5, 1.5, (50, 2))
    points = corner + places @ [across, up]
    quad = np.array([[corner, corner + across, corner + across + up, corner + up]])
    inside = (np.abs(places - 0.5) < 0.5).all(1)
    assert cast(quad, points.T / 2)[0] == pytest.approx(np.where(inside, 2, np.inf))
    assert np.isinf(cast(quad, -points.T)).all()


def test_viewpoints_confirm_a_mirror_and_frames_from_one_spot_do_not():
    robot, scene = Robot(tf=True), Scene(returns_depth=False)
    robot.stand(scene.view(2.4), 0.99, 5)
    assert states(robot) == ["tentative"]
    robot.drive_up(scene, to=1.2)
    (surface,) = robot.tracker.surfaces
    assert (surface.id, surface.kind, surface.state) == (1, "mirror", "confirmed")
    assert surface.outline[:, 0] == pytest.approx(0, abs=0.03)
    assert np.abs(surface.outline[:, 1]) == pytest.approx(HALF_WIDTH, abs=0.06)


def test_out_of_view_a_tentative_surface_expires_and_clears_its_cells():
    robot = Robot(tf=True)
    robot.look(view(2))
    robot.stand(AWAY, 0, 5.5)
    marks = transform_points(AWAY.pose, robot.clouds.obstacles)
    assert len(marks) > 50 and marks[:, 0] == pytest.approx(0, abs=0.03)
    assert not robot.clears_through_the_mirror(AWAY)
    robot.stand(AWAY, 0, 4.5)
    assert states(robot) == [] and len(robot.clouds.obstacles) == 0
    ends = transform_points(AWAY.pose, robot.clouds.clearing)
    assert np.ptp(ends[ends[:, 0] > 0, 1]) > 2 * HALF_WIDTH
    robot.stand(AWAY, 0, 2)
    assert not robot.clears_through_the_mirror(AWAY)


def test_a_false_alarm_is_cleared_after_the_robot_has_driven_off():
    robot = Robot(tf=True)
    robot.look(view(2))
    for metres in np.linspace(0, 3, 85):
        pose = AWAY.pose.copy()
        pose[0, 3] -= metres
        robot.look(far := SimpleNamespace(**vars(AWAY) | {"pose": pose}), 0)
    assert far.pose[0, 3] < -4 and states(robot) == []
    assert robot.clears_through_the_mirror(far)


def test_a_confirmed_mirror_outlasts_misses_and_time():
    robot = confirmed(period_s=0.5)
    robot.stand(AWAY, 0, 30)
    assert robot.stand(view(1.5), 0, 20)[-1].mask.any() and states(robot) == ["confirmed"]


def test_two_halves_grow_and_merge_under_the_older_id():
    robot = Robot(tf=True)
    for yaw in (0.72, -0.72):
        robot.look(view(2, yaw=yaw))
    assert len(robot.tracker.surfaces) == 2
    robot.stand(view(2), 0.99, 1)
    (surface,) = robot.tracker.surfaces
    assert surface.id == 1 and np.ptp(surface.outline[:, 1]) == pytest.approx(1.4, abs=0.1)


def test_the_fold_confirms_a_mirror_and_drops_a_doorway_from_one_spot():
    robot = Robot(tf=True, lidar=True)
    robot.stand(view(1.5), 0.99, 1.5)
    assert states(robot) == ["confirmed"]
    robot = Robot(tf=True, lidar=True)
    results = robot.stand(doorway(2.6), 0.99, 2)
    assert results[0].mask.any() and not results[-1].mask.any() and states(robot) == []


def test_a_bare_corridor_is_no_evidence_either_way():
    corridor = ((-40, -HALF_WIDTH - 0.2, 0), (0, HALF_WIDTH + 0.2, 2.4))
    robot = Robot(tf=True, lidar=True)
    robot.stand(Scene(room=(corridor,)).view(2), 0.99, 3)
    assert states(robot) == ["tentative"]


def test_a_surface_that_the_robot_drives_through_goes():
    robot = confirmed()
    dark = view(1)
    dark.rgb = 0 * dark.rgb
    for distance in np.arange(1.2, -0.5, -0.1):
        dark.pose = view(1).pose.copy()
        dark.pose[0, 3] = -distance
        robot.look(dark, 0)
        assert distance < 0 or states(robot) == ["confirmed"]
    assert states(robot) == []


def test_a_glass_door_says_its_kind_and_frees_the_way_when_the_network_no_longer_sees_it():
    robot, scene = Robot(tf=True, lidar=True), Scene("glass")
    robot.drive_up(scene, to=1.8, glass=True)
    result = robot.stand(scene.view(1.8), 0.99, 3, glass=True)[-1]
    assert [surface.kind for surface in result.surfaces] == ["glass"]
    scan = scene.view(1.8).scan
    repaired, filtered = robot.scan(scan)
    assert repaired[180] == pytest.approx(1.8, abs=0.03) and np.array_equal(filtered, scan.ranges)
    assert not robot.stand(scene.view(1.8), 0, 2)[-1].mask.any()


def test_a_loop_closure_moves_what_was_just_found_and_never_erases_the_rest():
    robot = confirmed(period_s=0.5)
    robot.map_from_odom = placed(1.0, 0.5, 0.3, 0)
    assert robot.look(view(1.2), 0).mask.any()
    (moved,) = robot.tracker.surfaces
    assert moved.outline.mean(0)[:2] == pytest.approx((1.0, 0.5), abs=0.1)

    robot.stand(view(1.2), 0.99, 31)
    robot.map_from_odom = placed(-0.2, 0.5, 0.3, 0)
    result = robot.stand(view(1.2), 0, 1)[-1]
    assert result.repaired_depth[40, 80] == pytest.approx(1.2, abs=0.05)
    robot.stand(doorway(1.2), 0, 10)
    (kept,) = robot.tracker.surfaces
    assert kept.id == moved.id and kept.outline == pytest.approx(moved.outline, abs=0.1)


@pytest.mark.parametrize("lidar", [False, True])
def test_a_looping_bag_keeps_the_map_where_it_is(lidar):
    robot = confirmed(lidar=lidar)
    for drift_m in np.arange(0.1, 1, 0.1):
        robot.map_from_odom = placed(0, drift_m, 0, 0)
        robot.look(view(2, y=-drift_m, yaw=np.pi), 0)
    robot.stamp_s, robot.map_from_odom = 0, np.eye(4)
    assert robot.look(view(2.4), 0).mask.any() and states(robot) == ["confirmed"]
    assert robot.tracker.surfaces[0].outline[:, 1].mean() == pytest.approx(0, abs=0.05)


def test_tf_that_comes_late_or_stops_loses_no_mirror():
    robot, near = Robot(), view(0.4)
    robot.drive_up()
    for robot.tf in (True, False, True):
        depth = robot.stand(near, 0, 1)[-1].repaired_depth
        assert depth == pytest.approx(0.4, abs=0.06)
    assert len(robot.tracker.surfaces) == 1


def test_surfaces_found_in_odom_move_into_the_map_frame_when_it_appears():
    robot, frame = Robot(tf=True), view(2)
    robot.pose = lambda matrix: Pose(matrix, "odom", {"odom": np.eye(4)}, "odom")
    robot.look(frame)
    assert robot.tracker.world_frame == "odom"
    del robot.pose
    robot.map_from_odom = placed(5, 0, 0, 0)
    assert robot.look(frame, 0.65).mask.any() and robot.tracker.world_frame == "map"
    assert robot.tracker.surfaces[0].outline[:, 0] == pytest.approx(5, abs=0.03)


def test_two_cameras_share_the_map():
    robot = Robot(tf=True)
    robot.look(view(2), camera="front")
    assert robot.look(view(2.5, y=0.5), 0.65, camera="rear").mask.any()


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize("returns_depth", [True, False])
def test_beams_end_on_a_mirror_behind_the_robot_and_slam_loses_only_reflections(
    upside_down, returns_depth
):
    pose = placed(-1.5, 0.2, 2.5, 0.2) @ np.diag([1, *[-1 if upside_down else 1] * 2, 1])
    scene = Scene(person=(-0.7, 0.3), returns_depth=returns_depth)
    scan = scene.scan(pose)
    truth, _, through = scene.trace(pose[:3, 3], scan.rays.T @ pose[:3, :3].T)
    robot = Robot(tf=True)
    robot.look(view(2))
    repaired, filtered = robot.scan(scan)
    assert np.mean(np.abs(repaired - truth) < 0.05) > 0.99 and (repaired <= scan.ranges).all()
    assert np.array_equal(filtered, scan.ranges)
    robot.drive_up(to=1.2)
    filtered = robot.scan(scan)[1]
    assert np.isnan(filtered[through]).mean() > 0.9
    assert np.array_equal(filtered[~through], scan.ranges[~through])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.floats(0.02, 3))
def test_any_scan_keeps_the_depth_rules(tmp_path_factory, seed, distance):
    rng, robot = np.random.default_rng(seed), Robot(tf=True)
    with_file(tmp_path_factory.getbasetemp(), robot, surfaces=[wall("mirror")])
    odd = rng.choice([0, np.nan, np.inf, -np.inf, 0.01, 99], len(ANGLES))
    ranges = np.where(rng.random(len(ANGLES)) < 0.5, odd, rng.uniform(0.1, 12, len(ANGLES)))
    scan = Scan(ranges.astype(np.float32), ANGLES, 0.1, 12.0, pose=Pose(placed(-distance)))
    repaired, filtered = robot.scan(scan)
    crossing = (np.cos(ANGLES) > 0) & (np.abs(distance * np.tan(ANGLES)) < HALF_WIDTH)
    assert repaired[~crossing].tobytes() == filtered[~crossing].tobytes()
    assert repaired[~crossing].tobytes() == scan.ranges[~crossing].tobytes()
    is_real = (ranges == -np.inf) | ((ranges >= 0.1) & (ranges * np.cos(ANGLES) < distance))
    assert (repaired[is_real] <= scan.ranges[is_real]).all() and not np.isnan(
        filtered[is_real]
    ).any()
    ending = crossing & ~is_real
    expected = np.maximum(distance / np.cos(ANGLES[ending]), 0.1)
    assert repaired[ending] == pytest.approx(expected, rel=1e-3)


def test_a_scan_without_a_pose_passes_through():
    scan = replace(view(2).scan, pose=None)
    assert all(ranges is scan.ranges for ranges in confirmed().tracker.repair_scan(scan))


def test_a_drawn_wall_applies_undetected_adds_only_what_is_behind_it_and_is_never_forgotten(
    tmp_path,
):
    robot = with_file(tmp_path, Robot(tf=True, period_s=0.5), surfaces=[wall("glass")])
    frame = Scene("glass", person=(-0.8, 0.2)).view(2)
    frame.depth[40:50, 90:100] = np.nan
    result = robot.stand(frame, 0, 15)[-1]
    behind = frame.mirror & ~(frame.depth < 2.2)
    assert result.mask[behind].mean() > 0.98 and not result.mask[frame.depth < 2.1].any()
    assert result.repaired_depth[result.mask] == pytest.approx(2, abs=0.01)
    robot.tracker.clear()
    assert [(s.kind, s.state) for s in robot.look(frame, 0).surfaces] == [("glass", "drawn")]


def test_holes_in_a_wall_do_not_show_the_surface_behind_it(tmp_path):
    robot, frame = with_file(tmp_path, surfaces=[wall("mirror", x=-5)]), view(2, yaw=np.pi)
    frame.depth[::3, ::3] = 0
    assert not robot.look(frame, 0).mask.any()


def test_an_opening_takes_no_surface_but_one_seen_through_it_stays(tmp_path):
    for x, flagged in ((0.0, False), (-1.0, True)):
        robot = with_file(tmp_path, openings=[{"wall": [[x, -0.8], [x, 0.8]]}])
        assert robot.look(view(2)).mask.any() == flagged == bool(robot.tracker.surfaces)


def test_a_file_waits_for_its_frame_and_loses_nothing_meanwhile(tmp_path):
    corners = [[0, -0.7, 0], [0, 0.7, 0], [0, 0.7, 2], [0, -0.7, 2]]
    learned = {"kind": "mirror", "learned": True, "corners": corners}
    robot = with_file(tmp_path, frame="site", surfaces=[learned])
    result = robot.look(view(2), 0)
    assert not result.mask.any() and "'site'" in result.warnings["map frame"]
    robot.tracker.save(tmp_path / "surfaces.yaml")
    assert len(read_surfaces(tmp_path / "surfaces.yaml").surfaces) == 1

    site = placed(0.5, 0, 0, 0)
    robot.pose = lambda matrix: Pose(matrix, "map", {"site": site})
    result = robot.look(doorway(2), 0)
    assert result.warnings == {} and result.repaired_depth[40, 80] == pytest.approx(2.5, abs=0.01)


def test_only_confirmed_surfaces_are_saved_and_they_stay_subject_to_evidence(tmp_path):
    robot, path = Robot(tf=True), tmp_path / "saved.yaml"
    with pytest.raises(MirrorSegError, match="TF"):
        robot.tracker.save(path)
    robot.look(view(2.4))
    robot.tracker.save(path)
    assert read_surfaces(path).surfaces == ()
    robot.drive_up(to=1.2)
    robot.tracker.save(path)

    robot = Robot(tf=True, lidar=True)
    robot.tracker.load(path)
    assert robot.stand(view(2), 0, 2)[-1].mask.any() and states(robot) == ["confirmed"]
    robot = Robot(tf=True, lidar=True)
    robot.tracker.load(path)
    assert not robot.stand(doorway(2.6), 0, 2)[-1].mask.any()


def test_a_bare_matrix_serves_as_a_pose_and_a_wrong_one_names_the_fix():
    assert Tracker().at(0, view(2).pose).pose.frame == "map"
    with pytest.raises(MirrorSegError, match="4x4"):
        Tracker().at(0, 2 * np.eye(4))


def saved_mirror(x=0.0, half_width=HALF_WIDTH, bottom=0, top=2):
    corners = [[x, half_width, bottom], [x, -half_width, bottom]]
    corners += [[x, -half_width, top], [x, half_width, top]]
    return {"kind": "mirror", "learned": True, "corners": corners}


def test_a_near_mirror_does_not_take_the_plane_of_a_far_one(tmp_path):
    robot = with_file(tmp_path, surfaces=[saved_mirror(2, 0.3)])
    for result in robot.stand(view(0.4), 0.99, 2):
        assert result.repaired_depth.max() < 0.45 and not robot.clears_through_the_mirror(view(0.4))


@pytest.mark.parametrize(("error_m", "belief"), [(0.5, 0), (-0.6, 0.99), (1.0, 0.99)])
def test_wrong_localisation_erases_nothing(tmp_path, error_m, belief):
    robot = with_file(tmp_path, Robot(tf=True, lidar=True), surfaces=[saved_mirror()])
    robot.look(view(1.5), belief)
    robot.map_from_odom = placed(error_m, 0, 0, 0)
    robot.stand(view(1.5), belief, 5)
    first = robot.tracker.surfaces[0]
    assert first.state == "confirmed" and first.outline[:, 0] == pytest.approx(0, abs=0.03)


def test_a_pose_that_was_looked_up_before_a_correction_does_not_undo_it():
    robot, frame = confirmed(), view(1.2)
    early = robot.pose(frame.pose)
    robot.map_from_odom = placed(2, 0, 0, 0)
    robot.scan(frame.scan)
    robot.segment(frame.rgb, frame.depth, INTRINSICS, robot.tracker.at(robot.stamp_s, early))
    assert robot.tracker.surfaces[0].outline[:, 0] == pytest.approx(2, abs=0.03)


def test_a_drawn_mirror_holds_while_tf_stops(tmp_path):
    robot = with_file(tmp_path, surfaces=[wall("mirror")])
    robot.look(view(2), 0)
    robot.tf = False
    assert robot.stand(view(2), 0, 10)[-1].mask.any() and not robot.clears_through_the_mirror(
        view(2)
    )


@pytest.mark.parametrize("light", [(1.15, 0.9, 0.6), (0.3, 0.3, 0.3)])
def test_a_change_of_light_is_no_evidence(light):
    for robot in (Robot(), Robot(tf=True)):
        robot.drive_up(to=1.2)
        frame = view(1.2)
        frame.rgb = (frame.rgb * light).astype(np.uint8)
        assert robot.stand(frame, 0, 9)[-1].mask.any()


def test_driving_under_a_surface_leaves_it(tmp_path):
    robot = with_file(tmp_path, surfaces=[saved_mirror(-1, bottom=2.05, top=2.35)])
    robot.stamp_s, robot.period_s = 0, 2
    for distance in [*[2] * 32, *np.arange(2, 0.3, -0.1)]:
        robot.look(doorway(distance), 0)
    assert states(robot) == ["confirmed"]


def test_nothing_is_cleared_between_forgetting_and_the_next_detection():
    robot = confirmed()
    robot.tracker.clear()
    robot.answer(robot.frame(view(1.2)))
    assert states(robot) == [] and len(robot.clouds.clearing) == 0


def test_a_stamp_that_is_no_number_is_refused_and_spoils_nothing():
    robot = confirmed()
    robot.stamp_s = np.nan
    with pytest.raises(MirrorSegError, match="stamp"):
        robot.look(view(1.2))
    assert np.isfinite(robot.tracker.surfaces[0].outline).all()


def test_a_mirror_ends_where_another_meets_it_in_a_corner():
    def upright(start, end):
        corners = np.array([(*start, 0), (*end, 0), (*end, 2), (*start, 2)], float)
        return Rectangle.around(corners, plane_of(corners)[0], UP)

    overgrown = Shape(upright((0, 2), (0, -3)))
    for other, span in (
        (upright((-1, -1), (-3, -1)), (-3, 2)),
        (upright((0, -1), (-2, -1)), (-1, 2)),
    ):
        overgrown.end_at_corner(other)
        ends = overgrown.rectangle.corners[:, 1]
        assert (ends.min(), ends.max()) == pytest.approx(span)
