"""A bundle is a folder with a checkpoint and its backbone, which needs no network."""

from __future__ import annotations

import shutil
from pathlib import Path

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import replacing
from mirror_seg_core.models import hub
from mirror_seg_core.models.card import BUNDLED_CHECKPOINT, find_checkpoint, read_card


def bundled_backbone(checkpoint: Path) -> str | None:
    folder = checkpoint.resolve().with_name("backbone")
    return str(folder) if checkpoint.name == BUNDLED_CHECKPOINT and folder.is_dir() else None


def write_bundle(model: str, backbone: str | None, out: Path) -> None:
    checkpoint = find_checkpoint(model)
    needed = read_card(checkpoint).backbone
    if any(out.glob("*")):
        raise MirrorSegError(f"{out} is not empty; choose a new --out.")
    with replacing(out) as scratch:
        shutil.copyfile(checkpoint, scratch / BUNDLED_CHECKPOINT)
        if needed:
            source = backbone or bundled_backbone(checkpoint) or needed.name
            hub.verify(source, needed)
            (scratch / "backbone").mkdir()
            for name in hub.FILES:
                shutil.copyfile(hub.locate(source) / name, scratch / "backbone" / name)
