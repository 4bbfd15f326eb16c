"""A table's cells as text, with the file and the place that each came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fusion.cohort.tables.cells import cell_problem
from fusion.cohort.tables.workbooks import (
    cell_reference,
)
from fusion.errors import InputError, listed, nearest
from fusion.interfaces import TableFormat
from fusion.spelling import BLANKS, normalise_header, normalise_name
from fusion.storage import without_apostrophe

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".csv.gz", ".tsv.gz")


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
        """Return a message on a column's first unusable cell, or on the files that disagree."""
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
