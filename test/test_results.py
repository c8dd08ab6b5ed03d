import subprocess
import sys

import pytest

from mirror_seg_core import MirrorSegError
from mirror_seg_core.destinations import Results


def run(out, text, overwrite=True, command="segment", during=lambda: None):
    with Results(out, command, ["mask", "report.html"], overwrite).staging() as scratch:
        (scratch / "mask").mkdir()
        for name in ("mask/a.png", "report.html"):
            (scratch / name).write_text(text)
        during()


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_its_own_files_are_replaced_only_with_overwrite(tmp_path):
    run(tmp_path / "a", "first", overwrite=False)
    moved = (tmp_path / "a").rename(tmp_path / "b")
    (moved / "notes.txt").write_text("mine")
    (moved / "mask/.DS_Store").touch()
    with pytest.raises(MirrorSegError, match="pass --overwrite"):
        run(moved, "second", overwrite=False)
    run(moved, "second")
    assert (moved / "mask/a.png").read_text() == "second"
    assert sorted(path.name for path in moved.iterdir()) == [
        *("mask", "notes.txt", "report.html", "segment.sha256")
    ]


@pytest.mark.parametrize("name", ["mask/a.png", "mask/label.png", "report.html", "segment.sha256"])
def test_what_a_person_wrote_or_edited_stays(tmp_path, name):
    run(tmp_path, "first")
    (tmp_path / name).write_text("mine!")
    before = contents(tmp_path)
    with pytest.raises(MirrorSegError, match=name):
        run(tmp_path, "second")
    assert contents(tmp_path) == before


def test_another_commands_files_and_an_edit_during_the_run_stay(tmp_path):
    run(tmp_path, "first")
    with pytest.raises(MirrorSegError, match="not written by `replay`"):
        run(tmp_path, "second", command="replay")
    with pytest.raises(MirrorSegError, match=r"report\.html"):
        run(tmp_path, "second", during=lambda: (tmp_path / "report.html").write_text("mine"))
    assert [(tmp_path / n).read_text() for n in ("mask/a.png", "report.html")] == ["first", "mine"]


def test_a_failed_run_leaves_nothing_and_a_killed_one_is_cleared_by_the_next(tmp_path):
    with pytest.raises(ZeroDivisionError):
        run(tmp_path / "out", "first", during=lambda: 1 / 0)
    assert not contents(tmp_path)
    killed = (
        "import os, pathlib, sys; from mirror_seg_core.files import scratch_folder\n"
        "with scratch_folder(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path], check=True)
    assert [path.name[:11] for path in tmp_path.iterdir()] == ["unfinished_"]
    run(tmp_path, "first")
    assert not list(tmp_path.glob("unfinished_*"))


@pytest.mark.parametrize("edit", [None, "before", "during"])
def test_an_omitted_product_goes_only_if_it_is_unchanged(tmp_path, edit):
    run(tmp_path, "first")
    report = tmp_path / "report.html"
    if edit == "before":
        report.write_text("mine")
    results = Results(tmp_path, "segment", ["mask"], True, omitted=["report.html"])
    with pytest.raises(ZeroDivisionError), results.staging(results.earlier):
        _ = 1 / 0
    assert report.exists()
    with results.staging(results.earlier) as scratch:
        (scratch / "mask").mkdir()
        (scratch / "mask/a.png").write_text("first")
        if edit == "during":
            report.write_text("mine")
    assert report.exists() == bool(edit) and (tmp_path / "mask/a.png").exists()
    assert ("report" in (tmp_path / "segment.sha256").read_text()) == bool(edit)
