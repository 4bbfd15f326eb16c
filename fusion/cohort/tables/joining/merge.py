"""Adds the columns of a further table to a manifest's sheet, once their rows have been matched."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isclose

from fusion.cohort.manifest.classes import class_names
from fusion.cohort.tables.cells import StoredNumber, cell_problem
from fusion.cohort.tables.numbers import to_number
from fusion.cohort.tables.sheets import Origin, Sheet, is_blank
from fusion.errors import InputError


def merge_columns(
    sheet: Sheet, table: Sheet, columns: Iterable[int], rows: Mapping[int, int]
) -> Sheet:
    """Return `sheet` with the `columns` of `table`, which has the `rows` for some of its own.

    A column that both have becomes one, in which each fills the other's gaps. If they disagree, the
    column is refused wherever it is used.
    """
    headers, cells = list(sheet.headers), list(sheet.columns)
    origins, conflicts = dict(sheet.origins), dict(sheet.conflicts)
    by_line = {sheet.lines[ours]: theirs for ours, theirs in rows.items()}
    own_rows = {line: row for row, line in enumerate(sheet.lines)}
    order = [rows.get(row, -1) for row in range(len(sheet.lines))]
    merged: set[int] = set()
    for column in columns:
        header, origin = " ".join(table.headers[column].split()), Origin(table, column, by_line)
        added = tuple(map((*table.columns[column], "").__getitem__, order))
        at = _find_column(sheet, header)
        if at is None or at in merged:
            at = len(headers)
            headers.append(header)
            cells.append(added)
            origins[at] = [origin]
        else:
            merged.add(at)
            if conflict := _describe_conflict(sheet, at, table, column, rows):
                conflicts.setdefault(at, conflict)
            pairs = zip(cells[at], added, strict=True)
            cells[at] = tuple(
                new if is_blank(old) and not is_blank(new) else old for old, new in pairs
            )
            origins[at] = [*origins.get(at, [Origin(sheet, at, own_rows)]), origin]
        if table.headers[column] in table.repeated:
            conflicts[at] = (
                f"{table.location} has several columns called '{header}'. Rename all but one."
            )
    return replace(sheet, headers=headers, columns=cells, origins=origins, conflicts=conflicts)


def _find_column(sheet: Sheet, header: str) -> int | None:
    try:
        return sheet.headed(header)
    except InputError:  # There are several already, which is refused if they are asked for.
        return None


def _describe_conflict(
    sheet: Sheet, at: int, table: Sheet, column: int, rows: Mapping[int, int]
) -> str:
    """Return a message on the first row in which two columns disagree, or "" if there is none."""
    ours, theirs = sheet.columns[at], table.columns[column]
    differing = [row for row in rows if not _agree(ours[row], theirs[rows[row]])]
    if not differing:
        return ""
    row, others = differing[0], len(differing) - 1
    more = f", and they differ for {others:,} more of the manifest's rows" if others else ""
    return (
        f"Two tables disagree on the column '{sheet.headers[at]}': {sheet.cell_place(row, at)} "
        f"has '{ours[row].strip()}', but {table.cell_place(rows[row], column)} has "
        f"'{theirs[rows[row]].strip()}'{more}. Correct one, or rename one of the two columns."
    )


def _agree(one: str, other: str) -> bool:
    """Whether two cells hold the same word or the same number, or one of them nothing."""
    if one == other or is_blank(one) or is_blank(other):
        return True
    if cell_problem(one) or cell_problem(other):
        return False
    same_number = any(isclose(a, b) for a in _readings(one) for b in _readings(other))
    return same_number or len(set(class_names([one, other]))) == 1


def _readings(cell: str) -> list[float]:
    numbers = (to_number(cell, mark) for mark in ("." if isinstance(cell, StoredNumber) else ".,"))
    return [number for number in numbers if number is not None]
