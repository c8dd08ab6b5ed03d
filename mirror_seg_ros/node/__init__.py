"""The `mirror_seg` node. `lifecycle.py` puts it together."""

from mirror_seg_ros.dds import use_shipped_profile
from mirror_seg_ros.running import Interrupt, run_with_ros


def _serve(interrupt: Interrupt) -> None:
    # Imported here, so that Ctrl-C is already handled while the libraries load.
    from mirror_seg_ros.node.lifecycle import serve

    serve(interrupt)


def main() -> None:
    use_shipped_profile()
    run_with_ros(_serve)
