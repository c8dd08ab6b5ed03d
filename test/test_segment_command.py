import json
import shutil

import cv2
import numpy as np
from helpers import NYU_INTRINSICS, assert_one_line_error, iou, run_cli

from mirror_seg_core.files import read_depth, read_unchanged, write_depth, write_image
from mirror_seg_core.timing.clip import clip_frames


def test_a_folder_gives_what_the_api_gives(
    small_set, mirror_ids, mirror_frames, segmenter, tmp_path
):
    process = run_cli(
        "segment",
        small_set,
        "--out",
        tmp_path,
        "--intrinsics",
        "519,519,304,228",
        "--device",
        "cpu",
    )
    assert process.returncode == 0, process.stderr
    name, frame = mirror_ids[0], mirror_frames[0]
    result = segmenter(frame.rgb, frame.depth, NYU_INTRINSICS)
    assert np.array_equal(read_unchanged(tmp_path / f"mask/{name}.png"), result.mask * 255)
    assert np.array_equal(
        read_depth(tmp_path / f"depth_filtered/{name}.png"), result.filtered_depth
    )
    assert np.array_equal(
        read_depth(tmp_path / f"depth_repaired/{name}.png"), result.repaired_depth
    )
    assert (
        json.loads((tmp_path / f"surfaces/{name}.json").read_text())[0]["offset"]
        == result.surfaces[0].offset
    )
    assert np.load(tmp_path / f"obstacles/{name}.npy").shape[1] == 3
    assert len(list((tmp_path / "overlay").iterdir())) == 6
    assert_one_line_error(run_cli("segment", small_set, "--out", tmp_path), "--overwrite")


def test_intrinsics_are_read_from_the_folder(data, tmp_path):
    assert run_cli("segment", data / "raw_sensor", "--out", tmp_path).returncode == 0
    assert len(list((tmp_path / "surfaces").iterdir())) == 8


def test_one_pair_in_metres_and_one_photo(mirror_frames, tmp_path):
    write_image(tmp_path / "a.png", mirror_frames[0].rgb)
    write_depth(tmp_path, "d", mirror_frames[0].depth.astype(np.float32) / 1000)
    run_cli(
        "segment", tmp_path / "a.png", tmp_path / "d.tiff", "--out", tmp_path / "pair", check=True
    )
    mask = read_unchanged(tmp_path / "pair/mask/a.png") > 0
    assert mask.any() and np.array_equal(
        np.isnan(read_depth(tmp_path / "pair/depth_filtered/a.tiff")), mask
    )
    run_cli("segment", tmp_path / "a.png", "--out", tmp_path / "photo", check=True)
    assert sorted(path.name for path in (tmp_path / "photo").iterdir()) == [
        "mask",
        "overlay",
        "segment.sha256",
    ]


def test_a_bad_frame_is_named_and_the_rest_are_kept(small_set, tmp_path):
    folder = shutil.copytree(small_set, tmp_path / "set")
    broken = min((folder / "image").iterdir())
    broken.write_bytes(b"not a picture")
    assert_one_line_error(run_cli("segment", folder, "--out", tmp_path / "out"), broken.name)
    assert len(list((tmp_path / "out/mask").iterdir())) == 5


def test_labels_are_never_overwritten(tmp_path):
    for kind in ("image", "mask"):
        write_image(tmp_path / kind / "a.png", np.full((8, 8, 3), 9, np.uint8))
    label = (tmp_path / "mask/a.png").read_bytes()
    assert_one_line_error(run_cli("segment", tmp_path, "--out", tmp_path, "--overwrite"), "input")
    assert_one_line_error(
        run_cli("segment", tmp_path / "image", "--out", tmp_path, "--overwrite"), "mask/a.png"
    )
    assert (tmp_path / "mask/a.png").read_bytes() == label
    assert_one_line_error(
        run_cli("segment", tmp_path / "none", "--out", tmp_path), "does not exist"
    )


def test_a_mixed_folder_turned_and_in_another_unit(tmp_path, segmenter):
    frame, folder = clip_frames(320, 240)[0], tmp_path / "in"
    turned = np.rot90(frame.rgb), np.rot90(frame.depth).astype(float)
    write_image(folder / "frame.color.png", turned[0].copy())
    np.save(folder / "frame.depth.npy", turned[1])
    video = cv2.VideoWriter(
        str(folder / "walk.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (240, 320)
    )
    for _ in range(3):
        video.write(turned[0][..., ::-1].copy())
    video.release()
    (folder / "cut.mov").write_bytes(b"not a video")
    (folder / "phone.heic").write_bytes(b"ftypheic")
    options = "--rotation", 90, "--depth-unit", 0.001, "--device", "cpu"
    process = run_cli("segment", folder, "--out", tmp_path / "out", *options)
    first, second = process.stderr.splitlines()
    assert process.returncode == 1 and "phone.heic" in first and "cut.mov" in second
    assert sorted(path.stem for path in (tmp_path / "out/mask").iterdir()) == [
        "frame.color",
        *(f"walk_{number:06d}" for number in range(3)),
    ]
    mask = read_unchanged(tmp_path / "out/mask/frame.color.png") > 0
    assert iou(mask, np.rot90(segmenter(frame.rgb, frame.depth).mask)) > 0.95
    repaired = read_depth(tmp_path / "out/depth_repaired/frame.color.tiff")
    assert np.array_equal(repaired[~mask], turned[1][~mask]) and repaired[mask].min() > 100
    assert_one_line_error(run_cli("segment", folder, "--out", tmp_path, "--rotation", 45), "270")


def test_a_frame_that_now_fails_keeps_no_earlier_outputs(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for name in "abc":
        write_image(source / f"{name}.png", np.full((48, 64, 3), 99, np.uint8))
    run_cli("segment", source, "--out", out, check=True)
    (source / "a.png").write_text("cut off")
    (source / "c.png").unlink()
    assert run_cli("segment", source, "--out", out, "--overwrite").returncode == 1
    assert sorted(path.name for path in out.glob("*/*")) == ["b.jpg", "b.png", "c.jpg", "c.png"]
