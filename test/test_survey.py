"""The survey report, corrected in a real browser, and the frames that a surfaces file labels."""

import json
import os
import re
import shutil
import time

import numpy as np
import pytest
import wire
from bagfiles import START_NS, row
from cameras import COLOUR_FROM_DEPTH, Camera, KeyedNetwork
from helpers import iou
from scene import HALF_WIDTH, INTRINSICS, Robot, Scene, camera_at
from selenium import webdriver
from selenium.webdriver.support.select import Select
from test_replay_poses import CAMERA, base_at, run, sensors, tf_rows  # noqa: F401

from mirror_seg_core import Intrinsics, Pose
from mirror_seg_core.bags.projected_labels import ProjectedLabels
from mirror_seg_core.bags.route import Route
from mirror_seg_core.bags.variety import VariedChoice
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.masks import IGNORE
from mirror_seg_core.frame import make_frame
from mirror_seg_core.mapping.surfaces_file import read_surfaces
from mirror_seg_core.messages.transforms import TF_TYPE, transform_fields
from mirror_seg_core.reports.editable_file import editable_pieces
from mirror_seg_core.reports.timeline import timeline

KEYED_RUN = KeyedNetwork.run
CLASSES = ("background", "mirror", "glass")
NOTE = "# </script><script>document.title = 'run'</script> {{ 1 }} \N{MIRROR}"
WRITTEN = f"""frame: map   {NOTE}
surfaces:
- kind: glass  # the lobby
  wall: [[7, -1.4], [8, -1.4]]
- {{kind: glass, wall: [[7, 1.4], [8, 1.4]]}}
"""
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1400,1000"
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("there is no browser; install chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        browser.get((folder / "out/report.html").as_uri())
        allowed = {"behavior": "allow", "downloadPath": str(folder)}
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", allowed)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def labels(self):
        rows = self.browser.find_elements("css selector", "tr[data-label]")
        return [each.get_attribute("data-label") for each in rows]

    def draw(self, tool, *ends):
        """Clicks where the browser has put these places of the world on the lidar's map."""
        self.find(f"[data-tool={tool}]").click()
        for x, y in ends:
            place = self.browser.execute_script(
                "scrollTo(0, 0); const [x, y] = arguments, [left, top] = survey.origin;"
                "const matrix = document.querySelector('.plan image').getScreenCTM();"
                "const at = new DOMPoint(x - left, top - y).matrixTransform(matrix);"
                "return [Math.round(at.x), Math.round(at.y)];",
                *(x, y),
            )
            actions = webdriver.ActionChains(self.browser, duration=0).w3c_actions
            actions.pointer_action.move_to_location(*place).click()
            actions.perform()

    def download(self):
        self.find("#download").click()
        path, deadline = self.folder / "surfaces.yaml", time.monotonic() + 30
        while not (path.exists() and path.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not self.browser.get_log("browser")
        return path


def answering(monkeypatch, probability):
    def run(self, rgb, scaled_depth):
        mirror = probability * (rgb[..., 0] > 215).astype(np.float32)
        return np.stack([1 - mirror, mirror, 0 * mirror])

    monkeypatch.setattr(KeyedNetwork, "run", run)


def test_rejecting_and_drawing_give_a_file_that_keeps_what_was_written(browser, tmp_path, sensors):
    (tmp_path / "map.yaml").write_text(WRITTEN)
    run(tmp_path, sensors + tf_rows(), map_file=tmp_path / "map.yaml")
    page = Page(browser, tmp_path)
    assert page.labels() == ["1", "2", "3"] and browser.title == "Replay of in.mcap"
    assert re.search(r"confirmed\s+1\.[345] . ", page.find("#row-1").text)
    page.find("#row-1 button").click()
    page.find("#row-3 button").click()
    page.find("#zoom-out").click()
    page.draw("mirror", (7, 0), (7, 1))
    page.find("#drawn button").click()
    page.draw("glass", (6.6, -1), (6.6, 0.5))
    page.draw("opening", (9, 1.5), (9.8, 1.5))
    corrected = page.download()

    assert corrected.read_text().startswith(WRITTEN[: WRITTEN.index("- {kind")])
    file = read_surfaces(corrected)
    assert [entry.kind for entry in file.surfaces] == ["glass", "glass"] and len(file.openings) == 3
    assert np.allclose(file.surfaces[1].corners[1:3], [(6.6, 0.5, 0), (6.6, 0.5, 2)], atol=0.03)
    assert np.allclose(file.openings[2].corners[:2, :2], [(9, 1.5), (9.8, 1.5)], atol=0.03)
    again = run(tmp_path / "again", sensors + tf_rows(), map_file=corrected)
    assert again["frames_with_mirror"] == 0
    assert (tmp_path / "again/out/surfaces.yaml").read_text() == corrected.read_text()


def test_a_rejected_surface_stays_away_although_its_plane_was_off(tmp_path):
    opening = {"wall": [[-0.29, -1], [-0.29, 1]], "heights": [-0.2, 2.2]}
    (tmp_path / "map.yaml").write_text(json.dumps({"frame": "map", "openings": [opening]}))
    robot = Robot(tf=True)
    robot.tracker.load(tmp_path / "map.yaml")
    for distance in np.arange(2.0, 1.0, -0.2):
        robot.look(Scene().view(distance, -1.2, 0.7))
    assert not robot.tracker.surfaces


def test_an_accepted_near_miss_labels_the_frames_that_the_network_missed(
    browser, tmp_path, sensors, monkeypatch
):
    answering(monkeypatch, 0.8)
    cameras = [each for each in sensors if "lidar" not in each[0]] + tf_rows()
    assert run(tmp_path, cameras)["frames_with_mirror"] == 0
    page = Page(browser, tmp_path)
    assert page.labels() == ["N1"] and "80%" in page.find("#row-N1").text
    Select(page.find("#row-N1 select")).select_by_visible_text("glass")
    page.find("#row-N1 button").click()

    answering(monkeypatch, 0)
    summary = run(tmp_path / "again", cameras, map_file=page.download(), export_frames=4)
    records = find_records(tmp_path / "again/out/frames", CLASSES)
    assert len(records) == summary["exported_frames"] == 4
    for record in records:
        truth = CAMERA.trace(base_at(int(record.name[:6])) @ camera_at(0))[2]
        labels = record.read_labels()
        assert iou(labels == 2, truth & (labels != IGNORE)) > 0.97 and record.origin == "surfaces"
        assert np.mean(labels[truth] == 2) > 0.75


def test_without_tf_each_sighting_has_one_row(tmp_path):
    rows = []
    for index in range(40):
        pose = camera_at(2.5, 0.01 * index, np.pi * (5 <= index < 35))
        rows += [
            row("/color/image", wire.raw(Camera().picture(pose), "rgb8"), index=index),
            row("/depth/image", wire.raw(Camera().depth(pose), "16UC1"), index=index),
        ]
    run(tmp_path, rows, export_frames=20)
    page = (tmp_path / "out/report.html").read_text()
    assert re.findall(r'data-label="(\w+)"', page) == ["1", "2"] and "<script" not in page
    records = find_records(tmp_path / "out/frames", CLASSES)
    assert 2 <= len(records) < 10 and {record.origin for record in records} == {"model"}


@pytest.mark.parametrize("returns_depth", [True, False])
def test_projected_labels_leave_out_a_person_and_doubt_what_the_file_lacks(tmp_path, returns_depth):
    view = Scene(person=(-1, 0.1), returns_depth=returns_depth).view(2.8, 0.3, 0.1)
    frame, wall = make_frame(view.rgb, view.depth, INTRINSICS), [[0, -HALF_WIDTH], [0, HALF_WIDTH]]

    def masks(**entries):
        (tmp_path / "map.yaml").write_text(json.dumps({"frame": "map", **entries}))
        labels = ProjectedLabels(tmp_path / "map.yaml")
        assert labels.place(Pose(view.pose, "odom")) is None
        return labels.masks(frame, labels.place(Pose(view.pose)), view.mirror)

    drawn = masks(surfaces=[{"kind": "mirror", "wall": wall}])
    assert iou(drawn["mirror"] & ~drawn["ignore"], view.mirror & ~drawn["ignore"]) > 0.99
    assert drawn["ignore"][view.mirror].mean() < 0.25 and not drawn["mirror"][view.truth < 2].any()
    assert np.array_equal(masks()["ignore"], view.mirror)
    assert not any(mask.any() for mask in masks(openings=[{"wall": wall}]).values())


def test_a_surface_that_the_camera_goes_through_labels_nothing(tmp_path, sensors):
    door = "frame: odom\nsurfaces: [{kind: glass, wall: [[-2.42, -1], [-2.42, 1]]}]"
    (tmp_path / "map.yaml").write_text(door)
    summary = run(tmp_path, sensors + tf_rows(), map_file=tmp_path / "map.yaml", export_every=4)
    records = find_records(tmp_path / "out/frames", CLASSES)
    assert [int(record.name[:6]) for record in records] == [12, 16, 20]
    assert "went through" in str(summary["problems"]) and "x -2.4" in str(summary["problems"])


def test_a_file_in_an_unconnected_frame_is_neither_edited_nor_projected(tmp_path, sensors):
    (tmp_path / "map.yaml").write_text(WRITTEN.replace("map", "site"))
    summary = run(tmp_path, sensors + tf_rows(), map_file=tmp_path / "map.yaml", export_frames=5)
    page = (tmp_path / "out/report.html").read_text()
    assert "cannot be corrected" in page and 'id="download"' not in page and 'id="row-1"' in page
    assert summary["exported_frames"] == 0 and "not exported" in str(summary["problems"])


@pytest.mark.parametrize("drawn", [False, True])
def test_unregistered_depth_is_labelled_in_its_own_pixels(tmp_path, monkeypatch, drawn):
    monkeypatch.setattr(KeyedNetwork, "run", lambda *given: KEYED_RUN(*given)[[0, 2, 1]])
    pose, wide = camera_at(2.5, 0.2), Camera(focal=100)
    links = [
        transform_fields("odom", "colour", pose @ np.linalg.inv(COLOUR_FROM_DEPTH), 0),
        transform_fields("odom", "depth", pose, 0),
    ]
    picture = CAMERA.picture(pose @ np.linalg.inv(COLOUR_FROM_DEPTH))
    rows = [
        ("/tf_static", TF_TYPE, START_NS, {"transforms": links}),
        row("/color/camera_info", CAMERA.info(), "colour"),
        row("/depth/camera_info", wide.info(), "depth"),
        row("/color/image", wire.raw(picture, "rgb8"), "colour"),
        row("/depth/image", wire.raw(wide.depth(pose), "16UC1"), "depth"),
    ]
    file = tmp_path / "map.yaml"
    file.write_text("frame: odom\nsurfaces: [{kind: glass, wall: [[0, -0.7], [0, 0.7]]}]")
    run(tmp_path, rows, map_file=file if drawn else None, export_every=1)
    (record,) = find_records(tmp_path / "out/frames", CLASSES)
    labels, in_colour = record.read_labels(), record.read().rgb.any(2)
    assert (
        iou((labels == 2) & in_colour, wide.trace(pose)[2] & in_colour & (labels != IGNORE)) > 0.9
    )
    assert not (labels == 1).any() and (labels[0, 0] == IGNORE) == drawn


def test_a_camera_on_its_side_exports_upright_frames(tmp_path):
    roll = np.eye(4)
    roll[:2, :2] = (0, -1), (1, 0)
    pose = camera_at(2.5, 0.5) @ roll
    rows = [
        row("/depth/camera_info", CAMERA.info()),
        row("/color/image", wire.raw(CAMERA.picture(pose), "rgb8")),
        row("/depth/image", wire.raw(CAMERA.depth(pose), "16UC1")),
    ]
    links = (
        transform_fields("map", "odom", np.eye(4), 0),
        transform_fields("odom", "camera", pose, 0),
    )
    run(
        tmp_path, [*rows, ("/tf_static", TF_TYPE, START_NS, {"transforms": links})], export_frames=1
    )
    (record,) = find_records(tmp_path / "out/frames", CLASSES)
    upright = Camera(size=(120, 160)).trace(camera_at(2.5, 0.5))[2]
    assert iou(record.read_labels() == 1, upright) > 0.9
    written = Intrinsics.read(tmp_path / f"out/frames/intrinsics/{record.name}.txt")
    assert (written.cx, written.cy) == pytest.approx((59.5, 79.5), abs=0.6)


def test_corrections_in_labelme_count_as_truth(tmp_path, sensors):
    run(tmp_path, sensors[:8], export_every=1)
    frames = tmp_path / "out/frames"
    own = run(tmp_path / "own", sensors[:8], truth=str(frames))
    assert own["scores"]["pooled"]["iou"] == 100 and "model's own" in str(own["problems"])
    for path in frames.glob("image/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"shapes": []}))
    assert run(tmp_path / "edited", sensors[:8], truth=str(frames))["scores"]["alarm_rate"] == 100


def test_a_varied_choice_spreads_over_a_long_recording_and_prefers_worth():
    choice = VariedChoice(20)
    for k in range(1000):
        choice.offer(str(k), np.array([k / 4]), 5 if 400 <= k < 600 else 1)
    chosen = np.sort([int(name) for name in choice.names])
    assert len(chosen) == 20 and np.diff([0, *chosen, 1000]).max() < 200
    assert np.diff(chosen).min() >= 4 and np.count_nonzero((chosen >= 400) & (chosen < 600)) > 7


def test_a_long_route_is_thinned_and_follows_the_world_frame():
    route, shift = Route(), np.eye(4)
    shift[1, 3] = 5
    for k in range(10_000):
        pose = camera_at(-0.2 * k)
        route.add_pose(Pose(pose, "odom") if k < 50 else Pose(shift @ pose, "map", {"odom": shift}))
    path = route.path("map")
    assert len(path) <= 4001 and np.allclose(path[:, 1], 5) and np.diff(path[:, 0]).max() < 2


def test_the_timeline_is_in_real_time():
    times = 1e9 + np.r_[np.arange(0, 10, 0.1), np.arange(80, 100, 0.1)]
    drawn = timeline(times, {"late": times > 1e9 + 50})
    starts = np.array(drawn["spans"])[:, 0]
    assert drawn["ticks_s"][:3] in ([0, 10, 20], [0, 15, 30])
    assert np.array_equal(drawn["peaks"]["late"], starts > 50)
    assert np.array(drawn["spans"])[:, 1].sum() == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize(
    "text",
    [
        WRITTEN,
        WRITTEN.replace("\n", "\r\n").rstrip(),
        "\ufeffframe: map\nopenings:  # none yet\nsurfaces: []\n",
        '{"frame": "map", "surfaces": [{"kind": "glass", "wall": [[0, 0], [1, 0]]}]}',
        "frame: map\nsurfaces: [  # two\n  {kind: glass, wall: [[0, 0], [1, 0]]},  # a\n"
        "  {kind: mirror, wall: [[0, 1], [1, 1]]}\n]\n",
    ],
    ids=range(5),
)
@pytest.mark.parametrize("replaced", [False, True])
def test_any_layout_of_the_file_can_be_edited_in_pieces(tmp_path, text, replaced):
    def read(text):
        (tmp_path / "map.yaml").write_bytes(text.encode())
        return read_surfaces(tmp_path / "map.yaml")

    def edited(piece):
        if "before" in piece:
            kind = "mirror" if piece["list"] == "surfaces" else "opening"
            return 2 * f"{piece['before']}{{kind: {kind}, wall: [[5, 5], [6, 6]]}}{piece['after']}"
        return piece.get("without", piece["text"])

    new = "".join(edited(each) if replaced else each["text"] for each in editable_pieces(text))
    counts = (2, 2) if replaced else (len(read(text).surfaces), 0)
    assert (len(read(new).surfaces), len(read(new).openings)) == counts
    assert set(re.findall(r"#[^\r\n]*", text)) == set(re.findall(r"#[^\r\n]*", new))
