"""Commands that make data, train and score."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from mirror_seg_core.cli import options
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.overlap import LANES
from mirror_seg_core.synthesis import FURNITURE

Overrides = Annotated[
    list[str] | None, Option("--set", help="Change the recipe, as in optimiser.rate=1e-4.")
]
Resume = Annotated[bool, Option("--resume", help="Go on from the last save in --out.")]


def train(
    recipe: Annotated[str, Argument(help="A YAML file, or a shipped recipe such as finetune.")],
    data: Annotated[Path, Option(help="The folder that the recipe's paths start from.")],
    out: options.Out,
    overrides: Overrides = None,
    resume: Resume = False,
) -> None:
    """Train a model from a recipe."""
    from mirror_seg_core.training.recipe import load_recipe

    checked = load_recipe(recipe, overrides or ())

    from mirror_seg_core.training import loop

    loop.train(checked, data, out, resume)
    typer.echo(f"The trained model is {out / 'last.safetensors'}")


def finetune(
    data: Annotated[Path, Argument(help="Your labelled frames.")],
    out: options.Out,
    model: options.Model = "default",
    hold_out: Annotated[
        float,
        Option(min=0.01, max=0.9, help="The share of scenes or frames that judges the result."),
    ] = 0.2,
    overrides: Overrides = None,
    resume: Resume = False,
) -> None:
    """Adapt a model to your own frames, and say whether that helped."""
    from mirror_seg_core.training.recipe import load_recipe

    own = [f"start_from={json.dumps(model, ensure_ascii=False)}", f"hold_out={hold_out}"]
    recipe = load_recipe("finetune", [*own, *(overrides or ())])

    from mirror_seg_core.training import finetuning

    typer.echo(finetuning.finetune(recipe, data, out, resume).report())


class Depth(str, Enum):
    recorded = "recorded"
    sensor = "sensor"
    none = "none"


def evaluate(
    data: Annotated[Path, Argument(help="One split of a labelled data set.")],
    out: Annotated[Path | None, Option(help="Write metrics.json and report.html here.")] = None,
    model: options.Model = "default",
    device: options.Device = "auto",
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="A plain cut, in place of the checkpoint's rule.")
    ] = None,
    depth: Annotated[
        Depth, Option(help="Use depth as recorded, through a simulated sensor, or not at all.")
    ] = Depth.recorded,
    corruptions: Annotated[
        bool, Option("--corruptions", help="Also score the paper's nine depth corruptions.")
    ] = False,
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on labelled frames."""
    from mirror_seg_core.datasets.layouts import find_records
    from mirror_seg_core.destinations import Results
    from mirror_seg_core.detection.predictor import Predictor
    from mirror_seg_core.evaluation.scoring import Evaluation

    results = out and Results(out, "evaluate", ("metrics.json", "report.html"), overwrite)
    predictor = Predictor(model, device, backbone, threads, LANES)
    records = find_records(data, predictor.card.classes, predictor.card.depth_scaling.kind)
    evaluation = Evaluation(predictor, depth.value, threshold, corruptions)
    counts = evaluation.count(records)
    summary = evaluation.summary(counts)
    for text in summary["label_warnings"]:
        typer.echo(f"warning: {text}", err=True)
    for name, scores in summary["classes"].items():
        typer.echo(f"{name}: {_headline(scores)}")
        for condition, spoilt in scores["corruptions"].items():
            typer.echo(f"  {condition}: {_headline(spoilt)}")
    if out and results:
        from mirror_seg_core.evaluation.report import render_report

        page = render_report(evaluation, records, counts, summary)
        with results.staging() as scratch:
            (scratch / "metrics.json").write_text(json.dumps(summary, indent=1))
            (scratch / "report.html").write_text(page, "utf-8")
        typer.echo(f"The report is {out / 'report.html'}")


def calibrate(
    data: Annotated[list[Path], Argument(help="Labelled sets that the model was not trained on.")],
    out: Annotated[Path, Option(help="The checkpoint to write, with the new thresholds.")],
    alarms: Annotated[
        list[str], Option(help="For each class: the most alarms, in percent, as in mirror=1.5.")
    ],
    model: options.Model = "default",
    device: options.Device = "auto",
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
) -> None:
    """Choose a model's thresholds, so that few frames raise a false alarm."""
    from mirror_seg_core.datasets.layouts import find_records
    from mirror_seg_core.detection.predictor import Predictor
    from mirror_seg_core.evaluation import calibration
    from mirror_seg_core.evaluation.scoring import Evaluation
    from mirror_seg_core.models.checkpoints import save_with_card

    try:
        limits = {name: float(most.rstrip("%")) for name, most in (a.split("=") for a in alarms)}
    except ValueError as error:
        raise MirrorSegError("Write --alarms as a class and a percentage: mirror=1.5.") from error
    if out.exists():
        raise MirrorSegError(f"{out} exists; choose a new --out.")
    predictor = Predictor(model, device, backbone, threads, LANES)
    card = predictor.card
    indices = card.class_indices(list(limits))
    records = [
        r for path in data for r in find_records(path, card.classes, card.depth_scaling.kind)
    ]
    answers = calibration.collect_answers(Evaluation(predictor), records)
    card = calibration.calibrate(card, answers, limits)
    save_with_card(out, predictor.checkpoint, card)
    for index in indices:
        threshold = card.threshold_of(name := card.classes[index])
        scores = calibration.score(answers, index, threshold, card.extent_ratio)
        typer.echo(f"{name}: threshold {threshold}; {_headline(scores)}")
    typer.echo(f"The extent ratio is {card.extent_ratio}, and the checkpoint is {out}")


def _headline(scores: dict[str, Any]) -> str:
    figures = scores["pooled"]["iou"], scores["per_image"]["iou"], scores["alarm_rate"]
    pooled, per_image, alarms = ("undefined" if x is None else f"{x:.1f}%" for x in figures)
    return (
        f"IoU {pooled} pooled, {per_image} per image; alarms {alarms} ({scores['frames']} frames)"
    )


def synth(
    out: options.Out,
    rooms: Annotated[int, Option(min=1, help="Raise it later to add rooms.")] = 100,
    frames: Annotated[
        int | None, Option(min=1, max=999, help="For each room: 8, or a tour's whole lap.")
    ] = None,
    width: Annotated[int, Option(min=64, max=1920, help="Of a 4:3 frame.")] = 320,
    seed: Annotated[int, Option(min=0)] = 0,
    drives: Annotated[
        bool, Option("--drives", help="Sequences towards mirrors and doorways, also as bags.")
    ] = False,
    tours: Annotated[
        bool, Option("--tours", help="Laps of --rooms buildings with a lidar and TF, also as bags.")
    ] = False,
    every: Annotated[
        int, Option(min=1, help="Of a tour, keep only every n-th frame, as stills to train on.")
    ] = 1,
    photos: Annotated[str | None, Option(help="A folder of images to hang on the walls.")] = None,
    furniture: Annotated[Path, Option(help="A folder of Sweet Home 3D catalogues.")] = FURNITURE,
) -> None:
    """Render labelled rooms with mirrors and look-alikes. Run it again to resume."""
    if drives and tours:
        raise MirrorSegError("--drives and --tours are different data; give each its own --out.")
    if every > 1 and not tours:
        raise MirrorSegError("--every thins a tour; add --tours, or use --frames.")

    from mirror_seg_core.synthesis.generate import Settings, generate

    frames = frames or (999 if tours else 8)
    generate(out, rooms, Settings(seed, frames, width, drives, photos, tours, every), furniture)
    typer.echo(f"{rooms} {'tours' if tours else 'rooms'} are in {out}")
