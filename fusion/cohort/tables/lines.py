"""Reads a text file or a workbook as lines of cells."""

from __future__ import annotations

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from fusion.cohort.tables.cells import Lines
from fusion.cohort.tables.workbooks import (
    Worksheet,
    read_worksheets,
)
from fusion.errors import InputError

MOST_ROWS = 1_000_000
_SEPARATORS = ",;\t|"
LINES_SURVEYED = 40
_DAMAGE = (OSError, EOFError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error)


def read_lines(path: Path) -> tuple[str, dict[str, Worksheet]]:
    """Return the separator, and the lines of each worksheet. A text file counts as one of those."""
    if path.is_dir():
        raise InputError(
            f"{path} is a folder, and cannot be read as a table. Name a manifest or a study.toml; "
            "`fusion init` proposes both."
        )
    try:
        if path.suffix.lower() == ".xlsx":
            return "", read_worksheets(path, partial(_keep_filled_lines, path))
        separator, lines = _text_lines(path)
        return separator, {"": Worksheet(lines, [])}
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check the path and the file.") from None


def _text_lines(path: Path) -> tuple[str, Lines]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
        text = file.read()
    if "\0" in text:
        raise UnicodeDecodeError("utf-8", b"", 0, 0, "NUL")

    def parse(separator: str, strict: bool = False) -> Iterable[tuple[int, list[str]]]:
        stream, line = io.StringIO(text, newline=""), 0
        rows = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for line, cells in enumerate(rows, start=1):
                yield line, cells
        except csv.Error as error:  # Unchecked, a stray quote swallows the rows after it.
            raise InputError(
                f"{path}, row {line + 1}: {error}. Close or remove the quotation mark in that row."
            ) from None

    def fit(separator: str) -> tuple[int, bool, int]:
        try:
            widths = [len(cells) for _, cells in islice(parse(separator), LINES_SURVEYED)]
        except InputError:
            return 0, False, 0
        counts = Counter(width for width in widths if width > 1).most_common(1)
        width, rows = counts[0] if counts else (1, 0)
        return rows, separator != ",", width  # Commas also occur inside numbers and text.

    fits = {each: fit(each) if each in text else (0, each != ",", 1) for each in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    lines = _keep_filled_lines(path, parse(separator, True))
    return separator if fits[separator][0] else ",", lines


def _keep_filled_lines(path: Path, lines: Iterable[tuple[int, list[str]]]) -> Lines:
    """Return the lines that are not empty, a comment or a horizontal rule."""
    kept = list(islice((line for line in lines if _has_content(line[1])), MOST_ROWS + 2))
    if len(kept) > MOST_ROWS + 1:
        raise InputError(f"{path} has more than the limit of {MOST_ROWS:,} rows. Split the study.")
    return kept


def _has_content(cells: Sequence[str]) -> bool:
    if cells and cells[0].startswith("#") and not any(cells[1:]):
        return False
    return any(cell.strip().strip("-=") for cell in cells)
