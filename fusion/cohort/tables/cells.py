"""Defines subclasses of `str` for cells, which keep what a workbook knew besides the text."""

import re
from typing import Self

Lines = list[tuple[int, list[str]]]
"""Rows of cells, each with its number in the file."""

# Spreadsheets translate their errors: #VALUE! is #WERT! in German and #¡VALOR! in Spanish.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/.]*[!?]|#(NV|N/[BD])|#{3,}|Err:\d{3}")


class StoredNumber(str):
    """A cell that a workbook holds as a number. Its text has a decimal point in any country."""


class Unreadable(str):
    """A workbook's cell whose value is not known. It matters only if its column is used."""

    problem: str

    @classmethod
    def because(cls, problem: str, text: str = "") -> Self:
        cell = cls(text)
        cell.problem = problem
        return cell


def cell_problem(cell: str) -> str | None:
    """Return why a cell has no usable value and what to do, or None for an ordinary cell."""
    if isinstance(cell, Unreadable):
        return cell.problem
    if _SPREADSHEET_ERROR.fullmatch(cell.strip()):
        return f"holds the spreadsheet error {cell.strip()}. Correct it, or empty the cell."
    return None
