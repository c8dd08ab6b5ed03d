"""CSV files as spreadsheets save them: any usual separator, header case and title rows."""

from __future__ import annotations

import csv
import io
import re
from itertools import islice
from pathlib import Path

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.files import IMAGE_SUFFIXES

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30


def _column(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.strip(" \t\xa0\"'#\ufeff").lower())


def read_table(path: Path, key: str) -> list[dict[str, str]]:
    """The rows below the header that names the column `key`, by lower-case column names."""
    # Bytes of another encoding stay distinct, which is all that names of groups need.
    text = path.read_text("utf-8-sig", errors="backslashreplace")
    if "\0" in text:
        raise MirrorSegError(f"{path} is UTF-16 or not text; save it as CSV in UTF-8.")
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            headers = ([_column(cell) for cell in row] for row in islice(reader, _TITLE_ROWS))
            if not (columns := next((each for each in headers if key in each), None)):
                continue
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise MirrorSegError(f"{path}, line {reader.line_num}: {error}; fix it.") from error
        return _by_column(path, columns, rows, key)
    raise MirrorSegError(f"{path} has no header row with the column {key!r}; add or rename it.")


def _by_column(
    path: Path, columns: list[str], rows: list[tuple[int, list[str]]], key: str
) -> list[dict[str, str]]:
    if twice := sorted({name for name in columns if name and columns.count(name) > 1}):
        raise MirrorSegError(f"{path} has the column {twice[0]!r} twice; rename one.")
    table = []
    for line, cells in rows:
        if any(cells[len(columns) :]):
            raise MirrorSegError(
                f"{path}, line {line} has more cells than the header; quote those that hold "
                "the separator."
            )
        row = dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))
        if row[key] and _column(row[key]) != key:
            table.append(row)
    return table


def frame_id(text: str) -> str:
    """The same for a file's name and for its id in a table, which may lose or gain zeros."""
    stem, dot, suffix = text.rpartition(".")
    if dot + suffix.lower() in IMAGE_SUFFIXES:
        text = stem
    return re.sub(r"^'?0*(\d+)([.,]0+)?$", r"\1", text)
