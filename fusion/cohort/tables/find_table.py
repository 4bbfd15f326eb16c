"""Finds the table among a file's lines: its worksheet, its header, and where its rows end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from statistics import mode

from fusion.cohort.tables.cells import Lines
from fusion.cohort.tables.formats import TableFormats, installed_formats
from fusion.cohort.tables.lines import LINES_SURVEYED
from fusion.cohort.tables.sheets import Sheet
from fusion.cohort.tables.workbooks import (
    Worksheet,
    with_one_header,
)
from fusion.errors import InputError, listed
from fusion.spelling import normalise_header, normalise_name
from fusion.storage import without_apostrophe

_TOTALS = ("total", "totals", "grand total", "sum")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d([eE][+-]?\d+)?\s*")
_MARK = re.compile(r"[*†‡§]+\s*[^\W\d_]{3}")
"""The start of a footnote."""


def choose_worksheet(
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


def find_table(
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


def _header_position(lines: Lines, wanted: set[str], formats: TableFormats) -> int:
    """Return the position of the header among the lines.

    It is the first line to name the most expected columns, or else the first full line.
    """
    top = [cells for _, cells in lines[:LINES_SURVEYED]]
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
    # One search of the whole line passes over rows of numbers.
    line = normalise_header(" ".join(cells))
    if not any(name in line for name in wanted):
        return 0
    return len(wanted.intersection(map(normalise_header, cells)))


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
