import json
import shutil

import numpy as np
import pytest
from helpers import SMALL_SPECS, assert_one_line_error, run_cli
from sklearn import metrics

from mirror_seg_core.evaluation.calibration import Answer, calibrate
from mirror_seg_core.evaluation.corruptions import CORRUPTIONS
from mirror_seg_core.evaluation.metrics import bootstrap, count_frame, summarise
from mirror_seg_core.files import write_image
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT, ModelCard, read_card

RNG = np.random.default_rng(0)
TRUTH = RNG.random((8, 400)) < np.array([0.1, 0.3, 0.5, 0.6, 0.2, 0.4, 0, 0])[:, None]
PROBABILITY = np.clip(TRUTH * 0.4 + RNG.random((8, 400)) * 0.7, 0, 1)
PROBABILITY[[0, 7]] *= 0.2
FRAMES = [count_frame(p > 0.5, p, t) for p, t in zip(PROBABILITY, TRUTH, strict=True)]


def independent(truth, probability):
    mask = probability > 0.5
    return {
        "iou": 100 * metrics.jaccard_score(truth, mask),
        "f_beta": metrics.fbeta_score(truth, mask, beta=0.3**0.5, zero_division=0),
        "mae": metrics.mean_absolute_error(truth, probability),
        "ber": 100 * (1 - metrics.balanced_accuracy_score(truth, mask)),
        "accuracy": 100 * metrics.accuracy_score(truth, mask),
    }


def test_metrics_agree_with_scikit_learn():
    summary = summarise(FRAMES)
    assert summary["pooled"] == pytest.approx(independent(TRUTH.ravel(), PROBABILITY.ravel()))
    each = [independent(TRUTH[i], PROBABILITY[i]) for i in range(6)]
    assert summary["per_image"] == pytest.approx(
        {k: np.mean([e[k] for e in each]) for k in each[0]}
    )
    assert (summary["frames_with_class"], summary["alarm_rate"]) == (6, 50)
    assert summary["found_rate"] == pytest.approx(500 / 6)


def test_undefined_scores_are_none():
    assert summarise(FRAMES[7:])["pooled"]["iou"] is None
    assert summarise(FRAMES[:2])["alarm_rate"] is None


def test_intervals_resample_whole_groups():
    score = summarise(FRAMES)["pooled"]["iou"]
    low, high = bootstrap(FRAMES, list("abcdefgh"), 200)["pooled"]["iou"]
    assert low < score < high
    assert bootstrap(FRAMES, ["one"] * 8, 20)["pooled"]["iou"] == pytest.approx([score, score])


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corruptions_have_their_stated_strength(name):
    spoilt = CORRUPTIONS[name](np.full((512, 512), 0.5, np.float32), np.random.default_rng(0))
    measured = 255 * spoilt.std() if "noise" in name else 100 * (spoilt == 0).mean()
    assert spoilt.dtype == np.float32
    assert measured == pytest.approx(int(name.split()[1].rstrip("%")), rel=0.07)


def test_evaluate_writes_scores_and_a_safe_report(small_set, tmp_path):
    folder = shutil.copytree(small_set, tmp_path / "set")
    for kind in folder.iterdir():
        first = min(kind.iterdir())
        first.rename(first.with_stem("<script>x"))
    process = run_cli("evaluate", folder, "--out", tmp_path / "out", "--corruptions")
    assert process.returncode == 0, process.stderr
    scores = json.loads((tmp_path / "out/metrics.json").read_text())["classes"]["mirror"]
    assert scores["pooled"]["iou"] > 60 and len(scores["corruptions"]) == 9
    page = (tmp_path / "out/report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;x" in page
    assert page.count('src="data:image/jpeg') == page.count("src=") == 6
    assert_one_line_error(run_cli("evaluate", folder, "--out", tmp_path / "out"), "--overwrite")


def test_calibration_takes_the_lowest_threshold_with_few_enough_alarms():
    def answer(mirror, glass, label):
        probabilities = np.zeros((3, 20, 20), np.float32)
        probabilities[1:, :10] = np.array([mirror, glass])[:, None, None]
        labels = np.zeros((20, 20), np.uint8)
        labels[:10] = label
        return Answer(probabilities, labels, [True] * 3)

    answers = [answer(0.96, 0, 1), answer(0, 0.9, 2), answer(0.82, 0, 0), answer(0.1, 0.65, 0)]
    card = ModelCard(**dict(SMALL_SPECS["rfenet"]))
    for alarms, expected in ((0, (0.85, 0.7)), (40, (0.5, 0.5))):
        chosen = calibrate(card, answers, {"mirror": alarms, "glass": alarms})
        assert (chosen.threshold_of("mirror"), chosen.threshold_of("glass")) == expected


def test_calibrate_writes_a_checkpoint_with_the_same_weights(small_set, tmp_path):
    out = tmp_path / "calibrated.safetensors"
    arguments = "calibrate", shutil.copytree(small_set, tmp_path / "set"), "--out", out, "--alarms"
    assert_one_line_error(run_cli(*arguments, "1.5"), "mirror=1.5")
    for kind, image in (
        ("image", np.zeros((48, 64, 3), np.uint8)),
        ("mask", np.zeros((48, 64), bool)),
    ):
        write_image(tmp_path / "empty" / kind / "1.png", image)
    process = run_cli(*arguments, "mirror=100", tmp_path / "empty")
    assert process.returncode == 0, process.stderr
    card = read_card(out)
    assert (card.threshold, card.weights_sha256) == (
        0.5,
        read_card(DEFAULT_CHECKPOINT).weights_sha256,
    )
