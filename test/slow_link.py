"""Run inside a network namespace of its own: the node, a local reader, and a viewer in a second
namespace behind a 10 Mbit/s link. Prints what the local reader got. Nothing leaves the two."""

import json
import os
import subprocess
import sys
import time

import rclpy
from rig import Rig, clip, running

from mirror_seg_ros.dds import PROFILE_VARIABLE, config_folder

FRAMES, PERIOD_S = 30, 0.1
LOCAL, VIEWED = ("obstacles", "mask"), ("mask", "overlay", "depth_repaired", "points")


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def view():
    print(flush=True)
    sys.stdin.readline()
    rclpy.init()
    Rig("link", outputs=VIEWED).wait(lambda: False, 300)


def measure():
    os.environ |= {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": "0"}
    os.environ.pop(PROFILE_VARIABLE, None)
    viewer = subprocess.Popen(
        ["unshare", "--net", sys.executable, __file__, "view"],
        env=os.environ | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    try:
        viewer.stdout.readline()
        shell(f"ip link add veth0 type veth peer name veth1 netns {viewer.pid}")
        for end, prefix in enumerate(("", f"nsenter --net --target {viewer.pid} ")):
            steps = ("link set lo up", f"address add 10.77.0.{end + 1}/24 dev veth{end}")
            steps += (f"link set veth{end} up", f"route add default dev veth{end}")
            shell("; ".join(f"{prefix}ip {step}" for step in steps))
        shell("tc qdisc add dev veth0 root tbf rate 10mbit burst 32kbit latency 400ms")
        viewer.stdin.close()
        with running("link"):
            os.environ[PROFILE_VARIABLE] = str(config_folder() / "shared_memory.xml")
            print(json.dumps(drive()))
    finally:
        viewer.kill()


def drive():
    rclpy.init()
    with Rig("link", outputs=LOCAL) as rig:
        assert rig.wait(lambda: rig.node.count_subscribers("/link/mirror_seg/overlay"), 60)
        rig.exchange(lambda: rig.messages(clip()[2]))
        rig.outputs.clear()
        rig.statuses.clear()
        for _ in range(FRAMES):
            due_s = time.monotonic() + PERIOD_S
            rig.send(rig.messages(clip()[2], gap_ns=round(1e9 * PERIOD_S)))
            rig.wait(lambda due_s=due_s: time.monotonic() > due_s, 1)
            rig.wait(lambda: len(rig.outputs[rig.time_ns]) == len(LOCAL), 0.3)
        counts = {name: sum(name in each for each in rig.outputs.values()) for name in LOCAL}
        queue = subprocess.check_output(["tc", "-s", "-j", "qdisc", "show", "dev", "veth0"])
        said = " ".join(status.message for status in rig.statuses)
        return {**counts, "sent": FRAMES, "link_bytes": json.loads(queue)[0]["bytes"], "said": said}


if __name__ == "__main__":
    view() if sys.argv[1:] else measure()
