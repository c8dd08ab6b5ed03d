"""How right the labels are that a surfaces file gives, against rendered tours' true masks.

The file holds the true panes as they are at a tour's start. Poses and depth have their errors.
"""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

import numpy as np

from mirror_seg_core.bags.projected_labels import ProjectedLabels
from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.synthesis.tours import Tour

KINDS = ("mirror", "glass")
EVERY = 5


def count(folder: Path) -> np.ndarray:
    """For each kind, the pixels that are: both, labelled, true and decided, and true."""
    tour, counts = Tour(folder), np.zeros((len(KINDS), 4))
    panes = [pane for pane in tour.truth["panes"] if not pane["from_s"]]
    surfaces = [{"kind": pane["kind"], "corners": pane["corners"]} for pane in panes]
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps({"frame": "map", "surfaces": surfaces}), file=file, flush=True)
        projected = ProjectedLabels(Path(file.name))
    for index in range(len(tour.lap.stamps_s)):  # To find the doors, as an export does by its end.
        projected.place(tour.lap.pose(index, tour.camera_mount))
    pairs = zip(tour.frames(), find_records(folder, ("background", *KINDS)), strict=True)
    for frame, record in itertools.islice(pairs, 0, None, EVERY):
        truth = record.read_labels()
        masks = projected.masks(frame, projected.place(frame.pose), np.zeros(truth.shape, bool))
        decided = ~masks["ignore"]
        for k, kind in enumerate(KINDS):
            labelled, true = masks[kind] & decided, truth == k + 1
            parts = labelled & true, labelled, true & decided, true
            counts[k] += [part.sum() for part in parts]
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tours", type=Path, help="The folder that `synth --tours` wrote.")
    parser.add_argument("--count", type=int, default=6)
    arguments = parser.parse_args()
    folders = [path.parent for path in sorted(arguments.tours.glob("*/tour.json"))]
    totals = sum(map(count, folders[: arguments.count]))
    for kind, (both, labelled, decided, true) in zip(KINDS, totals, strict=True):
        print(
            f"{kind}: IoU {both / (labelled + decided - both):.1%} on decided pixels; "
            f"{both / labelled:.1%} of its labels are right; {both / true:.1%} of it is labelled"
        )


if __name__ == "__main__":
    main()
