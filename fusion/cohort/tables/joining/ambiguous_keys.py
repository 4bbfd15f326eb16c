"""Handles keys that could match rows in two ways, as when a program has dropped their zeros."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from fusion.cohort.tables.cells import StoredNumber
from fusion.cohort.tables.joining.join_keys import Key
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed
from fusion.spelling import normalise_name


def check_unambiguous(sheet: Sheet, found: Key) -> None:
    """Refuse a key that fits two identifiers, or whose lost zeros leave two ways to match it."""
    if found.alternative:
        one, other = (each.header or each.role for each in (found.identifier, found.alternative))
        raise InputError(
            f"{sheet.location}: {sheet.describe(found.column)} could hold the manifest's '{one}' "
            f"or its '{other}'. Give it the header of the one that it holds."
        )
    theirs = _spellings(found.cells, found.theirs)
    ours = _spellings(found.identifier.cells, found.ours)
    for name in sorted(name for side in (theirs, ours) for name in side if len(side[name]) > 1):
        if name in theirs and name in ours and theirs[name] != ours[name]:
            raise _lost_zeros_error(sheet, found, theirs[name], ours[name])
    # A workbook turns the code 1.10 into the number 1.1.
    if code := _shortened_code(found.cells, found.identifier.cells):
        raise _lost_zeros_error(sheet, found, [code.rstrip("0")], [code])
    if code := _shortened_code(found.identifier.cells, found.cells):
        raise _lost_zeros_error(sheet, found, [code], [code.rstrip("0")])


def exact_names(found: Key) -> tuple[list[str], list[str]]:
    """Return both sides' names, with `001` and `1` kept apart where both sides have both."""
    several = {
        name for name, each in _spellings(found.cells, found.theirs).items() if len(each) > 1
    }
    theirs, ours = (
        [
            normalise_name(cell) if name in several else name
            for cell, name in zip(cells, names, strict=True)
        ]
        for cells, names in ((found.cells, found.theirs), (found.identifier.cells, found.ours))
    )
    return theirs, ours


def _shortened_code(cells: Sequence[str], codes: Sequence[str]) -> str | None:
    """Return a code, such as 1.10, that `cells` hold only as the number 1.1, if there is one."""
    stored = {cell for cell in cells if isinstance(cell, StoredNumber) and "." in cell}
    absent = set(codes) - set(cells) if stored else ()
    return min((code for code in absent if code.rstrip("0") in stored), default=None)


def _spellings(cells: Sequence[str], names: Sequence[str]) -> dict[str, set[str]]:
    """Return the ways in which each whole number is spelt."""
    spellings: dict[str, set[str]] = {}
    for cell, name in zip(cells, names, strict=True):
        if name.isdecimal():
            spellings.setdefault(name, set()).add(normalise_name(cell))
    return spellings


def _lost_zeros_error(
    sheet: Sheet, found: Key, theirs: Collection[str], ours: Collection[str]
) -> InputError:
    return InputError(
        f"{sheet.location}: {sheet.describe(found.column)} has {listed(sorted(theirs))} where "
        f"the manifest has {listed(sorted(ours))}. Zeros may have been lost, so it is not clear "
        "which rows belong together. Spell the identifiers alike in both files, as text."
    )
