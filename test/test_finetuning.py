"""The one command that adapts a model, and its verdict."""

from pathlib import Path

import numpy as np
import pytest
from test_datasets import GREY, RGB, save

from mirror_seg_core.cli import research
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.evaluation.metrics import summarise
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT, read_card
from mirror_seg_core.training import finetuning
from mirror_seg_core.training.bundled import REHEARSAL_SET, bundled_records
from mirror_seg_core.training.examples import split_records, training_views
from mirror_seg_core.training.finetuning import Comparison, Outcome
from mirror_seg_core.training.recipe import load_recipe


@pytest.mark.parametrize(
    ("scenes", "expected"), [(5, [f"4/{k}" for k in range(5)]), (2, ["1/3", "1/4"])]
)
def test_the_last_scenes_or_else_the_last_frames_are_held_out(tmp_path, scenes, expected):
    for scene, k in np.ndindex(scenes, 5):
        save(tmp_path, {f"{scene}/image/{k}.jpg": RGB, f"{scene}/mask/{k}.png": GREY})
    recipe = load_recipe("finetune", ["hold_out=0.2", "rehearsal=0"])
    assert [record.name for record in split_records(recipe, tmp_path)[1]] == expected
    trained = {record.name for record, _ in training_views(recipe, tmp_path)}
    assert len(trained) == 5 * scenes - len(expected) and not trained & set(expected)


@pytest.mark.parametrize("views", [1, 400])
def test_rehearsal_takes_its_share_of_few_frames_and_of_many(small_set, views):
    recipe = load_recipe("finetune", [f"train=[{{path: ., views: {views}}}]", "rehearsal=0.3"])
    epoch = training_views(recipe, small_set)
    own = [view for view in epoch if REHEARSAL_SET not in view[0].image.parents]
    assert len(own) / len(epoch) == pytest.approx(0.7, abs=0.01)
    assert len(set(own)) == 6 * views


def test_bundled_masks_follow_the_names_of_a_models_classes():
    record = bundled_records(REHEARSAL_SET, ("background", "curtain", "glass"))[0]
    assert [path and path.parent.name for path in record.masks] == [None, "glass"]
    assert bundled_records(REHEARSAL_SET, ("background", "curtain")) == []


def test_the_verdict_is_plain():
    def scores(hits):
        return {"mirror": summarise([(hits, 0, 100 - hits, 900, 0)])}

    def report(held_out, regression):
        both = (Comparison(scores(50), scores(after)) for after in (held_out, regression))
        return Outcome(Path("m"), 1, *both).report()

    assert "no better" in report(50, 60) and "50.0 > 60.0" in report(50, 60)
    assert "is better" in report(70, 49) and "worse" not in report(70, 49)
    assert "worse on the regression set" in report(70, 45)


def test_finetune_ends_with_a_table(small_set, tmp_path, monkeypatch, capsys):
    assert len(find_records(finetuning.REGRESSION_SET, ("background", "mirror", "glass"))) == 48
    monkeypatch.setattr(finetuning, "REGRESSION_SET", small_set)
    research.finetune(small_set, tmp_path, overrides=["steps=2", "cache_tokens=false"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["Held", "out,", "mirror", "1"] in [row[:4] for row in rows]
    assert ["Regression", "set,", "mirror", "6"] in [row[:4] for row in rows]
    tuned, shipped = read_card(tmp_path / "finetuned.safetensors"), read_card(DEFAULT_CHECKPOINT)
    assert tuned.weights_sha256 != shipped.weights_sha256 and tuned.classes == shipped.classes
