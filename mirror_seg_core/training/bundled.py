"""The two small sets of rendered frames that keep fine-tuning from forgetting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mirror_seg_core.datasets.layouts import find_records
from mirror_seg_core.datasets.samples import Record

REHEARSAL_SET = Path(__file__).parent / "rehearsal"
"""Trained on, beside the user's frames."""
REGRESSION_SET = Path(__file__).parent / "regression"
"""Only ever scored."""
_CLASSES = ("background", "mirror", "glass")


def bundled_records(folder: Path, classes: Sequence[str]) -> list[Record]:
    """With a mask for each of a model's `classes` that the set knows; none if it knows none."""
    records = []
    for record in find_records(folder, _CLASSES):
        by_class = dict(zip(_CLASSES[1:], record.masks, strict=True))
        if any(masks := tuple(by_class.get(name) for name in classes[1:])):
            records.append(replace(record, masks=masks))
    return records
