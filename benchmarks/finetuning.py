"""What `finetune` gains where it was taught, what it loses elsewhere, and how long it takes.

videos: learn from the first half of each labelled video, and score the second half.
sites: survey the rendered tours in which the model misses most, label 200 frames from a file of
the true mirrors, fine-tune, and score a second lap that runs the other way round.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.samples import Record
from mirror_seg_core.detection.predictor import Predictor
from mirror_seg_core.evaluation.metrics import summarise
from mirror_seg_core.evaluation.scoring import CLEAN, Evaluation
from mirror_seg_core.synthesis import FURNITURE
from mirror_seg_core.synthesis.furniture import read_catalogue
from mirror_seg_core.synthesis.generate import Settings, render_lap
from mirror_seg_core.synthesis.tours import Tour

CLASSES = ("background", "mirror", "glass")
EXPORTED_FRAMES = 200
EVERY_TO_CHOOSE, EVERY_TO_SCORE = 12, 2


def run_commands(*commands: list[object]) -> None:
    """Run them as a user would, and print their time together."""
    started_s, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    for words in commands:
        subprocess.run([sys.executable, "-m", "mirror_seg_core.cli", *map(str, words)], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"That took {time.monotonic() - started_s:.0f} s, and {cpu_s:.0f} s of CPU time.")


def finetune_command(frames: Path, out: Path, arguments: argparse.Namespace) -> list[object]:
    changes = [word for change in arguments.set for word in ("--set", change)]
    return ["finetune", frames, "--out", out, "--model", arguments.model, *changes]


def count(predictor: Predictor, records: list[Record], depth: str) -> dict[str, np.ndarray]:
    counts = Evaluation(predictor, depth).count(records)[CLEAN]
    return {name: np.array([*frames.values()]) for name, frames in counts.items()}


def figures(counts: np.ndarray) -> list[str]:
    summary = summarise(counts)
    hits, _, missed = counts[:, :3].sum(0)
    found, alarms = summary["found_rate"], summary["alarm_rate"]
    values = (
        summary["pooled"]["iou"],
        summary["per_image"]["iou"],
        None if found is None else 100 - found,
        100 * missed / max(hits + missed, 1),
        alarms,
    )
    return ["-" if value is None else f"{value:.1f}" for value in values]


def compare(
    first: Predictor, tuned: Path, own: list[Record], depth: str, arguments: argparse.Namespace
) -> None:
    second = Predictor(tuned / "finetuned.safetensors", arguments.device)
    sets = {"Unseen frames of the site": (own, depth)}
    sets |= {str(path): (find_records(path, CLASSES), "recorded") for path in arguments.elsewhere}
    print("| Set | Frames | Pooled IoU | Per image | Frames missed | Pixels missed | Alarms |")
    for title, (records, kind) in sets.items():
        before, after = count(first, records, kind), count(second, records, kind)
        for name in before:
            pairs = zip(figures(before[name]), figures(after[name]), strict=True)
            cells = " | ".join(f"{old} > {new}" for old, new in pairs)
            print(f"| {title}, {name} | {len(before[name])} | {cells} |", flush=True)


def videos(first: Predictor, arguments: argparse.Namespace) -> None:
    frames, later = arguments.out / "first_halves", []
    for video in sorted(path.parent for path in arguments.data.glob("*/image")):
        records = find_records(video, CLASSES)
        middle = (len(records) + 1) // 2
        later += records[middle:]
        for record in records[:middle]:
            for file in video.glob(f"*/{record.image.stem}.*"):
                link = frames / file.relative_to(arguments.data)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.resolve())
    run_commands(finetune_command(frames, arguments.out / "model", arguments))
    compare(first, arguments.out / "model", later, "recorded", arguments)


def sites(first: Predictor, arguments: argparse.Namespace) -> None:
    def found_rate(tour: Path) -> float:
        records = find_records(tour, CLASSES)[::EVERY_TO_CHOOSE]
        return summarise(count(first, records, "sensor")["mirror"])["found_rate"]

    settings = Settings(**json.loads((arguments.data / "synth.json").read_text()))
    tours = [path.parent for path in sorted(arguments.data.glob("*/tour.json"))]
    for tour in sorted(tours, key=found_rate)[arguments.skip :][: arguments.sites]:
        print(f"Tour {tour.name}", flush=True)
        site = arguments.out / tour.name
        thinned = replace(settings, every=EVERY_TO_SCORE)
        render_lap(site / "second_lap", int(tour.name), thinned, read_catalogue(FURNITURE), lap=1)
        mirrors = [
            {"kind": "mirror", "corners": pane["corners"]}
            for pane in Tour(tour).truth["panes"]
            if pane["kind"] == "mirror" and not pane["from_s"]
        ]
        (site / "drawn.yaml").write_text(json.dumps({"frame": "map", "surfaces": mirrors}))
        replay = ["replay", tour / "bag", "--model", arguments.model, "--out"]
        export = ["--map", site / "drawn.yaml", "--export-frames", EXPORTED_FRAMES]
        run_commands(
            [*replay, site / "survey"],
            [*replay, site / "labelled", *export],
            finetune_command(site / "labelled" / "frames", site / "model", arguments),
        )
        second_lap = find_records(site / "second_lap", CLASSES)
        compare(first, site / "model", second_lap, "sensor", arguments)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("kind", choices=["videos", "sites"])
    parser.add_argument("data", type=Path, help="Labelled videos, or a folder of `synth --tours`.")
    parser.add_argument("--out", type=Path, required=True, help="A new folder.")
    parser.add_argument("--elsewhere", type=Path, nargs="*", default=[], help="Labelled sets.")
    parser.add_argument("--model", default="default")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--sites", type=int, default=3)
    parser.add_argument("--skip", type=int, default=0, help="Leave out this many of the worst.")
    parser.add_argument("--set", action="append", default=[], help="Passed on to finetune.")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True)
    measure = videos if arguments.kind == "videos" else sites
    measure(Predictor(arguments.model, arguments.device), arguments)


if __name__ == "__main__":
    main()
