"""Read and write images, and write any file so that a crash never leaves half of it."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import check_size
from mirror_seg_core.geometry.units import as_depth

IMAGE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
)
ARRAY_SUFFIXES = (".npy", ".npz", ".exr", ".pfm")
"""Formats that are read as depth only."""
MAX_FILE_PIXELS = 2**28
_SAVE_PICTURE = "save it again as PNG or JPEG"
_SAVE_DEPTH = "save depth as 16-bit PNG in millimetres, or as TIFF, EXR or NPY in metres"
_PILLOW_LIMIT = threading.Lock()
"""Held while Pillow's own limit, which is below the largest phone photos, is lifted."""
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


def is_clutter(path: Path) -> bool:
    """Hidden files, and what file managers leave behind."""
    return path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")


def files_by_stem(folder: Path, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """The visible files of these types in `folder`, which may be absent."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in suffixes and not is_clutter(path):
            if path.stem in found:
                raise MirrorSegError(f"{found[path.stem]} and {path} share a name; remove one.")
            found[path.stem] = path
    return found


@contextmanager
def _reading(path: Path, fix: str) -> Iterator[None]:
    """Whatever a damaged file makes a library raise becomes one line."""
    if not path.is_file():
        raise MirrorSegError(f"{path} does not exist; check the path.")
    try:
        yield
    except MirrorSegError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise MirrorSegError(f"{path} cannot be read: {error.strerror}.") from error
        raise MirrorSegError(
            f"{path} is not a readable image: it is damaged, or its format is not supported; {fix}."
        ) from error


def _check_file_size(path: Path, pixels: int) -> None:
    if not 0 < pixels <= MAX_FILE_PIXELS:
        raise MirrorSegError(
            f"{path} is empty or above the limit of {MAX_FILE_PIXELS} pixels; scale it down."
        )


def image_header(path: Path) -> Image.Image:
    """The size, mode and metadata of a picture, without its pixels."""
    with _reading(path, _SAVE_PICTURE), _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            with Image.open(path) as header:
                _check_file_size(path, header.width * header.height)
                if header.format == "TIFF":
                    header.getexif()
                return header
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def holds_depth(path: Path) -> bool:
    """Whether a picture file has one channel of more than 8 bits."""
    if path.suffix.lower() not in (".png", ".tif", ".tiff", ".pgm"):
        return False
    try:
        return image_header(path).mode[0] in "IF"
    except MirrorSegError:
        # Pillow lacks some of TIFF's number types, such as float64.
        with suppress(MirrorSegError):
            return path.suffix.lower().startswith(".tif") and read_unchanged(path).ndim == 2
    return False


def decode_image(path: Path, flags: int) -> np.ndarray:
    """With OpenCV's flags and channel order."""
    with _reading(path, _SAVE_PICTURE):
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
        if image is None:
            raise ValueError
    return image


def read_rgb(path: Path) -> np.ndarray:
    """The pixels as stored: an EXIF rotation would part them from their depth and mask."""
    bgr = decode_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def _one_channel_if_grey(image: np.ndarray) -> np.ndarray:
    if image.ndim != 3 or image.shape[2] > 4:
        return image
    first, *others = image[..., :3].transpose(2, 0, 1)
    grey = all(np.array_equal(first, each, equal_nan=image.dtype.kind == "f") for each in others)
    return np.ascontiguousarray(first if grey else image[..., :3])


def read_unchanged(path: Path) -> np.ndarray:
    """An image in its own bit depth. Colour is BGR without alpha; grey has no channel axis."""
    return _one_channel_if_grey(decode_image(path, cv2.IMREAD_UNCHANGED))


def _read_exr(path: Path) -> np.ndarray:
    """Its depth channel; or else all but alpha, which may hold the same values."""
    import OpenEXR

    low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
    check_size(*(int(b) - int(a) + 1 for a, b in zip(low, high, strict=True)))
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    names = [name for name in channels if re.search(r"depth|(^|\.)z$", name.lower())]
    names = names or [name for name in channels if name != "A"]
    return np.dstack([channels[name].pixels for name in names])


def _read_numpy(path: Path) -> np.ndarray:
    stored = np.load(path, mmap_mode="r")
    if not isinstance(stored, np.ndarray):
        with stored:
            names = [name for name in stored if "depth" in name.lower()] or list(stored)
            if len(names) != 1:
                raise MirrorSegError(f"{path} holds the arrays {names}; keep one named depth.")
            _check_file_size(path, sum(each.file_size for each in stored.zip.infolist()))
            stored = stored[names[0]]
    _check_file_size(path, stored.size)
    stored = np.array(stored)
    return stored[0] if stored.ndim > 2 and len(stored) == 1 else stored


def read_depth(path: Path, allow_8_bit: bool = False) -> np.ndarray:
    """Integers as uint16, usually millimetres, and floats as float32, usually metres."""
    reader = {".npy": _read_numpy, ".npz": _read_numpy, ".exr": _read_exr}.get(path.suffix.lower())
    if path.suffix.lower() == ".png":
        check_size(*image_header(path).size)
    with _reading(path, _SAVE_DEPTH):
        depth = _one_channel_if_grey(reader(path)) if reader else read_unchanged(path)
    if depth.ndim != 2 or depth.dtype.kind not in "uif":
        raise MirrorSegError(
            f"{path} is colourised or no single image ({depth.dtype} of shape {depth.shape}), so "
            f"it holds no distances; {_SAVE_DEPTH}."
        )
    if depth.itemsize == 1 and not allow_8_bit:
        raise MirrorSegError(
            f"{path} is 8-bit, so it holds no distances without a depth unit; {_SAVE_DEPTH}."
        )
    return as_depth(depth.astype(depth.dtype.newbyteorder("="), copy=False))


def write_image(path: Path, image: np.ndarray) -> Path:
    """Write RGB, grey, depth or a boolean mask (as 0 and 255) in the format of the suffix."""
    if image.dtype == bool:
        image = image.astype(np.uint8) * 255
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    settings = _PNG_FILTER_UP if path.suffix == ".png" else []
    with atomic(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix, image, settings)[1].tobytes())
    return path


def write_depth(folder: Path, name: str, depth: np.ndarray) -> Path:
    """Millimetres as 16-bit PNG, metres as float TIFF."""
    return write_image(folder / f"{name}.{'png' if depth.dtype == np.uint16 else 'tiff'}", depth)
