"""What `replay` refuses, survives and clears away."""

from types import SimpleNamespace

import numpy as np
import pytest
import wire
from bagfiles import row, write_mcap
from helpers import assert_one_line_error, run_cli

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.replay import Options, claim_destination, replay
from mirror_seg_core.bags.topics import tf_topics
from mirror_seg_core.destinations import Results
from mirror_seg_core.files import write_image
from mirror_seg_core.messages.stream import Stream
from mirror_seg_core.messages.transforms import TF_TYPE

MASK = np.zeros((48, 64), np.uint8)
SENT = {
    "/color/image": wire.raw(np.full((48, 64, 3), 99, np.uint8), "rgb8"),
    "/depth/image": wire.raw(np.full((48, 64), 2000, np.uint16), "16UC1"),
    "/depth/camera_info": wire.camera_info(64, 48, 50),
}


@pytest.fixture
def run(tmp_path, segmenter):
    def run(rows=(), **given):
        camera = [row(topic, sent, index=k) for k in range(4) for topic, sent in SENT.items()]
        bag, options = write_mcap(tmp_path / "a.mcap", [*camera, *rows]), Options(**given)
        results = claim_destination(tmp_path / "out", bag, options, True)
        return replay(RecordedCamera(bag), Stream(segmenter), results, options)

    return run


def test_an_unreadable_mask_file_costs_only_its_score(run, tmp_path):
    for k in range(4):
        write_image(tmp_path / f"truth/{k}.png", MASK)
    (tmp_path / "truth/1.png").write_text("cut off")
    summary = run(truth=str(tmp_path / "truth"))
    assert (summary["frames"], summary["scores"]["frames"]) == (4, 3)
    assert any("1.png" in text for text in summary["problems"])


def test_corrupt_mask_messages_cost_only_their_scores(run):
    rows = [row("/mask", wire.raw(MASK, "mono8"), index=k) for k in range(4)]
    rows[0] = (*rows[0][:3], b"cut off")
    rows[2][3]["data"] = rows[2][3]["data"][:100]
    summary = run(rows, truth="/mask")
    assert (summary["frames"], summary["scores"]["frames"]) == (4, 2)
    assert all(words in str(summary["problems"]) for words in ("/mask is corrupt", "100 bytes"))


def test_products_that_this_run_does_not_write_are_removed(run, tmp_path):
    with Results(tmp_path / "out", "replay", [], False).staging() as scratch:
        for name in ("surfaces.yaml", "overlay.mp4"):
            (scratch / name).write_text("earlier")
    (tmp_path / "out/notes.txt").write_text("mine")
    run()
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        *("bag", "notes.txt", "replay.sha256", "report.html", "summary.json")
    ]


def test_the_map_file_as_output_and_too_low_a_rate_are_refused(tmp_path):
    command = "replay", tmp_path / "a.mcap", "--out", tmp_path, "--overwrite"
    assert_one_line_error(run_cli(*command, "--map", tmp_path / "surfaces.yaml"), "--map file")
    assert_one_line_error(run_cli(*command, "--detect-rate", 0.5), "at least 1")


@pytest.mark.parametrize(
    ("camera", "kept", "others"),
    [
        ("/camera/depth", ["/tf_static", "/robot1/tf"], []),
        ("/robot1/camera/depth", ["/tf_static", "/robot1/tf"], ["/robot2/tf"]),
        ("/camera/depth", ["/tf_static"], ["/robot1/tf", "/robot2/tf"]),
    ],
)
def test_global_tf_is_shared_with_the_cameras_robot(camera, kept, others):
    topic = SimpleNamespace(message_type=TF_TYPE, samples=[b""])
    assert tf_topics(dict.fromkeys(kept + others, topic), camera) == kept
