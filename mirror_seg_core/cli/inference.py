"""Commands that run a trained model."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from mirror_seg_core.cli import options
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.overlap import LANES

if TYPE_CHECKING:
    from mirror_seg_core import MirrorSegmenter


def _load_segmenter(
    model: options.Model,
    device: options.Device,
    threshold: options.Threshold,
    classes: options.Classes,
    backbone: options.Backbone,
    threads: options.Threads,
) -> "MirrorSegmenter":
    from mirror_seg_core import MirrorSegmenter

    return MirrorSegmenter.load(
        model,
        device,
        threshold=threshold,
        classes=classes,
        backbone=backbone,
        threads=threads,
        lanes=LANES,
    )


def segment(
    source: Annotated[
        Path, Argument(help="A folder of frames, photos or videos; or one image or video.")
    ],
    out: options.Out,
    depth: Annotated[Path | None, Argument(help="The depth file of a single image.")] = None,
    intrinsics: Annotated[
        str | None, Option(help="fx,fy,cx,cy of the depth image, or a file with a camera matrix.")
    ] = None,
    model: options.Model = "default",
    device: options.Device = "auto",
    threshold: options.Threshold = None,
    classes: options.Classes = None,
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Write masks, overlays, and filtered and repaired depth for image files."""
    from tqdm import tqdm

    from mirror_seg_core import Intrinsics
    from mirror_seg_core.cli import folders
    from mirror_seg_core.cli.sources import Sources
    from mirror_seg_core.results import Results

    camera = None
    if intrinsics and Path(intrinsics).is_file():
        camera = Intrinsics.read(Path(intrinsics))
    elif intrinsics:
        camera = Intrinsics.parse(intrinsics, f"--intrinsics {intrinsics}")
    sources = Sources(source, depth, camera, has_unit=False)
    if out.resolve() == source.resolve():
        raise MirrorSegError(f"{out} is the input; choose another --out.")
    results = Results(out, "segment", folders.PRODUCTS, overwrite)
    for warning in sources.warnings:
        typer.echo(f"warning: {warning}", err=True)
    segmenter = _load_segmenter(model, device, threshold, classes, backbone, threads)

    counts: Counter[bool | None] = Counter()
    warned = set()
    with closing(folders.segment_frames(segmenter, sources, results, None)) as outcomes:
        for outcome in tqdm(outcomes, "Segmenting", sources.expected, unit="frame", disable=None):
            counts[outcome.flagged] += 1
            if outcome.flagged is None:
                typer.echo(f"error: {outcome.problem}", err=True)
            elif outcome.problem and not warned:
                typer.echo(f"warning: {outcome.problem}", err=True)
                warned.add(outcome.problem)
    if done := counts[True] + counts[False]:
        engine = segmenter.predictor.engine.description
        typer.echo(f"{counts[True]} of {done} frames flagged ({engine}); results are in {out}")
    if counts[None]:
        raise typer.Exit(1)


def replay(
    bag: Annotated[Path, Argument(help="A bag's folder, or a .mcap, .db3 or .bag file.")],
    out: options.Out,
    color_topic: Annotated[str | None, Option(help="Found by itself unless ambiguous.")] = None,
    depth_topic: Annotated[str | None, Option(help="Likewise.")] = None,
    info_topic: Annotated[str | None, Option(help="Likewise: the depth's CameraInfo.")] = None,
    video: Annotated[bool, Option("--video", help="Also write overlay.mp4.")] = False,
    export_every: Annotated[
        int, Option(min=0, help="Also write every Nth frame to frames/, as a data set to label.")
    ] = 0,
    truth: Annotated[
        str | None, Option(help="Score against masks in this folder or topic.")
    ] = None,
    pairing_tolerance: Annotated[
        float | None, Option(min=0, max=1, help="Seconds by which paired stamps may differ.")
    ] = None,
    assume_registered: Annotated[
        bool, Option("--assume-registered", help="Accept depth with another frame_id than colour.")
    ] = False,
    smoothing: Annotated[bool, Option(help="Smooth masks and remember planes.")] = True,
    model: options.Model = "default",
    device: options.Device = "auto",
    threshold: options.Threshold = None,
    classes: options.Classes = None,
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Run every frame of a bag, without ROS, into a new bag, a summary and a report."""
    from mirror_seg_core.bags import replay as replaying
    from mirror_seg_core.bags.camera import RecordedCamera
    from mirror_seg_core.bags.topics import Topics
    from mirror_seg_core.messages.stream import Stream

    extras = replaying.Extras(video, export_every, truth)
    replaying.check_destination(out, bag, extras, overwrite)
    camera = RecordedCamera(bag, Topics(color_topic, depth_topic, info_topic), pairing_tolerance)
    segmenter = _load_segmenter(model, device, threshold, classes, backbone, threads)
    summary = replaying.replay(camera, Stream(segmenter, smoothing, assume_registered), out, extras)
    for name in summary["damaged_files"]:
        typer.echo(f"warning: {name} is cut off or damaged; what could be read was used.", err=True)
    for problem, count in summary["problems"].items():
        typer.echo(f"warning: {problem} (frames: {count})", err=True)
    flagged = f"{summary['frames_with_mirror']} of {summary['frames']} frames flagged"
    typer.echo(f"{flagged}; the report is {out / 'report.html'}")
