"""Reads a table's cells as text, however the table was saved."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fusion.cohort.tables.find_table import choose_worksheet, find_table
from fusion.cohort.tables.formats import installed_formats
from fusion.cohort.tables.lines import read_lines
from fusion.cohort.tables.sheets import Sheet
from fusion.cohort.tables.workbooks import (
    Worksheet,
)
from fusion.errors import InputError
from fusion.spelling import normalise_header


def read_sheet(path: Path, expected: Iterable[str] = (), conventions: int | None = None) -> Sheet:
    """Read a delimited text file or a workbook. `expected` headers help to find the table."""
    wanted, formats = set(map(normalise_header, expected)), installed_formats(conventions)
    separator, worksheets = read_lines(path)
    chosen = choose_worksheet(path, worksheets, wanted, formats)
    return find_table(path, separator, chosen, wanted, conventions)


def read_every_sheet(
    path: Path, expected: Iterable[str], conventions: int | None
) -> list[Sheet | InputError]:
    """Read each worksheet as `read_sheet` reads one. One that holds no table gives its error."""
    wanted = set(map(normalise_header, expected))
    separator, worksheets = read_lines(path)
    if len(worksheets) < 2:
        only = next(iter(worksheets.values()), Worksheet([], []))
        return [find_table(path, separator, only, wanted, conventions)]
    found: list[Sheet | InputError] = []
    for title, worksheet in worksheets.items():
        try:
            sheet = find_table(path, separator, worksheet, wanted, conventions)
            found.append(replace(sheet, title=title))
        except InputError as error:
            found.append(InputError(f"In the sheet '{title}': {error}"))
    return found
