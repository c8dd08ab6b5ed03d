import cv2
import numpy as np
import pytest
from helpers import plane_depth
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror_seg_core import Intrinsics, MirrorSegError, repair_depth
from mirror_seg_core.geometry.depth_rules import apply_depth_rules
from mirror_seg_core.geometry.growth import grow
from mirror_seg_core.geometry.planes.fitting import fit_regions
from mirror_seg_core.geometry.planes.guess import NEAR_M
from mirror_seg_core.geometry.region import describe_surfaces

INTRINSICS = Intrinsics(130, 130, 80, 60)
SHAPE = (120, 160)


@st.composite
def scenes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([SHAPE, (1, 1), (2, 7), (37, 3), (243, 331)]))
    field = cv2.resize(rng.random((5, 5)), shape[::-1])
    mask = draw(st.sampled_from([field > 0.55, field > 2, field > -1, rng.random(shape) > 0.9]))
    depth = np.minimum(
        plane_depth((*rng.normal(0, 0.5, 2), -1), rng.uniform(0.2, 5), INTRINSICS, shape), 60
    )
    depth *= np.where(cv2.resize(rng.random((4, 4)), shape[::-1]) > 0.5, rng.uniform(0.2, 3), 1)
    odd = [0, 65535, 1, 65534]
    if draw(st.booleans()):
        depth = np.minimum(depth * 1000, 65000).astype(np.uint16)
    else:
        odd = [0, np.nan, np.inf, -np.inf, -1.5, 1e-9, 3e38]
    spoilt = rng.random(shape) < draw(st.sampled_from([0, 0.1, 1]))
    depth[spoilt] = rng.choice(odd[: draw(st.integers(1, len(odd)))], spoilt.sum())
    return depth, mask, draw(st.sampled_from([None, INTRINSICS]))


@settings(max_examples=400)
@given(scenes(), st.booleans())
@pytest.mark.filterwarnings("error")
def test_the_rules_hold_for_any_mask(scene, growing):
    depth, given_mask, intrinsics = scene
    original = depth.copy()
    regions = fit_regions(depth, given_mask, intrinsics)
    if growing:
        regions = [grow(region, depth) for region in regions]
    mask, filtered, repaired = apply_depth_rules(depth, regions)
    is_float = depth.dtype == np.float32
    measured = (depth > 0) & (depth < (np.inf if is_float else 65535))
    valid = (repaired > 0) & (repaired < (np.inf if is_float else 65535))

    assert depth.tobytes() == original.tobytes()
    assert filtered.dtype == repaired.dtype == depth.dtype
    added = mask & ~given_mask
    assert (repaired[added] < depth[added]).all() and measured[added].all()
    assert filtered[~mask].tobytes() == repaired[~mask].tobytes() == depth[~mask].tobytes()
    assert np.isnan(filtered[mask]).all() if is_float else not filtered[mask].any()
    assert valid[measured].all() and (repaired[measured] <= depth[measured]).all()
    assert not mask[depth == -np.inf].any()
    assert (measured | (depth == -np.inf))[given_mask & ~mask].all()
    assert valid[mask].all()
    for surface in describe_surfaces(regions, mask):
        assert np.isfinite(surface.outline).all() and 0 <= surface.confidence <= 1
        assert np.linalg.norm(surface.normal) == pytest.approx(1)
    if not growing:
        assert not added.any()
        assert repair_depth(depth, given_mask, intrinsics).tobytes() == repaired.tobytes()


def test_a_person_under_a_wrong_mask_leaves_it():
    depth, mask = np.full(SHAPE, 3000, np.uint16), np.zeros(SHAPE, bool)
    depth[30:100, 60:90] = 1200
    mask[25:105, 55:95] = True
    final, filtered, repaired = apply_depth_rules(depth, fit_regions(depth, mask, INTRINSICS))
    assert not final[30:100, 60:90].any()
    assert (filtered[30:100, 60:90] == 1200).all()
    assert np.array_equal(repaired, depth)


def test_only_what_is_beyond_the_noise_counts_as_in_front():
    depth, mask = np.full(SHAPE, 2.0, np.float32), np.zeros(SHAPE, bool)
    mask[30:90, 40:120] = True
    depth[mask] = 5
    depth[50, 50:52] = 1.87, 1.83
    final, _, repaired = apply_depth_rules(depth, fit_regions(depth, mask, INTRINSICS))
    assert final[50, 50:52].tolist() == [True, False]
    assert repaired[50, 50:53] == pytest.approx([1.87, 1.83, 2])


def test_a_mirror_that_fills_the_view_is_put_near():
    depth, mask = np.full(SHAPE, 4.0, np.float32), np.ones(SHAPE, bool)
    regions = fit_regions(depth, mask, INTRINSICS)
    assert apply_depth_rules(depth, regions)[2] == pytest.approx(NEAR_M)
    assert [surface.confidence for surface in describe_surfaces(regions, mask)] == [0]


def test_masks_of_any_integer_type_and_layout():
    depth, mask = np.full(SHAPE, 2000, np.uint16), np.zeros(SHAPE, bool)
    mask[30:90, 40:120], depth[30:90, 40:120] = True, 5000
    for form in (mask, mask * np.uint8(255), np.asfortranarray(mask.astype(int))):
        assert (repair_depth(np.asfortranarray(depth), form) == 2000).all()
    with pytest.raises(MirrorSegError, match=r"\(120, 160\)"):
        repair_depth(depth, mask[1:])
