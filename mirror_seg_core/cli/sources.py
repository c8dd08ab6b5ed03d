"""What `segment` reads: a folder of frames, photos and videos, or one of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from mirror_seg_core import photos
from mirror_seg_core.datasets.folders import (
    DEPTH,
    IMAGE_NAMES,
    MASK_NAMES,
    Listing,
    Role,
    list_files,
    subfolder,
)
from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import holds_depth, image_header, read_depth
from mirror_seg_core.frame import Frame, same_shape
from mirror_seg_core.geometry.intrinsics import Intrinsics

_ROLES = {"depth": DEPTH, "intrinsics": Role(("intrinsics",), (".txt",)), "mask": Role(MASK_NAMES)}
_NAMED = 10


@dataclass(frozen=True)
class Source:
    """One frame. `read` may raise, and may be called from any thread."""

    name: str
    path: Path
    read: Callable[[], Frame]


def _fail(problem: str) -> NoReturn:
    raise MirrorSegError(problem)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in photos.VIDEO_SUFFIXES


def _some(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - _NAMED} more" if len(paths) > _NAMED else ""
    return ", ".join(map(str, paths[:_NAMED])) + more


class Sources:
    def __init__(
        self, path: Path, depth: Path | None, intrinsics: Intrinsics | None, has_unit: bool
    ) -> None:
        """`intrinsics` take the place of any in the folder. `has_unit` admits 8-bit depth."""
        self._intrinsics, self._has_unit = intrinsics, has_unit
        self._stills: list[Source] = []
        self._videos: list[Path] = []
        self.warnings: list[str] = []
        for given in (path, depth):
            if given and not given.exists():
                raise MirrorSegError(f"{given} does not exist; check the path.")
        if depth and (path.is_dir() or _is_video(path)):
            raise MirrorSegError("A depth file goes with one image; for several, use a folder.")
        if path.is_dir():
            self._add_folder(path)
        elif _is_video(path):
            self._videos.append(path)
        else:
            self._stills.append(Source(path.stem, path, partial(self._read, path, depth, None)))
            if not depth:
                self._mention_depth_beside(path)
        if self._stills and holds_depth(first := self._stills[0].path):
            self.warnings.append(
                f"{first} is grey with more than 8 bits, as depth is, but is taken as a picture; "
                "if it is depth, give the colour images as the source."
            )

    @property
    def expected(self) -> int:
        return len(self._stills) + sum(map(photos.count_frames, self._videos))

    def __iter__(self) -> Iterator[Source]:
        yield from self._stills
        stems = [path.stem for path in self._videos]
        for path in self._videos:
            name = path.stem if stems.count(path.stem) == 1 else path.name
            try:
                for number, rgb in enumerate(photos.read_video(path)):
                    yield Source(f"{name}_{number:06d}", path, partial(Frame, rgb))
            except MirrorSegError as error:
                yield Source(name, path, partial(_fail, str(error)))

    def _mention_depth_beside(self, image: Path) -> None:
        for suffix in (".depth.png", "_depth.png", ".npy", ".exr"):
            if (depth := image.with_name(image.stem + suffix)).exists():
                self.warnings.append(f"{depth} is not used; give it after the image.")

    def _add_folder(self, folder: Path) -> None:
        listing = list_files(folder, _ROLES)
        self._stills = [self._source(listing, name) for name in listing.images]
        self._videos = [path for path in listing.others if _is_video(path)]
        labels = {image.with_suffix(".json") for image in listing.images.values()}
        unknown = [path for path in listing.others if not (_is_video(path) or path in labels)]
        orphans = [path for path in listing.orphans if path.parent != listing.folders.get("mask")]
        if not (self._stills or self._videos):
            found = f", only {_some(unknown + orphans)}" if unknown or orphans else ""
            raise MirrorSegError(
                f"No images in {folder}{found}; put PNG or JPEG files there or in its image/."
            )
        if unknown:
            self.warnings.append(
                f"Not used, since their type is not supported: {_some(unknown)}. Save pictures as "
                "PNG or JPEG, and depth as PNG, TIFF, EXR or NPY."
            )
        if orphans:
            self.warnings.append(f"Not used, since no image has their name: {_some(orphans)}.")
        if "depth" not in listing.partners:
            self._mention_depth_folders(folder)

    def _mention_depth_folders(self, folder: Path) -> None:
        if likely := sorted(
            p for p in folder.iterdir() if "depth" in p.name.lower() and p.is_dir()
        ):
            self.warnings.append(f"No depth is taken from {_some(likely)}; put it in depth/.")
        parent = folder.absolute().parent
        if folder.name.lower() in IMAGE_NAMES and (beside := subfolder(parent, DEPTH.names)):
            self.warnings.append(f"{beside} is not used; give {parent} as the source to use it.")

    def _source(self, listing: Listing, name: str) -> Source:
        image = listing.images[name]
        wanted = ["depth"] if self._intrinsics else ["depth", "intrinsics"]
        problem = listing.clashes.get(name)
        for role in wanted:
            # Without a subfolder for it, photos may well lie among frames with depth.
            if role in listing.folders:
                problem = problem or listing.missing(role, name)
            elif role == "depth" and listing.missing(role, name):
                self.warnings.append(f"{image} has no depth file, so colour alone is used.")
        if problem:
            return Source(name, image, partial(_fail, problem))
        depth, matrix = (
            listing.partners.get(role, {}).get(name) for role in ("depth", "intrinsics")
        )
        return Source(name, image, partial(self._read, image, depth, matrix))

    def _read(self, image: Path, depth_file: Path | None, matrix_file: Path | None) -> Frame:
        if depth_file is None:
            return Frame(photos.read_photo(image))
        depth = read_depth(depth_file, allow_8_bit=self._has_unit)
        intrinsics = self._intrinsics or (Intrinsics.read(matrix_file) if matrix_file else None)
        # Depth has no EXIF tag. It lies as the colour pixels are stored, unless it cannot.
        stored = same_shape(image_header(image).size[::-1], depth.shape)
        rotation = photos.exif_rotation(image) if stored else 0
        return Frame(photos.read_photo(image, not stored), depth, intrinsics, rotation=rotation)
