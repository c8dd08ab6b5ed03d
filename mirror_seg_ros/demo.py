"""Start the real node, play the bundled clip to it over DDS, and save a picture of its outputs."""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image

from mirror_seg_core.bags.camera import RecordedCamera
from mirror_seg_core.bags.clips import DEMO_CLIP
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import write_image
from mirror_seg_core.messages.decoding import decode_distances, decode_rgb
from mirror_seg_core.messages.images import stamp_ns
from mirror_seg_core.reports import pictures
from mirror_seg_core.result import Result
from mirror_seg_ros.camera import CameraPublisher, raw_messages
from mirror_seg_ros.loopback import stay_on_loopback
from mirror_seg_ros.running import Interrupt, run_with_ros

_SHOWN = ("mask", "depth_filtered", "depth_repaired")
_START_UP_S = 600


@contextmanager
def node_process(*arguments: str, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen([sys.executable, "-m", "mirror_seg_ros.node", *arguments], **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def _demonstrate(out: Path, interrupt: Interrupt) -> None:
    node = Node("demo")
    publisher = CameraPublisher(node)
    received: dict[int, dict[str, Image]] = defaultdict(dict)

    def keep(name: str, message: Image) -> None:
        received[stamp_ns(message)][name] = message

    for name in _SHOWN:
        node.create_subscription(Image, f"mirror_seg/{name}", partial(keep, name), 10)
    strips = []
    with node_process() as process:
        deadline = time.monotonic() + _START_UP_S
        for pair in RecordedCamera(DEMO_CLIP):
            outputs = received[stamp_ns(pair.depth)]
            while len(outputs) < len(_SHOWN):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise MirrorSegError("The node gave no output; its log above says why.")
                publisher.publish(raw_messages(pair))
                again = time.monotonic() + 1
                while len(outputs) < len(_SHOWN) and time.monotonic() < again:
                    rclpy.spin_once(node, timeout_sec=0.1)
            mask = decode_rgb(outputs["mask"])[..., 0] > 0
            result = Result(mask, mask, *(decode_distances(outputs[name]) for name in _SHOWN[1:]))  # type: ignore[arg-type]
            strips.append(
                pictures.result_strip(decode_rgb(pair.colour), decode_distances(pair.depth), result)
            )
    write_image(out, np.vstack([strips[len(strips) * k // 6] for k in (1, 3)]))
    print(f"{len(strips)} frames went through the node; the picture is {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/demo.png"))
    stay_on_loopback()
    run_with_ros(partial(_demonstrate, parser.parse_args().out))


if __name__ == "__main__":
    main()
