"""Time and peak memory of `mirror-seg replay` on a bag, and on one ten times as long."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from mirror_seg_core.bags.clips import write_clip
from mirror_seg_core.timing.clip import clip_frames


def main() -> None:
    frames = clip_frames(640, 480)
    with tempfile.TemporaryDirectory() as scratch:
        for count in (1, 100, 1000):
            bag = Path(scratch, str(count))
            write_clip(bag, islice(cycle(frames), count), 30)
            command = [
                sys.executable,
                "-m",
                "mirror_seg_core.cli",
                "replay",
                bag,
                "--out",
                f"{bag}_",
            ]
            started = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit("The replay failed.")
            seconds, peak = time.perf_counter() - started, usage.ru_maxrss / 1024
            print(f"{count} frames: {seconds:.1f} s, peak {peak:.0f} MiB")


if __name__ == "__main__":
    main()
