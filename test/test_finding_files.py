"""The one way in which `segment` and training find files, and the tables beside them."""

import cv2
import numpy as np
import OpenEXR
import pytest
import wire
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from mirror_seg_core import MirrorSegError, photos
from mirror_seg_core.cli.sources import Sources
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.files import read_depth, write_image

MIRROR = ("background", "mirror")
RGB = np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8)
MASK = np.zeros((24, 32), np.uint8)
MM = np.arange(1000, 1768, dtype=np.uint16).reshape(24, 32)
METRES = MM.astype(np.float32) / 1000


def save(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif path.suffix == ".npy":
            np.save(path, content)
        elif path.suffix == ".npz":
            np.savez_compressed(path, **content)
        elif path.suffix == ".exr":
            OpenEXR.File({"type": OpenEXR.scanlineimage}, dict(content)).write(str(path))
        else:
            write_image(path, content)
    return root


def sources_in(path, depth=None):
    return Sources(path, depth, None, has_unit=False)


@pytest.mark.parametrize(
    "files",
    [
        {"image/a.png": RGB, "depth/a.png": MM, "mask/a.png": MASK},
        {"RGB/a.png": RGB, "Depth/a.png": MM, "Masks/a_mask.png": MASK},
        {"color/a_rgb.png": RGB, "depth/a_depth.npy": MM, "mask/a.png": MASK},
        {"a.color.png": RGB, "a.depth.png": MM, "a.mask.png": MASK},
        {"IMG_7.png": RGB, "IMG_7.depth.png": MM, "IMG_7_mask.png": MASK},
        {"rgb_7.png": RGB, "depth_7.png": MM, "mask_7.png": MASK},
        {"a.bmp": RGB, "a.png": MM, "mask/a.png": MASK},
        {"image/a.png": RGB, "depth/a.npy": MM.astype(np.int32), "mask/a.png": MASK},
        {"a.png": RGB, "a.npy": MM, "mask/a.png": MASK},
    ],
    ids=" ".join,
)
def test_segment_and_training_find_the_same_frame(tmp_path, files):
    sources = sources_in(save(tmp_path, files))
    (frame,) = (source.read() for source in sources)
    assert not sources.warnings
    assert np.array_equal(frame.rgb, RGB) and np.array_equal(frame.depth, MM)
    (record,) = find_records(tmp_path, MIRROR)
    assert np.array_equal(record.read().rgb, RGB) and record.read().depth == pytest.approx(METRES)


DEPTH_FILES = [
    ("d.npy", MM.astype(np.int64), MM),
    ("d.npy", MM.astype(">u2")[..., None], MM),
    ("d.npy", METRES.astype(np.float64)[None], METRES),
    ("d.npy", METRES.astype(np.float16), METRES),
    ("d.npz", {"depth": METRES, "pose": np.eye(4)}, METRES),
    ("d.tiff", MM.astype(np.int32), MM),
    ("d.tiff", METRES.astype(np.float64), METRES),
    ("d.pfm", METRES, METRES),
    ("d.exr", {"Z": METRES, "R": METRES * 0}, METRES),
    ("d.exr", {"RGBA": np.dstack([METRES] * 3 + [METRES * 0]).astype(np.float16)}, METRES),
]


@pytest.mark.parametrize(("name", "content", "expected"), DEPTH_FILES)
def test_depth_of_any_numeric_type(tmp_path, name, content, expected):
    depth = read_depth(save(tmp_path, {name: content}) / name)
    assert depth.dtype == expected.dtype and np.allclose(depth, expected, 1e-3)
    (record,) = find_records(save(tmp_path, {"d.jpg": RGB, "mask/d.png": MASK}), MIRROR)
    assert np.allclose(record.read().depth, METRES, 1e-3)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(DEPTH_FILES), st.data())
def test_a_damaged_depth_file_is_read_or_named(tmp_path, case, draw):
    path = save(tmp_path, {case[0]: case[1]}) / case[0]
    content = bytearray(path.read_bytes())
    for index in draw.draw(st.lists(st.integers(0, 400), max_size=3)):
        content[index] = draw.draw(st.integers(0, 255))
    path.write_bytes(content[: draw.draw(st.none() | st.integers(0, len(content)))])
    with wire.within_caps():
        try:
            assert read_depth(path).ndim == 2
        except MirrorSegError as error:
            assert path.name in str(error) or "limit" in str(error)


def test_what_is_not_used_is_named(tmp_path):
    files = {"a.png": RGB, "depth_of_field.jpg": RGB, "b.heic": b"ftypheic", "z.png": MM}
    sources = sources_in(save(tmp_path, {**files, ".DS_Store": b"", "depth_raw/a.png": MM}))
    assert [source.name for source in sources] == ["a", "depth_of_field"]
    said = " ".join(sources.warnings)
    assert "b.heic" in said and "z.png" in said and ".DS_Store" not in said


def test_a_frame_whose_depth_is_of_an_unknown_type_fails_alone(tmp_path):
    files = {"image/a.png": RGB, "image/b.png": RGB, "depth/a.raw": b"1", "depth/b.png": MM}
    sources = sources_in(save(tmp_path, {**files, "mask/a.png": MASK, "mask/b.png": MASK}))
    first, second = sources
    with pytest.raises(MirrorSegError, match="no depth file"):
        first.read()
    assert second.read().depth is not None and "a.raw" in sources.warnings[0]
    with pytest.raises(MirrorSegError, match=r"a\.raw is not supported"):
        find_records(tmp_path, MIRROR)


def test_exif_turns_a_photo_but_never_parts_colour_from_depth(tmp_path):
    picture, exif = np.zeros((24, 32, 3), np.uint8), Image.Exif()
    picture[:8, :8], exif[0x0112] = 255, 6
    Image.fromarray(picture).save(tmp_path / "a.jpg", exif=exif)
    save(tmp_path, {"stored.png": MM, "upright.png": MM.T})
    photo, stored, upright = (
        next(iter(sources_in(tmp_path / "a.jpg", name and tmp_path / name))).read()
        for name in (None, "stored.png", "upright.png")
    )
    assert photo.rgb.shape == (32, 24, 3) and photo.rgb[2, -2].min() > 200
    assert stored.rgb[2, 2].min() > 200 and stored.rotation == 90
    assert np.array_equal(upright.rgb, photo.rgb) and upright.rotation == 0


def test_a_large_photo_is_scaled_down(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), np.zeros((4200, 5600), np.uint8))
    assert photos.read_photo(tmp_path / "a.jpg").shape == (2100, 2800, 3)


INDEX = "id,split,group,tags\n007,val,Küche,door\n008,val,Bad,\n007,train,Flur,\n"


@pytest.fixture
def split(tmp_path):
    names = ("007", "008")
    return save(
        tmp_path / "val",
        {f"{kind}/{n}.png": x for n in names for kind, x in (("image", RGB), ("mask", MASK))},
    )


@pytest.mark.parametrize(
    "content",
    [
        INDEX.encode(),
        INDEX.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        INDEX.replace(",", "\t").replace("id", "ID").replace("group", " Group").encode("utf-8-sig"),
        f"Our frames,,,\n\n{INDEX},,,\n".replace("00", "").encode(),
    ],
)
def test_an_index_as_spreadsheets_save_it(split, content):
    save(split.parent, {"index.csv": content})
    first, second = find_records(split, MIRROR)
    assert first.group[:1] == "K" and first.tags == ("door",) and second.group == "Bad"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (INDEX.encode("utf-16"), "UTF-16"),
        (INDEX.replace("id", "frame").encode(), "column 'id'"),
        (INDEX.replace("Bad", "Bad,oben,x").encode(), "line 3"),
        (INDEX.replace("train", "val").encode(), "differing rows"),
    ],
)
def test_an_unclear_index_names_its_cause(split, content, words):
    save(split.parent, {"index.csv": content})
    with pytest.raises(MirrorSegError, match=words):
        find_records(split, MIRROR)


def test_mirror3d_keeps_its_splits_apart_and_finds_padded_ids(tmp_path):
    root = tmp_path / "scannet"
    for name in ("scene0236_00/700", "scene0236_00/1", "scene0001_00/700"):
        kinds = {"mirror_instance_mask_precise": MASK, "raw_sensorD": MM}
        save(root, {f"{kind}/{name}.png": pixels for kind, pixels in kinds.items()})
        save(root, {f"mirror_color_images/{name}.jpg": RGB})
    table = root / "scannet.csv"
    table.write_text(
        "instance_id,sample_id,scene_id,split,mirror_visibility,has_frame\n"
        "1,000700,scene0236_00,train,full,1\n2,000700,scene0236_00,train,full,1\n"
        "1,000001,scene0236_00,val,full,0\n1,000700,scene0001_00,test,full,1\n"
    )
    for name, frame in (("train", "scene0236_00/700"), ("test", "scene0001_00/700")):
        assert [r.name for r in find_records(root / f"scannet.csv:{name}", MIRROR)] == [frame]
    for whole in (table, root):
        with pytest.raises(MirrorSegError, match="test, train, val"):
            find_records(whole, MIRROR)
    (root / "mirror_color_images/scene0236_00/1.jpg").unlink()
    with pytest.raises(MirrorSegError, match="lacks 1 of the frames"):
        find_records(root / "scannet.csv:val", MIRROR)
