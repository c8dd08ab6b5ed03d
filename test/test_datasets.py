import numpy as np
import pytest
from PIL import Image

from mirror_seg_core import MirrorSegError
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import read_binary
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.datasets.sensor import KINDS, measure

MIRROR = ("background", "mirror")
MASK = np.zeros((24, 32), bool)
MASK[8:16, 8:24] = True
RGB, GREY = np.full((24, 32, 3), 128, np.uint8), MASK * np.uint8(255)
MM = np.full((24, 32), 2000, np.uint16)


def save(root, files):
    for name, pixels in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(root / name)
    return root


def with_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("m.png", GREY),
        ("m.png", MASK),
        ("m.png", MASK.astype(np.uint8)),
        ("m.png", MASK * np.arange(1, 33, dtype=np.uint16)),
        ("m.png", MASK[..., None] * np.uint8([255, 255, 255])),
        ("m.png", MASK[..., None] * np.uint8([0, 0, 128])),
        ("m.png", np.dstack([GREY, GREY, GREY, np.full_like(GREY, 255)])),
        ("m.png", with_palette(MASK, [0, 0, 0, 128, 0, 0])),
        ("m.png", with_palette(~MASK, [255, 255, 255, 0, 0, 0])),
        ("m.jpg", GREY),
    ],
)
def test_masks_as_people_save_them(tmp_path, name, pixels):
    assert np.array_equal(read_binary(save(tmp_path, {name: pixels}) / name), MASK)


@pytest.mark.parametrize(
    "pixels",
    [
        np.where(MASK, 1, np.eye(24, 32) * 255).astype(np.uint8),
        with_palette(MASK, [68, 1, 84, 253, 231, 37]),
    ],
)
def test_ambiguous_masks_are_refused(tmp_path, pixels):
    with pytest.raises(MirrorSegError, match=r"m\.png"):
        read_binary(save(tmp_path, {"m.png": pixels}) / "m.png")


@pytest.mark.parametrize(
    "files",
    [
        {"image/1.JPG": RGB, "mask/1.PNG": GREY},
        {"_ALL/image/1.jpg": RGB, "_ALL/mask/1.png": GREY, "ADE/image/1.jpg": RGB},
        {"images/1.jpg": RGB, "masks/1.png": GREY},
    ],
    ids=["MSD", "PMD", "GSD"],
)
def test_sets_without_depth(tmp_path, files):
    (record,) = find_records(save(tmp_path, files), MIRROR)
    assert np.array_equal(record.read().labels, MASK) and not record.read().depth.any()


@pytest.mark.parametrize(
    "normalised", [np.full((24, 32), 51, np.uint8), np.full((24, 32), 13107, np.uint16)]
)
def test_rgbd_mirror_prefers_metric_depth(tmp_path, normalised):
    save(
        tmp_path,
        {"image/1.jpg": RGB, "mask_single/1.png": GREY, "depth_normalized/1.png": normalised},
    )
    assert find_records(tmp_path, MIRROR, "normalised")[0].read().depth == pytest.approx(0.2)
    with pytest.raises(MirrorSegError, match="kind=normalised"):
        find_records(tmp_path, MIRROR)
    save(tmp_path, {"depth/1.png": MM})
    assert find_records(tmp_path, MIRROR)[0].read().depth == pytest.approx(2)


def test_trans10k_colours_and_subsets(tmp_path):
    mask = np.zeros((24, 32, 4), np.uint8)
    mask[0, 1], mask[0, 2] = (255, 0, 0, 255), (255, 255, 255, 0)
    for part in ("easy", "hard"):
        save(tmp_path, {f"{part}/images/7.jpg": RGB, f"{part}/masks/7_mask.png": mask})
    records = find_records(tmp_path, ("background", "things", "stuff"))
    assert [record.name for record in records] == ["easy/7", "hard/7"]
    assert records[0].read().labels[0, :3].tolist() == [0, 1, 2]


def test_mirror3d_scenes_units_and_splits(tmp_path):
    root = tmp_path / "mp3d"
    for scene in ("one", "two"):
        files = {
            f"mirror_color_images/{scene}/ab_i1_2.jpg": RGB,
            f"mirror_instance_mask_precise/{scene}/ab_i1_2.png": MASK * np.uint16(2),
            f"raw_sensorD/{scene}/ab_d1_2.png": MM,
        }
        save(root, files)
    assert len(find_records(root, MIRROR)) == 2
    (root / "test.csv").write_text("house_id,sample_id\ntwo,ab_i1_2\n")
    (record,) = find_records(root / "test.csv", MIRROR)
    assert record.name == "two/ab_i1_2" and record.read().depth == pytest.approx(0.5)
    assert np.array_equal(record.read().labels, MASK)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"image/2.jpg": RGB}, r"2\.jpg has no mirror mask file"),
        ({"mask/2.png": GREY}, r"2\.png has no image"),
        ({"mask/1.png": GREY[:12]}, r"1\.png is 32x12"),
        ({"depth/1.png": GREY}, "16-bit PNG"),
        ({"image/1.png": RGB}, "share a name"),
    ],
)
def test_a_bad_file_is_named_up_front(tmp_path, files, words):
    save(tmp_path, {"image/1.jpg": RGB, "mask/1.png": GREY, **files})
    with pytest.raises(MirrorSegError, match=words):
        find_records(tmp_path, MIRROR)


@pytest.mark.parametrize("kind", KINDS)
def test_the_sensor_model_is_seeded_and_stays_near_the_truth(kind):
    depth = np.tile(np.linspace(1, 3, 160, dtype=np.float32), (120, 1))
    sample = Sample(
        np.full((120, 160, 3), 128, np.uint8), depth, np.zeros(depth.shape, np.uint8), depth
    )
    seen = np.array(
        [measure(sample, np.random.default_rng(seed), kind) for seed in (0, *range(20))]
    )
    assert np.array_equal(seen[0], seen[1]) and 0.02 < (seen == 0).mean() < 0.5
    assert 0 < np.median(np.abs(seen - depth)[seen > 0]) < 0.03
