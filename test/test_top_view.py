import numpy as np

from mirror_seg_core.frame import Pose, Scan
from mirror_seg_core.geometry.surfaces import Surface
from mirror_seg_core.reports.top_view import LidarMap, top_view

ANGLES = np.linspace(-0.5, 0.5, 200)


def scan_of_wall(x, y=0.0, distance=2.0, upside_down=False):
    """The wall stands `distance` ahead along x, and only on the lidar's own left."""
    matrix = np.diag([1.0, -1, -1, 1]) if upside_down else np.eye(4)
    matrix[:2, 3] = x, y
    ranges = np.where(ANGLES > 0, distance / np.cos(ANGLES), np.inf).astype(np.float32)
    return Scan(ranges, ANGLES, 0.1, 12, 0, Pose(matrix))


def map_of(*scans):
    lidar_map = LidarMap()
    for scan in scans:
        lidar_map.add(scan)
    return lidar_map


def test_a_wall_stays_in_place_while_the_map_grows():
    cells = map_of(*(scan_of_wall(x, distance=2.02 - x) for x in (0, 0, -3, -3))).occupied
    assert len(cells) > 20 and np.abs(cells[:, 0] - 2.02).max() < 0.05 and cells[:, 1].min() > -0.05


def test_a_lidar_upside_down_sees_the_other_side():
    assert map_of(*[scan_of_wall(0, upside_down=True)] * 2).occupied[:, 1].max() < 0.05


def test_beams_that_pass_through_a_cell_clear_it():
    cells = map_of(*[scan_of_wall(0)] * 2, *[scan_of_wall(0, distance=4)] * 10).occupied
    assert len(cells) and cells[:, 0].min() > 3.9


def test_a_far_jump_coarsens_the_map_instead_of_filling_the_memory():
    lidar_map = map_of(scan_of_wall(0), scan_of_wall(0), scan_of_wall(5e5))
    assert lidar_map.cell_m > 100 and len(lidar_map.known) < 10


def test_the_picture_shows_surfaces_in_the_last_panel_only():
    corners = np.array([(1, 0, 0), (1, 1, 0), (1, 1, 2), (1, 0, 2)], float)
    mirror = Surface(np.array([-1.0, 0, 0]), 1, corners, 1)
    picture = top_view({"Before": map_of(scan_of_wall(0)), "After": LidarMap()}, [mirror])
    columns = np.nonzero((picture == (255, 0, 200)).all(2))[1]
    assert len(columns) > 100 and columns.min() > picture.shape[1] / 2
