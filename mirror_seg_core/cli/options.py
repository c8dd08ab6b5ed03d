"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

Model = Annotated[str, Option(help="'default', or the path of a checkpoint or a bundle.")]
Device = Annotated[
    str, Option(help="auto, cuda, cuda:N, cpu, openvino-float32, torch-cpu or torch-cuda.")
]
Backbone = Annotated[
    str | None, Option(help="A folder with the frozen backbone, in place of its download.")
]
Threads = Annotated[int, Option(min=0, help="CPU threads; 0 lets the engine choose.")]
Out = Annotated[Path, Option(help="The folder to write to.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace what this command wrote into --out before.")
]
Classes = Annotated[
    list[str] | None, Option("--class", help="A class to invalidate; by default all.")
]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="In place of the checkpoint's threshold.")
]
