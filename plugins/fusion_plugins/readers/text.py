"""Reads matrices of numbers in plain text."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError, Reader, as_image, check_size

if TYPE_CHECKING:
    from xarray import DataArray

BY_CONTENT = (".txt", ".dat")
"""Files with these suffixes are as often notes or tables, so only their content decides."""
SNIFFED = 2**18
ENCODING = "utf-8-sig"


class Text(Reader):
    """A text file with a line for each row, as SPCImage, ImageJ and `numpy.savetxt` write it."""

    suffixes = (".asc",)
    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        try:
            return as_image(_matrix(_lines(path.read_text(ENCODING))), ("y", "x"))
        except UnicodeDecodeError as error:
            raise InputError("It is not UTF-8 text. Save it as UTF-8 or ASCII.") from error
        except InputError:
            raise
        except ValueError as error:
            raise InputError(
                f"It is truncated, or not a matrix of numbers ({str(error).split(';')[0]}). "
                "Save rows of equal length, with no header or row names."
            ) from error

    def recognises(self, path: Path) -> bool:
        if path.suffix.lower() not in BY_CONTENT:
            return False
        try:
            with path.open(encoding=ENCODING) as file:
                first = _lines(file.read(SNIFFED))[:1]
            _matrix(first * 2)
        except (OSError, ValueError):
            return False
        return True


def _lines(text: str) -> list[str]:
    lines = text.splitlines()
    return [row for line in lines if (row := line.strip().rstrip(",;")) and row[0] != "#"]


def _matrix(lines: list[str]) -> NDArray[np.float64]:
    if len(lines) < 2:
        raise ValueError("it has fewer than two rows")
    first = lines[0]
    spaced = re.search(r"[^,\s]\s+[^,\s]", first)
    delimiter = ";" if ";" in first else None if spaced else ","
    if (columns := len(first.split(delimiter))) < 2:
        raise ValueError("its first row has one value")
    check_size((len(lines), columns))
    if delimiter != ",":
        lines = [line.replace(",", ".") for line in lines]
    return np.loadtxt(lines, delimiter=delimiter, ndmin=2)
