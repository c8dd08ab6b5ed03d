import json
import subprocess
import sys

import pytest
from helpers import ROOT

pytest.importorskip("rclpy")

_CAN_SHAPE = (
    "ip link add veth0 type veth peer name veth1 && "
    "tc qdisc add dev veth0 root tbf rate 10mbit burst 32kbit latency 400ms"
)


def test_a_viewer_on_a_slow_link_delays_no_local_reader(segmenter):
    if subprocess.run(f"unshare --net sh -c '{_CAN_SHAPE}'", shell=True).returncode:
        pytest.skip("a network namespace with a shaped link cannot be made here")
    command = ["unshare", "--net", sys.executable, ROOT / "test/slow_link.py"]
    got = json.loads(subprocess.check_output(command, timeout=240).splitlines()[-1])
    assert got["link_bytes"] > 2e6, "the viewer did load the link"
    assert min(got["obstacles"], got["mask"]) >= 0.9 * got["sent"], got
    assert "Nothing arrives" not in got["said"] and "blocks" not in got["said"]
