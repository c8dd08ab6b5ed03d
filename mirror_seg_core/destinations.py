"""A command's output folder, in which it replaces only what it wrote itself."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import atomic, is_clutter, scratch_folder

_HEADING = b"# What mirror-seg wrote here. --overwrite replaces only files that still match.\n"


def _digest(path: Path) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest().encode()


def _files_in(path: Path) -> list[Path]:
    """`path` itself unless it is a folder. A link that leads nowhere counts."""
    if not path.is_dir():
        return [path] if os.path.lexists(path) else []
    return [file for entry in sorted(path.iterdir()) for file in _files_in(entry)]


def _signature(path: Path) -> tuple[int, int, int]:
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


class Results:
    """Keeps the checksums of what a command wrote in `COMMAND.sha256`, in sha256sum's format."""

    def __init__(
        self,
        folder: Path,
        command: str,
        products: Iterable[str],
        overwrite: bool,
        omitted: Iterable[str] = (),
    ) -> None:
        """Refuses at once if `products`, the files and folders to come, would cost anything.

        `omitted` are files that the command writes only with other options.
        """
        self.folder, self._command = folder, command
        self._record = folder / f"{command}.sha256"
        self._lock = threading.Lock()
        if folder.exists() and not folder.is_dir():
            raise MirrorSegError(f"{folder} is a file; give a folder as --out.")
        recorded = self._read_record()
        self._lines: dict[bytes, bytes] = {line[66:]: line for line in recorded}
        earlier = [f for name in products for f in _files_in(folder / name) if not is_clutter(f)]
        if earlier and not overwrite and self._name(earlier[0]) in self._lines:
            raise MirrorSegError(f"{earlier[0]} exists; choose another --out or pass --overwrite.")
        self._own: dict[Path, tuple[int, int, int]] = {}
        known = set(recorded)
        for path in (*earlier, *(folder / name for name in omitted if (folder / name).is_file())):
            signature = _signature(path)
            listed = self._name(path) in self._lines and path.is_file() and not path.is_symlink()
            if listed and overwrite and self._line(path, path) in known:
                self._own[path] = signature
            elif path in earlier:
                raise self._refusal(path)

    @property
    def earlier(self) -> list[Path]:
        """The files of earlier runs that this one may replace."""
        return list(self._own)

    def _read_record(self) -> list[bytes]:
        if not self._record.exists():
            return []
        text = self._record.read_bytes()
        if not _HEADING.startswith(text[: len(_HEADING)]):
            raise self._refusal(self._record)
        return text.splitlines(keepends=True)[1:]

    def _refusal(self, path: Path) -> MirrorSegError:
        return MirrorSegError(
            f"{path} was not written by `{self._command}`, or has been changed since, so even "
            "--overwrite keeps it; move it away, or choose another --out."
        )

    def _name(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self.folder)) + b"\n"

    def _line(self, content: Path, target: Path) -> bytes:
        return _digest(content) + b"  " + self._name(target)

    @contextmanager
    def staging(self, outdated: Iterable[Path] = ()) -> Iterator[Path]:
        """A scratch folder to write into.

        If the block succeeds, what the folder holds is published, and `outdated` are withdrawn.
        """
        is_new = not self.folder.exists()
        try:
            with scratch_folder(self.folder) as self._scratch:
                yield self._scratch
                self.publish(_files_in(self._scratch))
            self.withdraw(outdated)
            if self._lines:
                with atomic(self._record) as compact:
                    compact.write_bytes(_HEADING + b"".join(self._lines.values()))
        finally:
            if is_new:
                with suppress(OSError):
                    self.folder.rmdir()

    def withdraw(self, paths: Iterable[Path]) -> None:
        """Remove those that are still just as an earlier run wrote them. Thread-safe."""
        with self._lock:
            for path in paths:
                if os.path.lexists(path) and self._own.get(path) == _signature(path):
                    path.unlink()
                    del self._lines[self._name(path)]

    def publish(self, staged: Iterable[Path]) -> None:
        """Move these files out of the scratch folder. Thread-safe."""
        moves = {path: self.folder / path.relative_to(self._scratch) for path in staged}
        lines = [self._line(*move) for move in moves.items()]
        with self._lock:
            for target in moves.values():
                if os.path.lexists(target) and self._own.get(target) != _signature(target):
                    raise self._refusal(target)
            if not moves:
                return
            # Recorded first, so that a crash leaves no file that is ours but not known as such.
            with self._record.open("ab") as record:
                record.write(b"".join(lines if record.tell() else [_HEADING, *lines]))
            self._lines.update((line[66:], line) for line in lines)
            for path, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
                self._own.pop(target, None)
