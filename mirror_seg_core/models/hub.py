"""Find a pretrained backbone: in a folder, in the local Hugging Face cache, or by download."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from mirror_seg_core.errors import MirrorSegError, summary
from mirror_seg_core.models.card import Backbone

FILES = ("config.json", "model.safetensors")
_LONGEST_WAIT_S = 86_400
"""Some proxies' set-ups ask for years, which overflows the timer of the hub's HTTP client."""


def locate(name: str) -> Path:
    """The folder that holds this backbone. The network is used only if it is not here yet."""
    folder = Path(name).expanduser()
    if folder.is_dir() or folder.is_absolute() or name.startswith("."):
        if not all((folder / file).is_file() for file in FILES):
            raise MirrorSegError(
                f"No backbone in {folder}; the folder needs {' and '.join(FILES)}, "
                "or leave the backbone unset and run `mirror-seg prepare`."
            )
        return folder

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_S)
    try:
        paths = [
            cached
            if isinstance(cached := try_to_load_from_cache(name, file), str)
            else hf_hub_download(name, file)
            for file in FILES
        ]
    except Exception as error:  # The client's errors share no base class across its releases.
        raise MirrorSegError(
            f"The backbone {name} is not on this machine and could not be downloaded "
            f"({summary(error, 120)}); run `mirror-seg prepare` once with a network, or give a "
            "folder as the backbone."
        ) from error
    return Path(paths[0]).parent


def verify(name: str, expected: Backbone | None) -> Backbone:
    """The identity of the backbone `name`, which must be the `expected` one if that is given."""
    found = Backbone(name=name, sha256=_fingerprint_file(locate(name) / FILES[1]))
    if expected and found.sha256 != expected.sha256:
        raise MirrorSegError(
            f"The weights in {name} are not those this model was trained on; "
            f"use {expected.name} (sha256 {expected.sha256[:12]})."
        )
    return expected or found


def fingerprint(weights: Iterable[np.ndarray]) -> str:
    """SHA-256 of their values, which saving under other tensor names does not change."""
    digests = sorted(hashlib.sha256(values.tobytes()).digest() for values in weights)
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _fingerprint_file(path: Path) -> str:
    try:
        with safe_open(path, "numpy") as file:
            return fingerprint(map(file.get_tensor, file.keys()))
    except SafetensorError as error:
        raise MirrorSegError(f"{path} is corrupt; delete it and download it again.") from error
