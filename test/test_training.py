import json
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import yaml
from helpers import CLI, SMALL_SPECS, assert_one_line_error, run_cli
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mirror_seg_core import MirrorSegError, MirrorSegmenter
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.samples import Sample
from mirror_seg_core.models.card import DEFAULT_CHECKPOINT, read_card, read_metadata
from mirror_seg_core.models.checkpoints import load_checkpoint
from mirror_seg_core.training.augmentation import augment
from mirror_seg_core.training.loop import train
from mirror_seg_core.training.recipe import Augmentation, load_recipe
from mirror_seg_core.training.views import choose_views


def small_recipe(folder, parent, **fields):
    model = SMALL_SPECS[load_recipe(parent).model.architecture].model_dump(
        mode="json", exclude={"classes"}
    )
    recipe = {
        "extends": parent,
        "model": model,
        "pretrained": False,
        "cache_tokens": parent == "realtime",
        "precision": "no",
        "train": [{"path": "."}],
        "validation": ".",
    }
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump({**recipe, "batch": 4, "workers": 0, **fields}))
    return path


def same_weights(first, second):
    first, second = load_file(first / "last.safetensors"), load_file(second / "last.safetensors")
    return all(torch.equal(value, second[name]) for name, value in first.items())


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums differ from run to run")
def test_resuming_after_a_kill_gives_the_same_weights(small_set, tmp_path):
    recipe = small_recipe(tmp_path, "realtime", steps=40, save_every=4, pretrained=True)
    arguments = ["train", str(recipe), "--data", str(small_set), "--out"]
    state = tmp_path / "broken/state.safetensors"
    with subprocess.Popen([*CLI, *arguments, state.parent]) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert read_metadata(state, "mirror_seg_training")["progress"]["step"] < 40
    with pytest.raises(MirrorSegError, match="--resume"):
        train(load_recipe(str(recipe)), small_set, state.parent)
    with pytest.raises(MirrorSegError, match="seed"):
        train(load_recipe(str(recipe), ["seed=1"]), small_set, state.parent, resume=True)
    train(load_recipe(str(state.parent / "recipe.yaml")), small_set, state.parent, resume=True)
    train(load_recipe(str(recipe)), small_set, tmp_path / "whole")
    assert same_weights(tmp_path / "whole", state.parent)

    board = EventAccumulator(str(tmp_path / "whole/tensorboard")).Reload()
    losses = board.Scalars("loss/total")
    assert losses[-1].value < losses[0].value and board.Tags()["images"]
    assert (tmp_path / "whole/best.safetensors").exists()


def test_two_processes_share_a_batch(small_set, tmp_path):
    fields = {"steps": 3, "batch_norm": "frozen", "optimiser": {"kind": "sgd", "rate": 0.01}}
    recipe = small_recipe(tmp_path, "rfenet_pmd", **fields)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    subprocess.run(
        [*launch, *CLI[1:], "train", recipe, "--data", small_set, "--out", tmp_path / "two"],
        check=True,
    )
    for name, batch in (("one", 4), ("half", 2)):
        train(load_recipe(str(recipe), [f"batch={batch}"]), small_set, tmp_path / name)
    two, one, half = (
        load_file(tmp_path / n / "last.safetensors")["output.2.bias"]
        for n in ("two", "one", "half")
    )
    assert torch.allclose(two, one, atol=1e-6) and not torch.allclose(two, half, atol=1e-6)


def test_rgrcm_caches_its_monocular_maps_and_trains_in_mixed_precision(small_set, tmp_path):
    recipe = small_recipe(tmp_path, "rgrcm", steps=2, precision="bf16", workers=1)
    process = run_cli(
        "train",
        recipe,
        "--data",
        small_set,
        "--out",
        tmp_path / "run",
        "--set",
        "model.options.monocular=realtime",
    )
    assert process.returncode == 0, process.stderr
    assert json.loads((tmp_path / "run/validation.json").read_text())["mirror"]["frames"] == 6


def test_fine_tuning_starts_from_the_shipped_model(small_set, mirror_frames, tmp_path):
    changes = ["steps=3", "train=[{path: .}]", "rehearsal=0"]
    train(load_recipe("finetune", changes), small_set, tmp_path)
    before, after = read_card(DEFAULT_CHECKPOINT), read_card(tmp_path / "last.safetensors")
    changed = {name for name, value in after if getattr(before, name) != value}
    assert changed - {"options", "format_version"} == {"weights_sha256"}
    assert before.options.items() <= after.options.items()
    tuned, shipped = (
        load_file(p)["heads.0.weight"] for p in (tmp_path / "last.safetensors", DEFAULT_CHECKPOINT)
    )
    assert 0 < (tuned - shipped).abs().max() < 0.01
    assert MirrorSegmenter.load(tmp_path / "last.safetensors", "torch-cpu")(
        mirror_frames[0].rgb, mirror_frames[0].depth
    ).mask.any()


def test_a_cache_file_that_was_cut_short_is_computed_again(small_set):
    recipe = load_recipe("finetune")
    model = load_checkpoint(DEFAULT_CHECKPOINT)
    source, view = (
        choose_views(recipe, model),
        (find_records(small_set, recipe.model.classes)[0], 0),
    )
    source.prepare([view], model, torch.device("cpu"))
    path = source.cache.path(*view)
    whole = path.read_bytes()
    for length in (0, len(whole) // 2):
        path.write_bytes(whole[:length])
        source.prepare([view], model, torch.device("cpu"))
        assert path.stat().st_size == len(whole)


def test_a_tilted_close_up_keeps_its_maps_together_and_stays_in_the_frame():
    labels = np.zeros((240, 320), np.uint8)
    labels[30:150, 20:90] = 1
    depth = 1 + labels * np.float32(2)
    sample = Sample(np.dstack([labels * 255] * 3), depth, labels, depth)
    settings = Augmentation(close_up=1, stretch=1.3, roll_degrees=8, keystone=0.1)
    shares = []
    for seed in range(30):
        view = augment(sample, SMALL_SPECS["satnet"], settings, np.random.default_rng(seed))
        assert np.array_equal(view.depth, 1 + 2 * view.labels) and view.labels.max() == 1
        assert ((view.rgb[..., 0] > 127) != view.labels).mean() < 0.03
        shares.append(view.labels.mean())
    assert np.median(shares) > 1.5 * labels.mean()


@pytest.mark.parametrize("zoom", [(1, 2), (0.5, 0.6)])
def test_geometry_moves_all_maps_together(zoom):
    labels = np.zeros((90, 120), np.uint8)
    labels[10:40, 5:50] = 1
    depth = labels * np.float32(3)
    sample = Sample(np.dstack([labels * 255] * 3), depth, labels, depth, depth)
    settings = Augmentation(zoom=zoom, flip=0.5, keep_foreground=True)
    for seed in range(10):
        view = augment(sample, SMALL_SPECS["satnet"], settings, np.random.default_rng(seed))
        assert np.array_equal(view.depth, 3 * (view.labels == 1))
        assert ((view.rgb[..., 0] > 127) != (view.labels == 1)).mean() < 0.03
        assert (view.labels == 255).any() == (zoom[0] < 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: rgrcm\nbtach: 4", "btach"),
        ("extends: rgrcm\noptimiser: {rate: -1}", "optimiser.rate"),
        ("extends: rgrcm\n\tbatch: 4", "line 2"),
        ("extends: r.yaml", "extends itself"),
        ("extends: nothing", "finetune"),
        ("", "key: value"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, words):
    (tmp_path / "r.yaml").write_text(text)
    assert_one_line_error(
        run_cli("train", tmp_path / "r.yaml", "--data", ".", "--out", tmp_path), words
    )


def test_a_recipe_saved_on_windows(tmp_path):
    (tmp_path / "r.yaml").write_bytes(
        "extends: rgrcm\r\noptimiser:\r\n  rate: 3e-4\r\n".encode("utf-8-sig")
    )
    assert load_recipe(str(tmp_path / "r.yaml")) == load_recipe("rgrcm")


def test_full_precision_needs_no_quotes():
    assert load_recipe("finetune", ["precision=no"]).precision == "no"
