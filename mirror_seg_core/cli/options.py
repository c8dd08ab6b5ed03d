"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from mirror_seg_core.detection.engines import DEVICES
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.models.catalogue import SHIPPED

SHIPPED_NAMES = ", ".join(f"'{name}'" for name in SHIPPED)

Model = Annotated[str, Option(help=f"{SHIPPED_NAMES}, or the path of a checkpoint or a bundle.")]
Device = Annotated[str, Option(help=f"{DEVICES}.")]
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


def _checked_rotation(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise MirrorSegError(f"--rotation is {degrees}; give 0, 90, 180 or 270.")
    return degrees


def _checked_unit(metres: float | None) -> float | None:
    if metres is not None and not 0 < metres <= 1:
        raise MirrorSegError(
            f"--depth-unit is {metres:g}; give the metres in one unit of depth, such as 0.0001."
        )
    return metres


Rotation = Annotated[
    int,
    Option(
        callback=_checked_rotation,
        help="Degrees by which the picture must turn clockwise to be upright: 0, 90, 180 or 270.",
    ),
]
DepthUnit = Annotated[
    float | None,
    Option(
        callback=_checked_unit,
        help="Metres in one unit of depth; by default 0.001 for integers and 1 for floats.",
    ),
]
