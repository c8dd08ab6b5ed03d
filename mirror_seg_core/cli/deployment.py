"""Commands that get a model ready for a robot, and time it there."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from mirror_seg_core.cli import options
from mirror_seg_core.detection.engines import DEVICES
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.catalogue import SHIPPED


def _parse_size(text: str) -> tuple[int, int]:
    from mirror_seg_core.frame import check_size

    if not (match := re.fullmatch(r"(\d+)[xX×](\d+)", text.strip())):  # noqa: RUF001
        raise MirrorSegError(f"--size {text} is not a size; write it as 640x480.")
    check_size(int(match[1]), int(match[2]))
    return int(match[1]), int(match[2])


def prepare(
    model: options.Model = "default",
    device: options.Device = "auto",
    backbone: options.Backbone = None,
    sizes: Annotated[
        list[str] | None,
        Option("--size", help="Only for upright frames of this size; by default for every shape."),
    ] = None,
) -> None:
    """Download the backbone and compile the model, so that later runs need no network."""
    frames = [_parse_size(size) for size in sizes or ()]

    from mirror_seg_core.detection.engines.selection import blank_inputs
    from mirror_seg_core.detection.predictor import Predictor
    from mirror_seg_core.models import hub
    from mirror_seg_core.progress import progress_bar

    predictor = Predictor(model, device, backbone)
    if needed := predictor.card.backbone:
        hub.verify(predictor.backbone or needed.name, needed)
    card = predictor.card
    # Loading a model runs a 4:3 frame, whatever the camera's shape.
    wanted = {card.size_for(*frame) for frame in [(4, 3), *frames]} if frames else card.input_sizes
    for size in progress_bar(wanted, "Compiling", unit="shape"):
        predictor.run(*blank_inputs(*size))
    typer.echo(
        f"{predictor.checkpoint.name} is ready to run offline: {predictor.engine.description}"
    )


def export(
    out: options.Out,
    onnx: Annotated[
        bool,
        Option("--onnx", help="Write model.onnx in place of a bundle; --out may name the file."),
    ] = False,
    size: Annotated[str, Option(help="The camera's frame size, for ONNX.")] = "640x480",
    model: options.Model = "default",
    backbone: options.Backbone = None,
) -> None:
    """Write a bundle, which serves as --model on a machine that is never online, or ONNX."""
    if onnx or out.suffix == ".onnx":
        frame_size = _parse_size(size)

        from mirror_seg_core.detection.engines.onnx_export import write_onnx

        path = out if out.suffix == ".onnx" else out / "model.onnx"
        width, height = write_onnx(model, backbone, frame_size, path)
        typer.echo(
            f"{path} takes rgb (uint8, {height}x{width}x3) and depth (float32 metres, "
            f"{height}x{width}), and gives probabilities (classes first)."
        )
        return
    from mirror_seg_core.models.bundles import write_bundle

    write_bundle(model, backbone, out)
    typer.echo(f"Copy {out} to the robot, and give it as the model.")


def bench(
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            help=f"{options.SHIPPED_NAMES}, a checkpoint, satnet, rgrcm, rfenet, or 'all'.",
        ),
    ] = None,
    devices: Annotated[
        list[str] | None, Option("--device", help=f"{DEVICES}; by default all that run here.")
    ] = None,
    sizes: Annotated[
        list[str] | None, Option("--size", help="By default 424x240, 640x480 and 1280x720.")
    ] = None,
    seconds: Annotated[float, Option(min=0, max=3600, help="Spent on each row.")] = 3,
    json_file: Annotated[Path | None, Option("--json", help="Also write the rows here.")] = None,
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
) -> None:
    """Time each stage of a frame, against rgrcm in plain PyTorch. Options may be repeated."""
    from mirror_seg_core.files import atomic
    from mirror_seg_core.timing.bench import PAPER_MODELS, SIZES, Settings, run_bench

    chosen = [
        each
        for name in models or ["default"]
        for each in ((*SHIPPED, *PAPER_MODELS) if name == "all" else (name,))
    ]
    frames = [_parse_size(size) for size in sizes] if sizes else SIZES
    rows: list[dict[str, Any]] = []
    for row in run_bench(Settings(chosen, devices or (), frames, backbone, threads, seconds)):
        if not rows:
            typer.echo(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        typer.echo(f"| {' | '.join(map(_cell, row.values()))} |")
        rows.append(row)
        if json_file:
            with atomic(json_file) as scratch:
                scratch.write_text(json.dumps(rows, indent=1))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
    return "" if value is None else str(value).replace("|", "\\|")
