"""labelme, COCO and CVAT files as their tools save them, and which labels count."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_codec

from mirror_seg_core.datasets.labels.choice import origin_warnings
from mirror_seg_core.datasets.labels.labelme import write_labelme
from mirror_seg_core.datasets.labels.marks import write_marked_mask
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import IGNORE, read_binary
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import write_image

CLASSES = ("background", "mirror", "glass")
HEIGHT, WIDTH = 48, 64


def box(left, top, right, bottom):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[top : bottom + 1, left : right + 1] = True
    return mask


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


LEFT, RIGHT = (4, 6, 20, 30), (34, 10, 60, 40)
BOTH = box(*LEFT) + 2 * box(*RIGHT).astype(np.uint8)


def picture(path):
    return write_image(path, np.full((HEIGHT, WIDTH, 3), 90, np.uint8))


def shape(label, points, kind="polygon", **more):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, **more}


def save_labelme(image, *shapes, size=(WIDTH, HEIGHT), **changes):
    """Like the tool, it keeps the keys that it does not know."""
    path = image.with_suffix(".json")
    content = json.loads(path.read_text()) if path.exists() else {"flags": {}}
    content |= {"version": "7.1.0", "imageWidth": size[0], "imageHeight": size[1], **changes}
    content["shapes"] = [
        each | {"description": "", "mask": each.get("mask")}
        for each in (*content.get("shapes", ()), *shapes)
    ]
    path.write_text(json.dumps(content, indent=2))


def labels_of(folder, classes=CLASSES):
    return [record.read().labels for record in find_records(folder, classes)]


def export(folder, mirror=None):
    image = picture(folder / "image/a.png")
    masks = {"mirror": box(*LEFT) if mirror is None else mirror, "ignore": box(*RIGHT)}
    write_marked_mask(folder / "mask/a.png", masks["mirror"], "model")
    write_marked_mask(folder / "ignore/a.png", masks["ignore"], "model")
    write_labelme(image, masks, masks, "model")
    return image


def test_labelme_shapes_by_class_name(tmp_path, caplog):
    patch = io.BytesIO()
    Image.fromarray(np.ones((31, 27), np.uint8)).save(patch, "PNG")
    painted = {"mask": base64.b64encode(patch.getvalue()).decode()}
    save_labelme(
        picture(tmp_path / "a.jpg"),
        shape("Mirror ", corners(*LEFT)),
        shape("glass_1", [RIGHT[2:], RIGHT[:2]], "rectangle"),
    )
    save_labelme(
        picture(tmp_path / "b.jpg"),
        shape("mirrors", corners(*LEFT), "oriented_rectangle"),
        shape("glass", [RIGHT[:2], RIGHT[2:]], "mask", **painted),
        shape("__ignore__", [[12, 18], [12, 22]], "circle"),
        shape("_background_", corners(40, 20, 44, 24)),
    )
    picture(tmp_path / "skipped.jpg")
    first, second = labels_of(tmp_path)
    assert np.array_equal(first, BOTH) and "skipped.jpg" in caplog.text
    assert np.array_equal(second == 2, box(*RIGHT) & ~box(40, 20, 44, 24))
    assert second[18, 12] == second[21, 12] == IGNORE and second[24, 12] == 1
    assert np.array_equal(labels_of(tmp_path, CLASSES[:2])[0], box(*LEFT))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_drawn_on_a_turned_photo_fit_its_pixels(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(box(*LEFT).astype(np.uint8) * 255).save(tmp_path / "a.jpg", exif=exif)
    shown = ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")).point(lambda v: v > 127)
    left, top, right, bottom = shown.getbbox()
    drawn = shape("mirror", corners(left, top, right - 1, bottom - 1))
    save_labelme(tmp_path / "a.jpg", drawn, size=shown.size)
    assert np.array_equal(labels_of(tmp_path)[0], box(*LEFT))


def test_an_export_stays_the_models_own_until_a_person_changes_or_checks_it(tmp_path):
    image = export(tmp_path)
    save_labelme(image)
    write_image(tmp_path / "mask/a.png", box(*LEFT))
    records = find_records(tmp_path, CLASSES)
    assert "1 of 1 frames are still the model's own" in origin_warnings(records)[0]
    assert records[0].labelled == [True, True, False]
    save_labelme(image, flags={"checked": True})
    assert not origin_warnings(find_records(tmp_path, CLASSES))


@pytest.mark.parametrize("edited", ["labelme", "mask"])
def test_the_edited_labels_win_also_over_undecided_pixels(tmp_path, edited):
    image, added = export(tmp_path), (40, 20, 50, 30)
    edits = {
        "labelme": lambda: save_labelme(image, shape("mirror", corners(*added))),
        "mask": lambda: write_image(tmp_path / "mask/a.png", box(*LEFT) | box(*added)),
    }
    edits.pop(edited)()
    (record,) = find_records(tmp_path, CLASSES)
    assert np.array_equal(record.read_labels() == 1, box(*LEFT) | box(*added)) and not record.origin
    assert np.array_equal(record.read_labels() == IGNORE, box(*RIGHT) & ~box(*added))
    edits.popitem()[1]()
    with pytest.raises(MirrorSegError, match=r"Both .*a\.json and .*a\.png were edited"):
        find_records(tmp_path, CLASSES)


def test_a_persons_file_wins_over_a_plain_mask_and_may_be_empty(tmp_path):
    for name in "ab":
        picture(tmp_path / f"image/{name}.png")
        write_image(tmp_path / f"mask/{name}.png", box(*LEFT))
    save_labelme(tmp_path / "image/a.png")
    assert [labels.any() for labels in labels_of(tmp_path)] == [False, True]


def test_exported_polygons_keep_holes_and_islands(tmp_path):
    mirror = box(1, 1, 30, 46) & ~box(6, 8, 25, 40) | box(12, 16, 19, 30)
    export(tmp_path, mirror)
    (tmp_path / "mask/a.png").unlink()
    (record,) = find_records(tmp_path, CLASSES)
    assert np.array_equal(record.read_labels() == 1, mirror) and record.origin == "model"


def coco(segmentation, label="mirror", **changes):
    names = ["unused parent", "Glass", label]
    edges = [np.ravel(corners(*RIGHT[:2], RIGHT[2] + 1, RIGHT[3] + 1)).tolist()]
    return json.dumps(
        {
            "categories": [{"id": 7 * k, "name": name} for k, name in enumerate(names)],
            "images": [
                {"id": k, "file_name": f"C:\\site\\{name}.png", "width": WIDTH, "height": HEIGHT}
                for k, name in enumerate("ab")
            ],
            "annotations": [
                {"id": 1, "image_id": 0, "category_id": 14, "segmentation": segmentation},
                {"id": 2, "image_id": 0, "category_id": 7, "segmentation": edges},
            ],
        }
        | changes
    )


def run_lengths(mask):
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *edges, mask.size]).tolist()}


def packed(mask):
    runs = coco_codec.encode(np.asfortranarray(mask, np.uint8))
    return runs | {"counts": runs["counts"].decode()}


@pytest.mark.parametrize(
    ("images", "file", "encode", "given"),
    [
        ("images/default", "annotations/instances_default.json", run_lengths, ""),
        ("", "_annotations.coco.json", packed, ""),
        ("val", "annotations/instances_val.json", packed, "annotations/instances_val.json"),
    ],
)
def test_coco_polygons_and_run_lengths(tmp_path, images, file, encode, given):
    for name in "ab":
        picture(tmp_path / images / f"{name}.png")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(coco(encode(box(*LEFT))), "utf-8-sig")
    first, second = labels_of(tmp_path / given)
    assert np.array_equal(first, BOTH) and not second.any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (coco(packed(box(*LEFT)), "chair"), "unknown label 'chair'"),
        (coco([]), "only a box"),
        (coco([[0, 0, 1e12, 0, 5, 5]]), "far outside"),
        (coco({"size": [HEIGHT, WIDTH], "counts": [5, 9000]}), "do not add up"),
        (coco(packed(box(*LEFT)) | {"counts": "0oooo0"}), "damaged"),
        (coco(packed(box(*LEFT)), images=[]), "does not list"),
        (coco(packed(box(*LEFT))).replace('"width": 64', '"width": 32'), "32x48"),
        (coco(packed(box(*LEFT))).replace("b.png", "c.png"), "'c', which is missing"),
        (coco(packed(box(*LEFT)))[:-40], "damaged"),
        (json.dumps({"shapes": [shape("miror", corners(*LEFT))]}), "unknown label 'miror'"),
        (json.dumps({"shapes": [shape("mirror", corners(*LEFT), "linestrip")]}), "no area"),
        (json.dumps({"shapes": [{"label": "mirror"}]}), "damaged"),
    ],
    ids=range(12),
)
def test_bad_label_files_are_named(tmp_path, text, words):
    picture(tmp_path / "a.png"), picture(tmp_path / "b.png")
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(MirrorSegError, match=r"a\.json") as error:
        labels_of(tmp_path)
    assert words in str(error.value)


@pytest.mark.parametrize(("images", "masks"), [("JPEGImages", "SegmentationClass"), ("", "mask")])
def test_cvat_colours_by_name(tmp_path, images, masks):
    picture(tmp_path / images / "a.jpg"), picture(tmp_path / images / "b.jpg")
    colours = np.uint8([[0, 128, 0], [250, 50, 83], [20, 10, 5]])
    write_image(tmp_path / masks / "a.png", colours[BOTH])
    (tmp_path / "ImageSets/Segmentation").mkdir(parents=True)
    (tmp_path / "ImageSets/Segmentation/default.txt").write_text("a\nb\n")
    lines = "# label:color_rgb:parts:actions\nbackground:0,128,0::\nmirror:250,50,83::\n"
    (tmp_path / "labelmap.txt").write_text(lines)
    with pytest.raises(MirrorSegError, match="colour 20,10,5"):
        labels_of(tmp_path)
    (tmp_path / "labelmap.txt").write_text(lines + "glass:20,10,5::\nchair:1,2,3::\n")
    first, second = labels_of(tmp_path)
    assert np.array_equal(first, BOTH) and not second.any()


def test_a_second_colour_in_a_mask_is_not_taken_for_mirror(tmp_path):
    picture(tmp_path / "image/a.png")
    colours = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    write_image(tmp_path / "mask/a.jpg", colours[BOTH % 2])
    assert labels_of(tmp_path)[0][18, 12] == 1
    write_image(tmp_path / "mask/a.jpg", colours[BOTH])
    with pytest.raises(MirrorSegError, match=r"colours .*labelmap\.txt"):
        labels_of(tmp_path)


@pytest.mark.parametrize(
    ("paint", "under"),
    [((255, 255, 255, 255), 255), ((0, 0, 0, 255), 0), ((255, 0, 0, 90), 255), ((9, 9, 9, 255), 0)],
)
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_background(tmp_path, paint, under, mode):
    layer = Image.fromarray(np.uint8([(under, under, under, 0), paint])[box(*LEFT).astype(int)])
    if mode == "P":
        layer = Image.fromarray(box(*LEFT).astype(np.uint8))
        layer.putpalette([under, under, under, 0, *paint], "RGBA")
    layer.convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_binary(tmp_path / "a.png"), box(*LEFT))
