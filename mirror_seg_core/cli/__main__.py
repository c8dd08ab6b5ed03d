"""Assemble the commands, and turn a user's mistake into one line."""

from __future__ import annotations

import os
import signal
import sys

import typer

from mirror_seg_core.cli import deployment, inference, research
from mirror_seg_core.errors import MirrorSegError

_EXTRAS = {
    **dict.fromkeys(("accelerate", "pycocotools", "tensorboard"), "train"),
    **dict.fromkeys(("mitsuba", "drjit", "trimesh"), "synth"),
    **dict.fromkeys(("onnx", "onnxscript"), "onnx"),
}

app = typer.Typer(
    help="Find mirrors in RGB-D frames and take their false depth out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    inference.segment,
    inference.replay,
    deployment.prepare,
    deployment.export,
    deployment.bench,
    research.finetune,
    research.train,
    research.evaluate,
    research.calibrate,
    research.synth,
):
    app.command()(command)


def _unwind(number: int, _: object) -> None:
    """So that scratch files are removed, as after Ctrl-C."""
    raise SystemExit(128 + number)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _unwind)
    # FFmpeg and OpenCV would print their own lines beside ours for a damaged file.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        app(prog_name="mirror-seg")
    except (MirrorSegError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        fix = f"pip install '.[{_EXTRAS[error.name]}]'"
        sys.exit(f"error: This command needs {error.name}; run `{fix}` in the clone.")


if __name__ == "__main__":
    main()
