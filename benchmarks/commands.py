"""The rate of `segment`, `evaluate` and `replay` as a share of the API's, and their memory."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from mirror_seg_core import MirrorSegmenter
from mirror_seg_core.bags.clips import ClipFrame, write_clip
from mirror_seg_core.files import write_depth, write_image
from mirror_seg_core.timing.clip import clip_frames

FEW = 20


def run(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak MiB, which is never less than this process has held."""
    command = [sys.executable, "-m", "mirror_seg_core.cli", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def write_inputs(folder: Path, frames: list[ClipFrame]) -> None:
    write_clip(folder / "bag", frames, 30)
    for index, frame in enumerate(frames):
        write_image(folder / "image" / f"{index}.jpg", frame.rgb)
        write_image(folder / "mask" / f"{index}.png", frame.depth > 3000)
        write_depth(folder / "depth", str(index), frame.depth)
        frame.intrinsics.write(folder / "intrinsics" / f"{index}.txt")


def options(command: str, folder: Path) -> list[object]:
    if command == "evaluate":
        return [folder]
    return [folder / "bag" if command == "replay" else folder, "--out", f"{folder}.{command}"]


def api_ms(segment: MirrorSegmenter, frames: list[ClipFrame]) -> float:
    started = time.perf_counter()
    for frame in frames:
        segment(frame.rgb, frame.depth, frame.intrinsics)
    return 1000 * (time.perf_counter() - started) / len(frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=400)
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480))
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    frames = list(islice(cycle(clip_frames(*arguments.size)), arguments.frames))
    segment = MirrorSegmenter.load(arguments.model)
    segment.predictor.warm_up(*arguments.size)
    print(f"--help: {min(run('--help') for _ in range(3))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        few, many = Path(scratch, "few"), Path(scratch, "many")
        write_inputs(few, frames[:FEW])
        write_inputs(many, frames)
        for name in ("segment", "evaluate", "replay"):
            # The API is timed on both sides of each command, since a machine's speed wanders.
            before = api_ms(segment, frames[:64])
            (short_s, short_mib), (long_s, long_mib) = (
                run(name, *options(name, folder), "--model", arguments.model)
                for folder in (few, many)
            )
            api = (before + api_ms(segment, frames[:64])) / 2
            each = 1000 * (long_s - short_s) / (len(frames) - FEW)
            print(
                f"{name}: {each:.1f} ms for each further frame, {100 * api / each:.0f}% of the "
                f"API's rate ({api:.1f} ms); {short_s:.1f} s and {short_mib:.0f} MiB for {FEW} "
                f"frames, {long_s:.1f} s and {long_mib:.0f} MiB for {len(frames)}"
            )


if __name__ == "__main__":
    main()
