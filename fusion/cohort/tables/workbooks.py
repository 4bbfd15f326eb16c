"""Reads the sheets of an .xlsx workbook, with their merged cells and formulas."""

from __future__ import annotations

import posixpath
import re
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from fusion.cohort.tables.cells import Lines, StoredNumber, Unreadable
from fusion.spelling import BLANKS, normalise_name

_MERGED_RANGE = re.compile(rb"<(?:\w+:)?mergeCell\s[^>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_FIXED_DECIMALS = re.compile(r"0\.(0+)")


class Merge(NamedTuple):
    """A range of merged cells, by the rows' numbers and the columns' positions."""

    rows: range
    columns: range


@dataclass(frozen=True)
class Worksheet:
    lines: Lines
    """The rows, all of one width. A merged cell's value is in its first column, in each of its
    rows.
    """
    merges: list[Merge]


def read_worksheets(
    path: Path, keep: Callable[[Iterable[tuple[int, list[str]]]], Lines]
) -> dict[str, Worksheet]:
    """Read each sheet that is not empty. `keep` chooses the lines that have content."""
    with ZipFile(path) as archive:
        merges, never_calculated = _read_layout(archive)
    sheets: dict[str, Lines] = {}
    for title, rows in _rows(path, saved_values=False):
        sheets[title] = keep(_read_lines(rows))
    formulas = {title: found for title, lines in sheets.items() if (found := _formulas(lines))}
    for title, rows in _rows(path, saved_values=True) if formulas else ():
        if title in formulas:
            _use_saved_values(sheets[title], formulas[title], rows, never_calculated)
            sheets[title] = keep(sheets[title])
    return {title: _unmerge(lines, merges[title]) for title, lines in sheets.items() if lines}


def with_one_header(sheet: Worksheet, start: int, name_groups: bool) -> Lines:
    """Return the lines from the header on, with a header of merged cells made into one row.

    A group's name comes before its columns' names where those alone would repeat, as in `CT_mean`
    and `PET_mean`, unless `name_groups` is false.
    """
    lines = sheet.lines
    if start + 1 < len(lines) and _continues_header(sheet, start):
        start += 1
    number, header = lines[start][0], _spread(sheet, start)
    if start and any(lines[start - 1][0] in merge.rows for merge in sheet.merges):
        groups = _spread(sheet, start - 1)
        if len(set(filter(None, groups))) > 1:  # Otherwise it is a title.
            counts = Counter(filter(None, header))
            repeats = name_groups and max(counts.values(), default=0) > 1
            header = [
                f"{group}_{name}" if repeats and group and name and group != name else name or group
                for group, name in zip(groups, header, strict=True)
            ]
    return [(number, header), *lines[start + 1 :]]


def cell_reference(line: int, column: int) -> str:
    """Return a cell's name, such as B7."""
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column + 1)}{line}"


def _rows(path: Path, saved_values: bool) -> Iterator[tuple[str, Iterable[tuple[Any, ...]]]]:
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings():
        # It warns of the styles and validations that it would lose if it saved the workbook.
        warnings.filterwarnings("ignore", module="openpyxl")
        for sheet in load_workbook(file, read_only=True, data_only=saved_values).worksheets:
            sheet.reset_dimensions()  # Some writers state a size that cuts rows off.
            yield sheet.title, sheet.iter_rows()


def _read_layout(archive: ZipFile) -> tuple[dict[str, list[Merge]], bool]:
    """Return each sheet's merged ranges, and whether the workbook asks to be calculated.

    openpyxl's streaming reader gives neither.
    """
    from openpyxl.utils import range_boundaries

    def related(part: str) -> dict[str, str]:
        folder, name = posixpath.split(part)
        links = ElementTree.fromstring(archive.read(posixpath.join(folder, f"_rels/{name}.rels")))
        return {
            link.attrib[by]: posixpath.join(folder, link.attrib["Target"]).lstrip("/")
            for link in links
            for by in ("Id", "Type")
        }

    main = next((to for kind, to in related("").items() if kind.endswith("/officeDocument")), "")
    book, parts = ElementTree.fromstring(archive.read(main)), related(main)
    merges = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for name, value in sheet.items() if name.endswith("}id")), "")
        ranges = _MERGED_RANGE.findall(archive.read(parts[link])) if link else []
        merges[sheet.attrib["name"]] = [
            Merge(range(top, bottom + 1), range(left - 1, right))
            for left, top, right, bottom in (range_boundaries(each.decode()) for each in ranges)
        ]
    requests = (each.get("fullCalcOnLoad") for each in book.iterfind("{*}calcPr"))
    return merges, any(request in ("1", "true") for request in requests)


def _read_lines(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number and cells. Each cell that an array formula fills is a formula."""
    from openpyxl.utils import range_boundaries
    from openpyxl.worksheet.formula import ArrayFormula

    arrays: list[tuple[Any, str]] = []
    for number, row in enumerate(rows, start=1):
        cells = [*map(_cell_text, row)]
        for cell, text in zip(row, cells, strict=True):
            if type(cell.value) is ArrayFormula:
                arrays.append((range_boundaries(cell.value.ref), text))
        arrays = [(bounds, formula) for bounds, formula in arrays if number <= bounds[3]]
        for (left, _, right, _), formula in arrays:
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [formula] * (right - left + 1)
        yield number, cells


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "f":
        return Unreadable.because(
            "holds a formula whose value was never saved. Open the workbook in a spreadsheet "
            "program, recalculate it and save it.",
            getattr(value, "text", None) or str(value),
        )
    if type(value) not in (int, float):
        return str(value)
    shown = cell.number_format or ""
    if abs(value) < 1e15 and value == int(value):  # An identifier may be shown as 007.
        return StoredNumber(str(int(value)).zfill(len(shown) if set(shown) == {"0"} else 0))
    if decimals := _FIXED_DECIMALS.fullmatch(shown):  # An identifier may also be shown as 1.10.
        padded = f"{value:.{len(decimals[1])}f}"
        return StoredNumber(padded if float(padded) == value else value)
    return StoredNumber(value)


def _formulas(lines: Lines) -> dict[int, list[int]]:
    """Return the columns that hold formulas, by the number of their row."""
    found = {n: [at for at, c in enumerate(cells) if type(c) is Unreadable] for n, cells in lines}
    return {number: columns for number, columns in found.items() if columns}


def _use_saved_values(
    lines: Lines,
    formulas: dict[int, list[int]],
    rows: Iterable[tuple[Any, ...]],
    never_calculated: bool,
) -> None:
    saved = {
        (number, column): _cell_text(row[column])
        for number, row in enumerate(rows, start=1)
        for column in formulas.get(number, ())
        # The type "str" marks a formula that was calculated, and gave empty text.
        if column < len(row) and (row[column].value is not None or row[column].data_type == "str")
    }
    # XlsxWriter, which pandas uses, saves 0 for every formula and asks for a calculation.
    calculated = {column for (_, column), text in saved.items() if text.strip("0")}
    cells = dict(lines)
    for (number, column), text in saved.items():
        if column in calculated or not never_calculated:
            cells[number][column] = text


def _unmerge(lines: Lines, merges: list[Merge]) -> Worksheet:
    width, numbers = max(len(cells) for _, cells in lines), [number for number, _ in lines]
    lines = [(number, [*cells, *[""] * (width - len(cells))]) for number, cells in lines]
    for merge in merges:
        first, column = merge.rows[0], merge.columns[0]
        covered = lines[bisect_left(numbers, first) : bisect_right(numbers, merge.rows[-1])]
        if not covered or column >= width:
            continue
        value = covered[0][1][column] if covered[0][0] == first else ""
        beside = ""
        if normalise_name(value) not in BLANKS:
            beside = Unreadable.because(
                f"is merged with {cell_reference(first, column)}, which is in another column. "
                "Unmerge them, and give each column its own value."
            )
        for _, cells in covered:
            for at in range(column, min(merge.columns.stop, width)):
                cells[at] = value if at == column else beside
    return Worksheet(lines, merges)


def _continues_header(sheet: Worksheet, start: int) -> bool:
    """Whether the line under a header holds the names of the columns in its groups."""
    (number, _), (next_number, below) = sheet.lines[start : start + 2]
    merges = [merge for merge in sheet.merges if number in merge.rows]
    if any(next_number in merge.rows for merge in merges):
        return True
    names = [cell for merge in merges for cell in below[merge.columns[0] : merge.columns.stop]]
    has_numbers = any(isinstance(cell, StoredNumber) for cell in below)
    return bool(names) and all(names) and not has_numbers and not all(below)


def _spread(sheet: Worksheet, position: int) -> list[str]:
    """Return a line of headers, with each merged one over all of its columns that hold data."""
    number, cells = sheet.lines[position]
    headers = [cell.strip() for cell in cells]
    for merge in sheet.merges:
        for column in merge.columns[1:] if number in merge.rows else ():
            if column < len(cells) and any(row[column] for _, row in sheet.lines[position + 1 :]):
                headers[column] = headers[merge.columns[0]]
    return headers
