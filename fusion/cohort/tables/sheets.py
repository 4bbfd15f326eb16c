"""Reads a table's cells as text, however the table was saved."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from fusion.cohort.tables.cells import Lines, cell_problem
from fusion.cohort.tables.formats import TableFormats, installed_formats
from fusion.cohort.tables.workbooks import (
    Worksheet,
    cell_reference,
    read_worksheets,
    with_one_header,
)
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import TableFormat
from fusion.spelling import BLANKS, normalise_name, with_hyphens
from fusion.storage import without_apostrophe

MOST_ROWS = 1_000_000
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".csv.gz", ".tsv.gz")
_SEPARATORS = ",;\t|"
_LINES_SURVEYED = 40
_TOTALS = ("total", "totals", "grand total", "sum")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")
_MARK = re.compile(r"[*†‡§]+\s*[^\W\d_]{3}")
"""The start of a footnote."""
_DAMAGE = (OSError, EOFError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile, zlib.error)


class Origin(NamedTuple):
    """The column of a file from which a joined column of the manifest has its cells."""

    sheet: Sheet
    column: int
    rows: Mapping[int, int]
    """That file's row for each of the manifest's `lines` that it has one for."""


@dataclass(frozen=True)
class Sheet:
    path: Path
    headers: list[str]
    """The headers as pandas names them: a second "x" is "x.1". That of an unnamed column is
    empty.
    """
    lines: list[int]
    """Each row's number in the file, from 1."""
    columns: list[tuple[str, ...]]
    separator: str
    """The character between the cells of a text file. It is empty for a workbook."""
    repeated: frozenset[str]
    format: TableFormat | None
    """The format of the tool that exported the table, if one is recognised."""
    title: str = ""
    """The name of the worksheet, where several of one workbook are read."""
    origins: Mapping[int, Sequence[Origin]] = field(default_factory=dict)
    """Where each column comes from that further tables have added or filled in."""
    conflicts: Mapping[int, str] = field(default_factory=dict)
    """A message for each column on which two files disagree. It matters if the column is used."""

    @property
    def name(self) -> str:
        """The file's name, with that of the worksheet where it matters."""
        return self.path.name + (f" (sheet '{self.title}')" if self.title else "")

    @property
    def location(self) -> str:
        """The `name`, with the file's folder."""
        return str(self.path).removesuffix(self.path.name) + self.name

    def place(self, row: int) -> str:
        return f"{self.location}, row {self.lines[row]}"

    def source(self, row: int, column: int) -> tuple[Sheet, int, int] | None:
        """Return the sheet, the row and the column in which a cell was typed.

        There is none for a joined column whose table has no row for this one.
        """
        if column not in self.origins:
            return self, row, column
        line = self.lines[row]
        found = [(o.sheet, o.rows[line], o.column) for o in self.origins[column] if line in o.rows]
        filled = (each for each in found if not is_blank(each[0].columns[each[2]][each[1]]))
        return next(filled, found[0] if found else None)

    def home(self, column: int) -> Sheet:
        """Return the first sheet that has a column, which is this one unless it was joined."""
        return self.origins[column][0].sheet if column in self.origins else self

    def is_joined(self, column: int) -> bool:
        return self.home(column).location != self.location

    def describe(self, column: int) -> str:
        header = self.headers[column]
        return f"the column '{header}'" if header else f"the unnamed column {column + 1}"

    def cell_place(self, row: int, column: int) -> str:
        if (source := self.source(row, column)) is None:
            return f"{self.place(row)}, for which {self.home(column).name} has no row"
        sheet, row, column = source
        cell = "" if sheet.separator else f" (cell {cell_reference(sheet.lines[row], column)})"
        return f"{sheet.place(row)}, column '{sheet.headers[column]}'{cell}"

    def cell_problems(self, column: int) -> list[str]:
        """Return a message for a column's first error, unsaved formula or doubtful merge,
        if any, or for the files that disagree on it.
        """
        if column in self.conflicts:
            return [self.conflicts[column]]
        cells = self.columns[column]
        rows = [row for row, cell in enumerate(cells) if cell_problem(cell)]
        if not rows:
            return []
        message = f"{self.cell_place(rows[0], column)} {cell_problem(cells[rows[0]])}"
        sources = filter(None, (self.source(row, column) for row in rows))
        if others := [*dict.fromkeys(sheet.lines[row] for sheet, row, _ in sources)][1:]:
            message += f" That column has such cells in these rows too: {listed(others, 5)}."
        return [message]

    def find(self, name: str) -> int | None:
        """Return the column with this header, or else the one that the exporting tool has for this
        role.
        """
        found = self.headed(name)
        return self.exported(name) if found is None else found

    def exported(self, role: str) -> int | None:
        """Return the column in which the exporting tool names the sample or the patch."""
        header = None
        if self.format and role == "sample":
            header = self.format.sample_column(self.headers)
        elif self.format and role == "patch":
            header = self.format.object_column(self.headers)
        return self.headers.index(header) if header else None

    def headed(self, name: str) -> int | None:
        """Return the column with this header, whatever its case and spacing."""
        alike = self._columns_by_header.get(normalise_header(name), [])
        for same in (str.strip, normalise_name, normalise_header):
            found = [at for at in alike if same(self.headers[at]) == same(name)]
            if len(found) > 1 or (found and self._has_differing_twin(found[0])):
                raise InputError(
                    f"{self.path} has several columns called '{name}'. Rename all but one."
                )
            if found:
                return found[0]
        return None

    @cached_property
    def _columns_by_header(self) -> dict[str, list[int]]:
        """The columns under each header, whatever its case and spacing."""
        alike: dict[str, list[int]] = {}
        for at, header in enumerate(self.headers):
            alike.setdefault(normalise_header(header), []).append(at)
        return alike

    def _has_differing_twin(self, column: int) -> bool:
        """Whether a column's header is repeated, so that it is unclear which column is meant.

        Identical copies are accepted in a tool's export, which may have a column of metadata twice.
        """
        header = self.headers[column]
        twins = (at for at, name in enumerate(self.headers) if name.rpartition(".")[0] == header)
        return header in self.repeated and not (
            self.format and all(self.columns[at] == self.columns[column] for at in twins)
        )

    def require(self, name: str, role: str) -> int:
        if (found := self.find(name)) is None:
            remedy = nearest(name, filter(None, self.headers))
            tables = " and its further tables have" if self.origins else " has"
            raise InputError(f"{self.path}{tables} no {role} column '{name}'. {remedy}")
        return found

    def texts(self, column: int) -> list[str]:
        return [without_apostrophe(cell.strip()) for cell in self.columns[column]]

    def cells(self, column: int) -> list[str]:
        """Return a column's text as `texts` does, but keep a workbook's numbers as
        `StoredNumber`s.
        """
        if self.separator and column not in self.origins:
            return self.texts(column)
        pairs = zip(self.columns[column], self.texts(column), strict=True)
        return [cell if cell == text else text for cell, text in pairs]


def is_blank(cell: str) -> bool:
    return normalise_name(cell) in BLANKS and not cell_problem(cell)


def read_sheet(path: Path, expected: Iterable[str] = (), conventions: int | None = None) -> Sheet:
    """Read a delimited text file or a workbook. `expected` headers help to find the table."""
    wanted, formats = set(map(normalise_header, expected)), installed_formats(conventions)
    separator, worksheets = _read_file(path)
    chosen = _choose_worksheet(path, worksheets, wanted, formats)
    return _find_table(path, separator, chosen, wanted, conventions)


def read_every_sheet(
    path: Path, expected: Iterable[str], conventions: int | None
) -> list[Sheet | InputError]:
    """Read each worksheet as `read_sheet` reads one. One that holds no table gives its error."""
    wanted = set(map(normalise_header, expected))
    separator, worksheets = _read_file(path)
    if len(worksheets) < 2:
        only = next(iter(worksheets.values()), Worksheet([], []))
        return [_find_table(path, separator, only, wanted, conventions)]
    found: list[Sheet | InputError] = []
    for title, worksheet in worksheets.items():
        try:
            sheet = _find_table(path, separator, worksheet, wanted, conventions)
            found.append(replace(sheet, title=title))
        except InputError as error:
            found.append(InputError(f"In the sheet '{title}': {error}"))
    return found


def _read_file(path: Path) -> tuple[str, dict[str, Worksheet]]:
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


def _find_table(
    path: Path, separator: str, worksheet: Worksheet, wanted: set[str], conventions: int | None
) -> Sheet:
    """Return the table among a worksheet's lines, without the titles and notes around it."""
    lines, formats = worksheet.lines, installed_formats(conventions)
    start = _header_position(lines, wanted, formats)
    above = [cell.strip() for cell in lines[start - 1][1]] if start else []
    if not separator and lines:
        lines = with_one_header(worksheet, start, name_groups=conventions != 1)
    else:
        lines = lines[start:]
    if all(cells == lines[0][1] for _, cells in lines):
        raise InputError(f"{path} has no rows. It needs a header, and then one row a sample.")
    header = [without_apostrophe(cell.strip()) for cell in lines[0][1]]
    body = [(number, cells) for number, cells in lines[1:] if cells != lines[0][1]]
    # Between commas, a cell too many in every row is more likely a decimal comma.
    if separator not in ("", ",") and _has_row_names(header, body):
        header.insert(0, "")
    table_format = formats.recognise(header)
    if table_format and len(above) == len(header) and all(above):
        header = list(table_format.merge_headers(above, header))
    width = max(at for at, name in enumerate(header) if name) + 1
    body = _without_footnotes(body) if width > 1 else body
    body = body[:-1] if _ends_in_totals(body) else body
    if width < len(header) and all(len(cells) == len(header) for _, cells in body):
        # Remarks are often typed beside a table. A number there may be a row that has slipped.
        beside = [(at, row[at]) for _, row in body for at in range(width, len(row)) if row[at]]
        if beside and not any(_NUMBER.fullmatch(cell) for _, cell in beside):
            width = max(beside)[0] + 1
    if odd := [n for n, cells in body if len(cells) < width or "".join(cells[width:]).strip()]:
        raise InputError(
            f"{path}, row {listed(odd, 5)}: the cells do not match the header's {width} columns. "
            "Add or remove separators, and put quotes round any cell that contains one."
        )
    seen: Counter[str] = Counter()
    headers = []
    for name in header[:width]:
        headers.append(f"{name}.{seen[name]}" if name and seen[name] else name)
        seen[name] += 1
    columns = list(islice(zip(*(cells for _, cells in body), strict=False), width))
    repeated = frozenset(name for name, count in seen.items() if count > 1)
    numbers = [number for number, _ in body]
    return Sheet(path, headers, numbers, columns or [()] * width, separator, repeated, table_format)


def _has_row_names(header: Sequence[str], body: Lines) -> bool:
    """Whether each row starts with a name that has no header, as R's write.table saves them."""
    return (
        len(body) > 1
        and all(len(cells) == len(header) + 1 for _, cells in body)
        and 2 * sum(bool(cells[-1].strip()) for _, cells in body) > len(body)
        and len({cells[0] for _, cells in body}) == len(body)
    )


def _without_footnotes(body: Lines) -> Lines:
    """Cut off the sentences under a table, and a heading such as "Notes" that is set apart."""
    end = len(body)
    while end > 1 and not "".join(body[end - 1][1][1:]).strip():
        end -= 1
    if end == len(body):
        return body
    longest = max(2, *(len(cells[0].split()) for _, cells in body[:end]))
    texts = {at: body[at][1][0].strip() for at in range(end, len(body))}
    sentences = [
        at for at, text in texts.items() if len(text.split()) > longest or _MARK.match(text)
    ]
    if not sentences:
        return body
    after_gaps = [at for at in range(end, len(body)) if body[at][0] > body[at - 1][0] + 1]
    return body[: min(sentences + after_gaps)]


def _ends_in_totals(body: Lines) -> bool:
    """Whether the last row holds totals. With a continuous label, it would pass for a subject."""
    if len(body) < 2 or normalise_name(body[-1][1][0]) not in _TOTALS:
        return False
    # The word may also be a value, as in a column of "total" and "partial", which holds no names.
    *others, last = (normalise_name(cells[0]) for _, cells in body)
    names = len(set(others)) == len(others) or any(letter.isdigit() for letter in others[0])
    return names and last not in others


def normalise_header(name: str) -> str:
    return with_hyphens(normalise_name(name.replace("_", " ")))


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
            widths = [len(cells) for _, cells in islice(parse(separator), _LINES_SURVEYED)]
        except InputError:
            return 0, False, 0
        counts = Counter(width for width in widths if width > 1).most_common(1)
        width, rows = counts[0] if counts else (1, 0)
        return rows, separator != ",", width  # Commas also occur inside numbers and text.

    fits = {each: fit(each) if each in text else (0, each != ",", 1) for each in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    return separator if fits[separator][0] else ",", _keep_filled_lines(
        path, parse(separator, True)
    )


def _choose_worksheet(
    path: Path, sheets: Mapping[str, Worksheet], wanted: set[str], formats: TableFormats
) -> Worksheet:
    if len(sheets) == 1:
        return next(iter(sheets.values()))

    def matches(name: str) -> tuple[int, bool]:
        lines = sheets[name].lines
        header = lines[_header_position(lines, wanted, formats)][1]
        return len(wanted & set(map(normalise_header, header))), len(lines) > 1 and len(header) > 1

    best = [name for name in sheets if matches(name) == max(map(matches, sheets))]
    if len(best) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listed(best)}. "
            "Save the one to use as a file of its own. Beside a manifest, --table joins them all."
        )
    return sheets[best[0]] if best else Worksheet([], [])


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


def _header_position(lines: Lines, wanted: set[str], formats: TableFormats) -> int:
    """Return the position of the header among the lines.

    It is the first line to name the most expected columns, or else the first full line.
    """
    top = [cells for _, cells in lines[:_LINES_SURVEYED]]
    # R and pandas leave the header of the row names empty.
    filled = [
        len(cells) if all(cells[1:]) else sum(map(bool, map(str.strip, cells))) for cells in top
    ]
    if not top:
        return 0
    if len(top) > 1 and formats.recognise(top[1]) and not formats.recognise(top[0]):
        return 1
    usual = mode(map(len, top))
    most = max(count for count, cells in zip(filled, top, strict=True) if len(cells) == usual)
    # Of two columns, one without a header leaves the header only half full.
    halves = [at for at, cells in enumerate(top) if len(cells) == most == 2 and filled[at]]
    full = [at for at, count in enumerate(filled) if count >= most * 0.6 or at in halves]
    named = [_count_named(top[at], wanted) for at in full]
    if max(named):
        return full[named.index(max(named))]
    widest = next(at for at in full if filled[at] >= most - (not top[at][0].strip()))
    # A column without a header makes a row of numbers fuller than the header above it.
    worded = [at for at in full if at <= widest and not any(map(_NUMBER.fullmatch, top[at]))]
    return max(worded, key=filled.__getitem__, default=widest)


def _count_named(cells: Sequence[str], wanted: set[str]) -> int:
    line = normalise_header(
        " ".join(cells)
    )  # One search of the whole line passes over rows of numbers.
    return (
        len(wanted.intersection(map(normalise_header, cells)))
        if any(n in line for n in wanted)
        else 0
    )
