"""Find the images in a folder and the files that belong to each, for `segment` and for training."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirror_seg_core.files import ARRAY_SUFFIXES, IMAGE_SUFFIXES, holds_depth, is_clutter

IMAGE_NAMES = ("image", "images", "rgb", "color", "colour", "img")
DEPTH_NAMES = ("depth", "depths", "depth_images", "depth_maps")
MASK_NAMES = ("mask", "masks", "mask_single")
_TAGS = "|".join((*IMAGE_NAMES, *DEPTH_NAMES, *MASK_NAMES, "intrinsics"))
_LAST_TAG = re.compile(rf"(?:^|[._ -]|(?<=\d))({_TAGS})$", re.IGNORECASE)
_FIRST_TAG = re.compile(rf"^({_TAGS})(?:[._ -]|(?=\d))", re.IGNORECASE)


@dataclass(frozen=True)
class Role:
    """A kind of file that goes with an image."""

    names: Sequence[str]
    """Of its subfolder, or as a tag in a file name such as `frame.depth.png`; best first."""
    suffixes: Sequence[str] = IMAGE_SUFFIXES


DEPTH = Role(DEPTH_NAMES, (*IMAGE_SUFFIXES, *ARRAY_SUFFIXES))


@dataclass
class Listing:
    images: dict[str, Path] = field(default_factory=dict)
    """By their name without the suffix, in order."""
    partners: dict[str, dict[str, Path]] = field(default_factory=dict)
    """For each role that the folder has any file of: the file of each image that has one."""
    folders: dict[str, Path] = field(default_factory=dict)
    """The subfolder of each role that has its own."""
    clashes: dict[str, str] = field(default_factory=dict)
    """For an image: why it is unclear which file is meant."""
    orphans: list[Path] = field(default_factory=list)
    """Files of a role that belong to no image."""
    others: list[Path] = field(default_factory=list)
    """Files that are of no role's types."""

    def missing(self, role: str, name: str) -> str | None:
        """Why this image lacks a file that others have."""
        if role not in self.partners or name in self.partners[role]:
            return None
        image = self.images[name]
        return (
            f"{image} has no {role} file of its name in {self.folders.get(role, image.parent)}; "
            "add one, or move the image out."
        )


def subfolder(path: Path, names: Sequence[str]) -> Path | None:
    """The first of these that exists, in any case."""
    wanted = [name.lower() for name in names]
    found = [child for child in path.glob("*") if child.name.lower() in wanted and child.is_dir()]
    return min(found, key=lambda child: (wanted.index(child.name.lower()), child), default=None)


def _split(path: Path) -> tuple[str, str | None]:
    """The file's name without its tag and suffix, and the tag."""
    stem = path.stem
    if not (match := _LAST_TAG.search(stem) or _FIRST_TAG.search(stem)):
        return stem, None
    return stem[: match.start()] + stem[match.end() :], match[1].lower()


def _visible_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not (is_clutter(path) or path.is_dir())]


def _sort_out(files: list[Path], roles: Mapping[str, Role], flat: bool) -> dict[str, list[Path]]:
    """The files among the images by role; under `image` and `other` if they have none."""
    pictures = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    deep = {path for path in pictures if flat and holds_depth(path)}
    photos = [p for p in pictures if p not in deep and _split(p)[1] in (None, *IMAGE_NAMES)]
    plain = {name for path in photos for name in (path.stem, _split(path)[0])}
    found = defaultdict(list)
    for path in files:
        (key, tag), suffix = _split(path), path.suffix.lower()
        fitting = [name for name, role in roles.items() if suffix in role.suffixes]
        tagged = [name for name in fitting if tag in roles[name].names]
        if tagged and (key in plain or path in deep or suffix not in IMAGE_SUFFIXES):
            role = tagged[0]
        elif suffix in ARRAY_SUFFIXES or (path in deep and plain):
            role = "depth" if "depth" in fitting else "other"
        else:
            role = "image" if suffix in IMAGE_SUFFIXES else "other"
        found[role].append(path)
    return found


def _clash(paths: Sequence[Path]) -> str:
    return f"{paths[0]} and {paths[1]} share a name; remove one."


def _match(listing: Listing, role: str, files: list[Path]) -> None:
    """By the whole name or, failing that, by the name without a tag."""
    by_stem, by_key = defaultdict(list), defaultdict(list)
    for path in files:
        by_stem[path.stem].append(path)
        by_key[_split(path)[0]].append(path)
    listing.partners[role], used = {}, set()
    for name, image in listing.images.items():
        untagged = (path for key in (name, _split(image)[0]) for path in by_key.get(key, ()))
        found = by_stem.get(name) or [
            path for path in dict.fromkeys(untagged) if path.stem not in listing.images
        ]
        used.update(found)
        if found:
            listing.partners[role][name] = found[0]
        if len(found) > 1:
            listing.clashes[name] = _clash(found)
    listing.orphans += [path for path in files if path not in used]


def list_files(
    folder: Path, roles: Mapping[str, Role], image_folder: Path | None = None
) -> Listing:
    """Images lie in `folder` or its `image/`; other files in their role's subfolder, or beside."""
    listing, image_folder = Listing(), image_folder or subfolder(folder, IMAGE_NAMES)
    beside = _sort_out(_visible_files(image_folder or folder), roles, flat=image_folder is None)
    listing.others += beside["other"]
    for path in beside["image"]:
        if listing.images.setdefault(path.stem, path) != path:
            listing.clashes[path.stem] = _clash((listing.images[path.stem], path))
    for name, role in roles.items():
        own = subfolder(folder, role.names)
        inside = _visible_files(own) if own else []
        if own and inside:
            listing.folders[name] = own
        listing.others += [path for path in inside if path.suffix.lower() not in role.suffixes]
        files = [path for path in inside if path.suffix.lower() in role.suffixes] + beside[name]
        if inside or files:
            _match(listing, name, files)
    return listing
