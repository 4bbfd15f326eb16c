"""Reads a sheet's cells as numbers, in the notation that the sheet uses."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fusion.cohort.tables.cells import StoredNumber, Unreadable
from fusion.cohort.tables.sheets import Origin, Sheet
from fusion.cohort.tables.workbooks import cell_reference
from fusion.errors import InputError, refuse
from fusion.interfaces import Floats
from fusion.spelling import BLANKS, NOT_KNOWN, normalise_name

_MINUS = "\N{MINUS SIGN}"
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
"""Matches numbers such as 1,234, in which the mark may separate thousands or decimals."""
_WITHOUT_IMAGINARY_PART = re.compile(r"\((.+)[+-]0j\)")
"""Python writes (0.84+0j) for a real number of a complex type, as some eigenvalues have."""
_NOTATIONS = {
    decimal: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{decimal}]\d*)?(e[+-]?\d+)?"
    )
    for decimal, group in (".,", ",.")
}


def read_numbers(sheet: Sheet, columns: Sequence[int], decimal: str | None = None) -> Floats:
    """Return the cells of `columns` as an array of (rows, columns).

    A blank or infinite value becomes NaN, as does a word such as `unknown`. Other text is refused.
    """
    if sheet.origins.keys().isdisjoint(columns):
        return _read_one_file(sheet, columns, decimal)
    refuse([sheet.conflicts[column] for column in columns if column in sheet.conflicts])
    values = np.full((len(sheet.lines), len(columns)), np.nan)
    for part, places in _split_by_file(sheet, columns):
        numbers = _read_one_file(part, list(places.values()), decimal)
        values[:, list(places)] = np.fmax(values[:, list(places)], numbers)
    return values


def _split_by_file(sheet: Sheet, columns: Sequence[int]) -> Iterator[tuple[Sheet, dict[int, int]]]:
    """Yield each file that joined columns come from, since each has a notation of its own.

    Each file comes as a sheet with the manifest's rows and only the cells that the file gave, and
    with a mapping from positions in `columns` to that sheet's columns.
    """
    rows = range(len(sheet.lines))
    parts: dict[str, tuple[Sheet, dict[int, int]]] = {}
    for place, column in enumerate(columns):
        origins = sheet.origins.get(column) or [
            Origin(sheet, column, dict(zip(sheet.lines, rows, strict=True)))
        ]
        for file, at, its_rows in origins:
            if file.location not in parts:
                lines = [file.lines[its_rows.get(line, 0)] for line in sheet.lines]
                empty = replace(file, lines=lines, columns=[()] * len(file.headers), origins={})
                parts[file.location] = empty, {}
            part, places = parts[file.location]
            cells = sheet.columns[column]
            if len(origins) > 1:
                sources = (sheet.source(row, column) for row in rows)
                pairs = zip(cells, sources, strict=True)
                cells = tuple(cell if each and each[0] is file else "" for cell, each in pairs)
            part.columns[at], places[place] = cells, at
    yield from parts.values()


def _read_one_file(sheet: Sheet, columns: Sequence[int], decimal: str | None) -> Floats:
    mark = decimal or (_decimal_mark(sheet, columns) if sheet.separator else None)
    values = np.empty((len(sheet.lines), len(columns)))
    problems = []
    workbook_marks = cache(lambda: _typed_marks(c for at in columns for c in sheet.columns[at]))
    for place, column in enumerate(columns):
        cells = sheet.columns[column]
        if sheet.separator and mark == "." and "_" not in "".join(cells):
            try:
                values[:, place] = [float(cell or "nan") for cell in cells]
                continue
            except ValueError:
                pass
        if sheet.separator and mark:
            numbers = [to_number(cell, mark) for cell in cells]
        else:
            numbers = _workbook_numbers(sheet, column, mark, workbook_marks)
        words = (row for row, number in enumerate(numbers) if number is None)
        if bad := [row for row in words if not _is_said_unknown(cells[row])]:
            problems += sheet.cell_problems(column) or [_describe_bad_number(sheet, bad, column)]
        else:
            values[:, place] = np.array(numbers, float)
    refuse(problems)
    values[np.isinf(values)] = np.nan
    return values


def _is_said_unknown(cell: str) -> bool:
    return normalise_name(cell) in NOT_KNOWN and not isinstance(cell, Unreadable)


def to_number(cell: str, mark: str) -> float | None:
    """Return a cell's number, NaN if it is blank, or None if it is no number with this decimal
    mark.
    """
    text = normalise_name(cell).replace(_MINUS, "-")
    if text in BLANKS or text.lstrip("+-") in ("inf", "infinity"):
        return np.nan
    if real := _WITHOUT_IMAGINARY_PART.fullmatch(text):
        text = real[1]
    if not _NOTATIONS[mark].fullmatch(text):
        return None
    try:
        return float(re.sub(r"[ ',]" if mark == "." else r"[ '.]", "", text).replace(",", "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Whether a cell is blank, or a number with either decimal mark."""
    return any(to_number(cell, mark) is not None for mark in ".,")


def _describe_bad_number(sheet: Sheet, rows: Sequence[int], column: int) -> str:
    row = rows[0]
    cell = "" if sheet.separator else f" (cell {cell_reference(sheet.lines[row], column)})"
    others = f" Nor are {len(rows) - 1} more in that column." if len(rows) > 1 else ""
    return (
        f"{sheet.place(row)}: '{sheet.columns[column][row]}' in the column "
        f"'{sheet.headers[column]}'{cell} is not a number.{others} Correct or empty the cell, or "
        "leave the column out."
    )


def _workbook_numbers(
    sheet: Sheet, column: int, decimal: str | None, workbook_marks: Callable[[], set[str]]
) -> list[float | None]:
    """Read a workbook's column, in which each number that is stored as text has its own notation.

    If the mark in `1.234` could mean either, the other text in its column decides, and then the
    text in the other columns.
    """
    cells = sheet.columns[column]
    column_marks = cache(lambda: _typed_marks(cells))
    has_fractions = cache(lambda: any(type(c) is StoredNumber and "." in c for c in cells))

    def read(row: int, cell: str) -> float | None:
        if isinstance(cell, StoredNumber):
            return float(cell)
        if isinstance(cell, Unreadable):
            return None
        if not _EITHER.fullmatch(cell.strip()):
            number = to_number(cell, ".")
            return to_number(cell, ",") if number is None else number
        marks = {decimal} if decimal else column_marks() or workbook_marks()
        if not marks and "." in cell and has_fractions():
            marks = {"."}
        if len(marks) != 1:
            raise _doubtful_mark_error(f"{sheet.cell_place(row, column)}: the text '{cell}'")
        return to_number(cell, *marks)

    return [read(row, cell) for row, cell in enumerate(cells)]


def _typed_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks of those numbers stored as text that can be read in only one way."""
    typed = {cell for cell in cells if type(cell) is str}
    return {marks[0] for marks in map(_possible_marks, typed) if len(marks) == 1}


def _possible_marks(cell: str) -> list[str]:
    return [mark for mark in ".," if to_number(cell, mark) is not None]


def _doubtful_mark_error(cell: str) -> InputError:
    return InputError(
        f"{cell} could have three decimals or a thousands separator. "
        'Set decimal = "," or "." under [cohort], or pass --decimal.'
    )


def _decimal_mark(sheet: Sheet, columns: Sequence[int]) -> str:
    """Return the decimal mark of the first number that can be read in only one way."""
    doubtful = None
    for column in columns:
        if "." not in (text := "".join(sheet.columns[column])) and "," not in text:
            continue
        for row, cell in enumerate(sheet.columns[column]):
            if "," not in cell and "." not in cell:
                continue
            if len(marks := _possible_marks(cell)) == 1:
                return marks[0]
            if _EITHER.fullmatch(cell.strip()) and ("," in cell or sheet.separator == ";"):
                doubtful = doubtful or f"{sheet.place(row)}: '{cell}'"
    if doubtful:
        raise _doubtful_mark_error(doubtful)
    return "."
