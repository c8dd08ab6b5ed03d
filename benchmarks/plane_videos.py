"""Whether neighbouring frames of real videos put a mirror in the same place."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core import Intrinsics, repair_depth
from mirror_seg_core.files import files_by_stem, read_depth, read_rgb, read_unchanged
from mirror_seg_core.geometry.depth import to_metres

NYU_VIDEO_INTRINSICS = Intrinsics(389, 389, 228, 171)
STEPS = (-2, 2)
"""From each labelled frame to the frames that it is compared with."""
SMALLEST_SHARE = 0.01
FEWEST_INLIERS = 100


@dataclass(frozen=True)
class Pair:
    """Two views of a mirror, and the motion (3, 4) from the first one's frame to the second's."""

    depths: tuple[np.ndarray, np.ndarray]
    masks: tuple[np.ndarray, np.ndarray]
    motion: np.ndarray

    def disagreement(self) -> float:
        """The median share by which the two repaired depths differ on the mirror."""
        intrinsics = NYU_VIDEO_INTRINSICS
        first, second = (
            to_metres(repair_depth(depth, mask, intrinsics))
            for depth, mask in zip(self.depths, self.masks, strict=True)
        )
        rows, columns = np.nonzero(self.masks[0])
        points = intrinsics.rays(columns, rows) * first[rows, columns, None]
        x, y, z = intrinsics.matrix @ (points @ self.motion[:, :3].T + self.motion[:, 3]).T
        x, y = np.rint([x / z, y / z]).astype(int)
        seen = (x >= 0) & (x < second.shape[1]) & (y >= 0) & (y < second.shape[0])
        seen[seen] = self.masks[1][y[seen], x[seen]]
        return float(np.median(np.abs(second[y[seen], x[seen]] / z[seen] - 1))) if seen.any() else 1


def _flow(source: Path, target: Path) -> np.ndarray:
    """Where each pixel of `source` lies in `target`, as (rows, columns, 2)."""
    grey = [cv2.cvtColor(read_rgb(path), cv2.COLOR_RGB2GRAY) for path in (source, target)]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST).calc(*grey, None)
    return flow + np.indices(grey[0].shape, np.float32)[::-1].transpose(1, 2, 0)


def _carry(
    mask: np.ndarray, flow: np.ndarray, other_depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The other frame's mask, and the motion to it, from the room outside the mirror."""
    intrinsics, near = NYU_VIDEO_INTRINSICS, flow.clip(0, np.array(mask.shape[::-1]) - 1)
    in_view = (near == flow).all(2) & (other_depth > 0)
    on_mirror = mask[near[..., 1].astype(int), near[..., 0].astype(int)]
    rows, columns = (8 * each for each in np.nonzero((in_view & ~on_mirror)[::8, ::8]))
    if len(rows) < FEWEST_INLIERS or on_mirror.mean() < SMALLEST_SHARE:
        return None
    points = intrinsics.rays(columns, rows) * to_metres(other_depth)[rows, columns, None]
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, flow[rows, columns], intrinsics.matrix, None, reprojectionError=2
    )
    if not found or len(inliers) < max(FEWEST_INLIERS, len(rows) / 3):
        return None
    back = cv2.Rodrigues(turn)[0].T
    return on_mirror, np.hstack([back, -back @ shift])


def read_pairs(videos: Path) -> Iterator[Pair]:
    """The mask of each labelled frame is carried to its neighbours by optical flow."""
    for path in sorted(videos.glob("**/mask/*.png")):
        if (mask := read_unchanged(path) > 0).mean() < SMALLEST_SHARE:
            continue
        images, depths = (files_by_stem(path.parents[1] / kind) for kind in ("image", "depth"))
        names = list(images)
        for index in names.index(path.stem) + np.array(STEPS):
            if 0 <= index < len(names):
                other = read_depth(depths[names[index]])
                if carried := _carry(mask, _flow(images[names[index]], images[path.stem]), other):
                    yield Pair(
                        (read_depth(depths[path.stem]), other), (mask, carried[0]), carried[1]
                    )
