"""Read and write images, and write any file so that a crash never leaves half of it."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np

from mirror_seg_core.errors import MirrorSegError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_PNG_FILTER_UP = [19, 32]
"""Quicker and smaller for depth. OpenCV names these from 4.12, and ignores them before."""
_SCRATCH_PREFIX, _SCRATCH_LOCK = "unfinished_", "mirror_seg.lock"


def cache_folder(purpose: str) -> Path:
    """Where things that can be recomputed are kept."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mirror_seg"
    return Path(os.environ.get("MIRROR_SEG_CACHE") or default) / purpose


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        scratch.touch()
        mode = (path if path.exists() else scratch).stat().st_mode
        yield scratch
        scratch.chmod(mode)  # safetensors would leave its files readable by their owner alone.
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _remove_if_abandoned(scratch: Path) -> None:
    """The lock ends with its process, however that ends."""
    with suppress(OSError), (scratch / _SCRATCH_LOCK).open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(scratch)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A new folder that goes with the block. One that a killed run left goes with the next run."""
    parent.mkdir(parents=True, exist_ok=True)
    for earlier in parent.glob(f"{_SCRATCH_PREFIX}*"):
        _remove_if_abandoned(earlier)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=parent) as scratch,
        Path(scratch, _SCRATCH_LOCK).open("w") as lock,
    ):
        with suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(lock, fcntl.LOCK_EX)
        Path(scratch, "files").mkdir()
        yield Path(scratch, "files")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose entries replace their namesakes in `folder` on success."""
    with scratch_folder(folder) as scratch:
        yield scratch
        for entry in list(scratch.iterdir()):
            if (folder / entry.name).is_dir():
                (folder / entry.name).rename(scratch / f".old.{entry.name}")
            entry.replace(folder / entry.name)


def files_by_stem(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """The visible files of these types in `folder`, which may be absent."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            if path.stem in found:
                raise MirrorSegError(f"{found[path.stem]} and {path} share a name; remove one.")
            found[path.stem] = path
    return found


def _decode(path: Path, flags: int) -> np.ndarray:
    if not path.is_file():
        raise MirrorSegError(f"{path} does not exist; check the path.")
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, flags) if data.size else None
    if image is None:
        raise MirrorSegError(f"{path} is not a readable image; save it again as PNG or JPEG.")
    return image


def read_rgb(path: Path) -> np.ndarray:
    """The pixels as stored: an EXIF rotation would part them from their depth and mask."""
    bgr = _decode(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_unchanged(path: Path) -> np.ndarray:
    """An image in its own bit depth. Colour is BGR without alpha; grey has no channel axis."""
    image = _decode(path, cv2.IMREAD_UNCHANGED)
    if image.ndim == 2:
        return image
    grey = (image[..., 0] == image[..., 1]).all() and (image[..., 0] == image[..., 2]).all()
    return np.ascontiguousarray(image[..., 0] if grey else image[..., :3])


def read_depth(path: Path) -> np.ndarray:
    """uint16 millimetres or float32 metres."""
    depth = read_unchanged(path)
    if depth.ndim != 2 or depth.dtype not in (np.uint16, np.float32):
        raise MirrorSegError(
            f"{path} is 8-bit or colourised, so it holds no distances; "
            "save depth as 16-bit PNG in millimetres or float32 TIFF in metres."
        )
    return depth


def write_image(path: Path, image: np.ndarray) -> None:
    """Write RGB, grey, depth or a boolean mask (as 0 and 255) in the format of the suffix."""
    if image.dtype == bool:
        image = image.astype(np.uint8) * 255
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    settings = _PNG_FILTER_UP if path.suffix == ".png" else []
    with atomic(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix, image, settings)[1].tobytes())


def write_depth(folder: Path, name: str, depth: np.ndarray) -> None:
    """Millimetres as 16-bit PNG, metres as float TIFF."""
    write_image(folder / f"{name}.{'png' if depth.dtype == np.uint16 else 'tiff'}", depth)
