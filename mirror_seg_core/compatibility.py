"""Name the fix for library versions that pip accepts together, but that do not work together."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from packaging.requirements import Requirement
from packaging.version import Version

from mirror_seg_core.errors import MirrorSegError, summary

_NUMPY_1 = "'numpy<2' 'opencv-python-headless<4.12'"
_CONFLICTS = (
    # A library from this release on, another before that release, and what to install.
    ("transformers", "5", "torch", "2.6", "'transformers<5'"),
    ("transformers", "4", "pillow", "9.1", "'pillow>=9.1'"),
    ("numpy", "2", "scipy", "1.13", _NUMPY_1),
    # NVIDIA built its torch for NumPy 1 up to 2.5; PyPI's, up to 2.2.
    ("numpy", "2", "torch", "2.6", _NUMPY_1),
    ("setuptools", "71", "packaging", "22", "'packaging>=24.2'"),
)


@contextmanager
def explaining_conflicts() -> Iterator[None]:
    """If the block fails beside a known conflict, raise one line that names the fix.

    Nothing is refused by its version alone, since vendors patch their builds.
    """
    try:
        yield
    except (MirrorSegError, OSError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in ("timm", "torchvision"):
            raise MirrorSegError(
                f"This model needs {error.name}; install the torchvision that was built for your "
                "torch, then run `pip install timm`."
            ) from error
        if conflict := known_conflict():
            raise MirrorSegError(f"{conflict} ({summary(error, 120)})") from error
        raise


def known_conflict() -> str | None:
    """The installed libraries that do not work together, with one command that mends them."""
    problems, fixes = [], []
    for newer, since, older, before, fix in _CONFLICTS:
        new, old = _installed(newer), _installed(older)
        if new and old and new >= Version(since) and old < Version(before):
            problems.append(f"{newer} {new} does not work with {older} {old}")
            fixes.append(fix)
    if problems:
        return f"{', and '.join(problems)}; run `pip install {' '.join(dict.fromkeys(fixes))}`."
    if (torch := _installed("torch")) and (vision := _installed("torchvision")):
        for needed in map(Requirement, metadata.requires("torchvision") or ()):
            if needed.name == "torch" and not needed.specifier.contains(torch.base_version, True):
                return (
                    f"torchvision {vision} was built for torch{needed.specifier}, not {torch}; "
                    "install a matching one, or run `pip uninstall torchvision timm`."
                )
    return None


def _installed(name: str) -> Version | None:
    try:
        return Version(metadata.version(name))
    except (metadata.PackageNotFoundError, ValueError):
        return None
