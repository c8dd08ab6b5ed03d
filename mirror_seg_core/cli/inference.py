"""Commands that run a trained model."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    rotation: options.Rotation,
    depth_unit: options.DepthUnit,
) -> "MirrorSegmenter":
    from mirror_seg_core import MirrorSegmenter

    return MirrorSegmenter.load(
        model,
        device,
        threshold=threshold,
        classes=classes,
        backbone=backbone,
        threads=threads,
        rotation=rotation,
        depth_unit=depth_unit,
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
    rotation: options.Rotation = 0,
    depth_unit: options.DepthUnit = None,
    model: options.Model = "default",
    device: options.Device = "auto",
    threshold: options.Threshold = None,
    classes: options.Classes = None,
    backbone: options.Backbone = None,
    threads: options.Threads = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Write masks, overlays, and filtered and repaired depth for image files."""
    from mirror_seg_core import Intrinsics
    from mirror_seg_core.cli import folders
    from mirror_seg_core.cli.sources import Sources
    from mirror_seg_core.destinations import Results
    from mirror_seg_core.progress import progress_bar

    camera = None
    if intrinsics and Path(intrinsics).is_file():
        camera = Intrinsics.read(Path(intrinsics))
    elif intrinsics:
        camera = Intrinsics.parse(intrinsics, f"--intrinsics {intrinsics}")
    sources = Sources(source, depth, camera, has_unit=depth_unit is not None)
    if out.resolve() == source.resolve():
        raise MirrorSegError(f"{out} is the input; choose another --out.")
    results = Results(out, "segment", folders.PRODUCTS, overwrite)
    for warning in sources.warnings:
        typer.echo(f"warning: {warning}", err=True)
    segmenter = _load_segmenter(
        model, device, threshold, classes, backbone, threads, rotation, depth_unit
    )

    counts: Counter[bool | None] = Counter()
    warned = False
    with closing(folders.segment_frames(segmenter, sources, results)) as outcomes:
        for outcome in progress_bar(outcomes, "Segmenting", total=sources.expected, unit="frame"):
            counts[outcome.flagged] += 1
            if outcome.flagged is None:
                typer.echo(f"error: {outcome.problem}", err=True)
            elif outcome.problem and not warned:
                typer.echo(f"warning: {outcome.problem}", err=True)
                warned = True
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
    color_info_topic: Annotated[str | None, Option(help="Likewise: the colour's.")] = None,
    scan_topic: Annotated[str | None, Option(help="Likewise: a lidar's LaserScan.")] = None,
    world_frame: Annotated[
        str | None, Option(help="The map's frame; by default map, or else odom.")
    ] = None,
    map_file: Annotated[
        Path | None, Option("--map", help="A surfaces file to start from; it is not changed.")
    ] = None,
    detect_rate: Annotated[
        float,
        Option(min=0, help="Run the network at most this often, from 1 Hz; 0 is every frame."),
    ] = 0,
    frame_id: Annotated[
        str | None, Option(help="The camera's optical frame, if the images name another.")
    ] = None,
    video: Annotated[bool, Option("--video", help="Also write overlay.mp4.")] = False,
    export_every: Annotated[
        int, Option(min=0, help="Also write every Nth frame to frames/, as a data set to label.")
    ] = 0,
    export_frames: Annotated[
        int,
        Option(
            min=0,
            max=5000,
            help="Or up to N varied frames. With --map, its surfaces are the masks of either.",
        ),
    ] = 0,
    truth: Annotated[
        str | None, Option(help="Score against masks in this folder or topic.")
    ] = None,
    pairing_tolerance: Annotated[
        float | None, Option(min=0, max=1, help="Seconds by which paired stamps may differ.")
    ] = None,
    assume_registered: Annotated[
        bool, Option("--assume-registered", help="Take depth as registered, whatever it claims.")
    ] = False,
    smoothing: Annotated[bool, Option(help="Smooth masks and remember planes.")] = True,
    rotation: options.Rotation = 0,
    depth_unit: options.DepthUnit = None,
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
    from mirror_seg_core.mapping.tracker import Tracker
    from mirror_seg_core.messages.poses import Poses
    from mirror_seg_core.messages.stream import CameraSettings, Stream

    wanted = replaying.Options(
        video, export_every, truth, scan_topic, detect_rate, export_frames, map_file
    )
    results = replaying.claim_destination(out, bag, wanted, overwrite)
    tracker = Tracker(smoothing)
    if map_file:
        tracker.load(map_file)
    topics = Topics(color_topic, depth_topic, info_topic, color_info_topic)
    camera = RecordedCamera(bag, topics, pairing_tolerance)
    segmenter = _load_segmenter(
        model, device, threshold, classes, backbone, threads, rotation, depth_unit
    )
    settings = CameraSettings(assume_registered=assume_registered, frame_id=frame_id or "")
    stream = Stream(segmenter, tracker, settings, Poses(world_frame))
    _report_replay(replaying.replay(camera, stream, results, wanted), out)


def _report_replay(summary: dict[str, Any], out: Path) -> None:
    from mirror_seg_core.messages.poses import NO_TF

    for name in summary["damaged_files"]:
        typer.echo(f"warning: {name} is cut off or damaged; what could be read was used.", err=True)
    for problem, count in summary["problems"].items():
        typer.echo(f"warning: {problem} (times: {count})", err=True)
    world = summary["world_frame"]
    typer.echo(f"The surfaces, in {world}, are in {out / 'surfaces.yaml'}" if world else NO_TF)
    if "exported_frames" in summary:
        typer.echo(f"{summary['exported_frames']} labelled frames are in {out / 'frames'}")
    flagged = f"{summary['frames_with_mirror']} of {summary['frames']} frames flagged"
    typer.echo(f"{flagged}; the report is {out / 'report.html'}")
