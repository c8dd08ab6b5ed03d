import subprocess
import sys

from helpers import ROOT


def test_tracking_beats_single_frames_on_real_videos_and_its_planes_are_steady(data, segmenter):
    command = [sys.executable, ROOT / "benchmarks/videos.py", data / "nyu_video/val"]
    table = subprocess.check_output(command, text=True).splitlines()
    heading, _, single, tracked = ([cell.strip() for cell in row.split("|")] for row in table[:4])
    iou, jumps = heading.index("Pooled IoU"), heading.index("Plane jumps, %")
    assert float(tracked[iou]) > float(single[iou]) > 70
    assert float(tracked[jumps]) <= 2
