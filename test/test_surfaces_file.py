import itertools
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.mapping import surfaces_file
from mirror_seg_core.mapping.surfaces_file import Entry, read_surfaces, write_surfaces

RELEASED = Path(__file__).parent / "released" / "surfaces" / "v1.yaml"  # Never change it.
SAMPLE = RELEASED.read_text()
LEARNED_LINE = SAMPLE.splitlines(keepends=True)[8]
WALL = "wall: [[0, 0], [1, 0]]"


def pane(x, kind="mirror"):
    return Entry(kind, np.array([[x, 0, 0.2], [x, 1, 0.2], [x, 1, 1.9], [x, 0, 1.9]]), True)


def plain(entries):
    return [(entry.kind, entry.corners.tolist(), entry.learned) for entry in entries]


def content(path):
    file = read_surfaces(path)
    return file.frame, plain(file.surfaces), plain(file.openings)


def one(entry):
    return f"frame: map\nsurfaces:\n  - {{kind: glass, {WALL}}}\n  - {{{entry}}}\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="surfaces.yaml"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return save


def test_the_released_sample_still_opens():
    assert content(RELEASED) == (
        "map",
        [
            ("glass", [[1, -0.5, 0], [1, 0.5, 0], [1, 0.5, 2], [1, -0.5, 2]], False),
            ("mirror", [[4, 0, 0.3], [4, 1.5, 0.3], [4, 1.5, 1.8], [4, 0, 1.8]], False),
            *plain([pane(3)]),
        ],
        [("opening", [[0, 2, 0], [0.9, 2, 0], [0.9, 2, 2], [0, 2, 2]], False)],
    )


SPELLINGS = {
    "clean": SAMPLE,
    "windows": "\ufeff" + SAMPLE.replace("\n", "\r\n"),
    "capitals": SAMPLE.replace("kind: mirror", "Kind: Mirror").replace("true", "Yes"),
    "numbers": SAMPLE.replace("0.3", "3e-1").replace("-0.5", "\N{MINUS SIGN}.5"),
    "no version": SAMPLE.replace("version: 1\n", "").replace("map", "/map").rstrip(),
    "top first": SAMPLE.replace("0.3, 1.8", "1.8, 0.3"),
    "accents": SAMPLE.replace("Ground floor", "Büro 会议室 🪞"),
    "markers": f"---\n{SAMPLE}...\n",
    "indented": "".join(f"  {line}" for line in SAMPLE.splitlines(keepends=True)),
    "dumped": yaml.safe_dump(yaml.safe_load(SAMPLE)),
    "json": json.dumps(yaml.safe_load(SAMPLE)),
    "indented json": json.dumps(yaml.safe_load(SAMPLE), indent=2),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_any_spelling_reads_alike_and_survives_saving(saved, text):
    path = saved(text)
    frame, surfaces, openings = content(RELEASED)
    assert content(path) == (frame, surfaces, openings)
    lengths = []
    for learned in ([pane(5), pane(6, "glass")], [], [pane(7)], [pane(8)], [pane(9)]):
        write_surfaces(path, "map", learned)
        now = content(path)
        assert (now[0], sorted(now[1]), now[2]) == (
            frame,
            sorted(surfaces[:2] + plain(learned)),
            openings,
        )
        lengths.append(path.stat().st_size)
    assert lengths[-1] == lengths[-2]
    after = path.read_bytes().decode()
    assert re.findall("#.*", after) == re.findall("#.*", text)
    assert after.startswith(text[0]) and after.count("\r") in (0, after.count("\n"))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# later",
        "---\n",
        "{}",
        "frame:\n",
        "frame: map",
        "frame: map\nsurfaces:  # none yet\nopenings:\n",
        "surfaces: []  # none yet\nopenings: []",
        "surfaces: [  # none yet\n]\nframe: map",
        '{"frame": "map", "surfaces": null}',
    ],
)
def test_a_file_without_entries_is_empty_and_can_be_filled(saved, text):
    path = saved(text)
    assert content(path)[1:] == ([], [])
    for learned in ([pane(1)], [], [pane(2)]):
        write_surfaces(path, "map", learned)
        assert content(path) == ("map", plain(learned), [])
    assert all(comment in path.read_text() for comment in re.findall("#.*", text))


def test_corners_may_come_in_any_order(saved):
    for corners in itertools.permutations(pane(3).corners.tolist()):
        read = read_surfaces(saved(one(f"kind: mirror, corners: {list(corners)}"))).surfaces[1]
        sides = np.linalg.norm(read.corners - np.roll(read.corners, 1, axis=0), axis=1)
        assert sorted(sides) == pytest.approx([1, 1, 1.7, 1.7])


def test_measuring_errors_and_a_repeated_corner_are_evened_out(saved):
    corners = [[3, 0, 0], [3, 0.5, 0.01], [3.04, 1, 0], [3, 1, 2], [3, 0, 2], [3, 0, 0]]
    read = read_surfaces(saved(one(f"kind: mirror, corners: {corners}"))).surfaces[1].corners
    assert len(read) == 4 and np.linalg.matrix_rank(read - read[0], tol=1e-9) == 2


def test_aliases_work(saved):
    text = f"frame: map\nsurfaces:\n- &a {{kind: glass, heights: [1, 3], {WALL}}}\n"
    path = saved(text + "- {<<: *a, kind: mirror}\n- *a\n")
    write_surfaces(path, "map", [pane(1)])
    first, second, third, _ = content(path)[1]
    assert first == third and second == ("mirror", *first[1:])


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
ENTRY = "line 4: entry 2 of surfaces: .*"
BAD = [
    (one(f"kind: glass, height: 2, {WALL}"), ENTRY + "unknown key 'height'.*heights"),
    (one(f"kind: window, {WALL}"), ENTRY + "mirror or glass"),
    (one(WALL), ENTRY + "mirror or glass"),
    (one("kind: glass"), ENTRY + "either"),
    (one(f"kind: glass, learned: maybe, {WALL}"), ENTRY + "true or false"),
    (one("kind: glass, wall: [[0, .nan], [1, 0]]"), ENTRY + "'.nan' is not a number"),
    (one("kind: glass, wall: [[0, nan], [1, 0]]"), ENTRY + "'nan' is not a number"),
    (one("kind: glass, wall: [[0, 1e999], [1, 0]]"), ENTRY + "not a number"),
    (one("kind: glass, wall: [[0, 1,5], [1, 0]]"), ENTRY + "a point for decimals"),
    (one("kind: glass, wall: [[1, 0], [1, 0]]"), ENTRY + "no length"),
    (one(f"kind: glass, heights: [1, 1], {WALL}"), ENTRY + "no height"),
    (one("kind: glass, corners: [[0,0,0], [1,0,0], [2,0,0]]"), ENTRY + "one line"),
    (one("kind: glass, corners: [[0,0,0], [1,0,0], [1,1,1], [0,0,1]]"), ENTRY + "one plane"),
    (one("kind: glass, corners: [[0,0,0], [4,0,0], [1,0,1], [0,0,4]]"), ENTRY + "corner 3"),
    (one(f"kind: glass, kind: mirror, {WALL}"), "line 4: 'kind' is also on line 4"),
    (SAMPLE + "surfaces: []\n", "line 12: 'surfaces' is also on line 4"),
    (SAMPLE + "---\n" + SAMPLE, "remove the `---`"),
    (SAMPLE.replace("version: 1", "version: 2\nfloors: []"), "not 2; upgrade"),
    (SAMPLE.replace("frame: map\n", ""), "add a line such as `frame: map`"),
    (SAMPLE.replace("0.5]]}", "0.5]}"), "line 5: .*brackets"),
    (SAMPLE.replace("  - ", "\t- "), "line 5: .*spaces"),
    (SAMPLE.encode("utf-16"), "save it as UTF-8"),
    (b"\0" * 100, "save it as UTF-8"),
    ("image: map.pgm\nresolution: 0.05\n", "unknown key 'image' on line 1"),
    ("surfaces: &a [*a]", "define &a"),
    (BOMB, "aliases"),
    ("[" * 100_000, "line 1: .*nest"),
    ("#" * (surfaces_file.MAX_BYTES + 1), "limit of 4 MB"),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message[-20:] for _, message in BAD])
def test_a_bad_file_gives_one_line_and_is_never_overwritten(saved, text, message):
    path = saved(text)
    before = path.read_bytes()
    with pytest.raises(MirrorSegError, match=message) as caught:
        read_surfaces(path)
    assert str(caught.value).startswith(str(path)) and "\n" not in str(caught.value)
    for template in (None, RELEASED):
        with pytest.raises(MirrorSegError, match="was not saved"):
            write_surfaces(path, "map", [pane(1)], template)
    assert path.read_bytes() == before


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 9), st.text("[]{},:-#&*!?|>'\n a1.", max_size=3))
def test_a_typing_slip_never_costs_a_drawn_entry(tmp_path_factory, position, cut, typed):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(text := SAMPLE[:position] + typed + SAMPLE[position + cut :])
    try:
        frame, surfaces, openings = content(path)
        write_surfaces(path, frame or "map", [pane(9)])
    except MirrorSegError:
        assert path.read_text() == text
    else:
        drawn = [entry for entry in surfaces if not entry[2]]
        assert content(path)[1:] == (drawn + plain([pane(9)]), openings)


def test_saving_changes_the_learned_lines_alone(saved):
    path = saved(SAMPLE.replace(LEARNED_LINE, LEARNED_LINE.rstrip() + "  # wardrobe?\n"))
    write_surfaces(path, "map", [pane(5)])
    corners = pane(5).corners.tolist()
    new = f"  # wardrobe?\n  - {{kind: mirror, learned: true, corners: {corners}}}\n"
    assert path.read_text() == SAMPLE.replace(LEARNED_LINE, new)


def test_an_unchanged_file_is_not_rewritten(tmp_path):
    path, random = tmp_path / "new" / "surfaces.yaml", np.random.default_rng(0)
    learned = []
    for _ in range(200):
        angles = np.sort(random.uniform(0, 2 * np.pi, 12))
        axes = np.linalg.qr(random.normal(size=(3, 3)))[0][:2]
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) @ axes
        learned.append(Entry("glass", outline + random.uniform(-50, 50, 3), True))
    write_surfaces(path, "robot 1: map", learned)
    before, file = path.stat(), read_surfaces(path)
    assert file.frame == "robot 1: map" and len(file.surfaces) == 200
    for again in (learned[::-1], file.surfaces):
        write_surfaces(path, file.frame, again)
        assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_an_entry_whose_mark_was_removed_is_not_saved_twice(saved):
    path = saved(text := SAMPLE.replace("learned: true, ", ""))
    write_surfaces(path, "map", [pane(3)])
    assert path.read_text() == text


def test_a_degenerate_outline_does_not_stop_the_save(saved, caplog):
    path = saved("")
    bad = [Entry("glass", np.full((4, 3), value), True) for value in (0, np.nan)]
    write_surfaces(path, "map", [*bad, pane(1)])
    assert content(path)[1] == plain([pane(1)]) and caplog.text.count("is not saved") == 2


def test_a_link_and_the_permissions_stay(saved, tmp_path):
    path, link = saved(SAMPLE), tmp_path / "link.yaml"
    path.chmod(0o640)
    link.symlink_to(path.name)
    write_surfaces(link, "map", [])
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert path.read_text() == SAMPLE.replace(LEARNED_LINE, "")
    assert sorted(tmp_path.iterdir()) == [link, path]


def test_an_edit_during_the_save_is_kept(saved, monkeypatch):
    path, edited = saved(SAMPLE), SAMPLE + "  - {wall: [[7, 7], [8, 8]]}\n"
    monkeypatch.setattr(os, "fsync", lambda _: path.write_text(edited))
    write_surfaces(path, "map", [])
    assert path.read_text() == edited.replace(LEARNED_LINE, "")


def test_another_frame_or_a_needed_anchor_stops_the_save(saved):
    with pytest.raises(MirrorSegError, match="in frame 'map', and these surfaces are in 'odom'"):
        write_surfaces(path := saved(SAMPLE), "odom", [])
    assert path.read_text() == SAMPLE
    text = SAMPLE.replace("corners:", "corners: &c") + "  - {corners: *c}\n"
    with pytest.raises(MirrorSegError, match="anchors"):
        write_surfaces(saved(text), "map", [])
    assert path.read_text() == text


def test_a_template_is_copied_but_never_over_a_persons_work(saved, tmp_path):
    template, out = saved(SAMPLE), tmp_path / "out.yaml"
    write_surfaces(out, "map", [pane(1)])
    write_surfaces(out, "map", [], template)
    assert template.read_text() == SAMPLE and out.read_text() == SAMPLE.replace(LEARNED_LINE, "")
    for addition in ("# check this\n", f"  - {{{WALL}}}\n"):
        out.write_text(SAMPLE + addition)
        with pytest.raises(MirrorSegError, match="would be lost"):
            write_surfaces(out, "map", [], template)
        assert out.read_text() == SAMPLE + addition
