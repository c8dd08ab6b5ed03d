"""Time the geometry (planes, growth, both depths, surfaces) on a 640x480 frame with two mirrors."""

import timeit

import numpy as np

from mirror_seg_core import Intrinsics
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.growth import grow
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.region import describe_surfaces

INTRINSICS = Intrinsics.from_field_of_view(70, 640, 480)


def two_mirrors() -> tuple[np.ndarray, np.ndarray]:
    """Noisy depth of two walls and a floor, with holes; the mirrors fill a fifth of it."""
    rng = np.random.default_rng(0)
    rays = INTRINSICS.rays(*np.meshgrid(np.arange(640), np.arange(480)))
    depth = 1 / (rays @ np.array([(0.2, 0, 0.3), (-0.15, 0, 0.32), (0, 1.3, 0)]).T).max(2)
    mask = np.zeros(depth.shape, bool)
    mask[60:360, 80:210] = mask[100:240, 400:560] = True
    depth *= (1 + mask) * rng.normal(1, 0.005, depth.shape) * (rng.random(depth.shape) > 0.05)
    return (1000 * depth).astype(np.uint16), mask


def geometry(depth: np.ndarray, mask: np.ndarray) -> None:
    regions = [grow(region, depth) for region in fit_regions(depth, mask, INTRINSICS)]
    describe_surfaces(regions, apply_depth_rules(depth, regions)[0])


def main() -> None:
    millimetres, mask = two_mirrors()
    for depth in (millimetres, millimetres.astype(np.float32) / 1000):
        times = timeit.repeat(lambda depth=depth: geometry(depth, mask), number=1, repeat=500)
        median, p99 = 1000 * np.percentile(times, [50, 99])
        print(f"{depth.dtype}: {median:.2f} ms median, {p99:.2f} ms p99")


if __name__ == "__main__":
    main()
