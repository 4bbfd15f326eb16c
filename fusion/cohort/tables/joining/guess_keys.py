"""Tells from their cells which of a table's other columns hold the manifest's identifiers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from fusion.cohort.tables import identifiers
from fusion.cohort.tables.joining.join_keys import Evidence, Identifier, Key, normalise_identifiers
from fusion.cohort.tables.sheets import Sheet

_LARGE = 1000
"""A measurement does not equal identifiers of this size by chance."""
_FEW_ROWS = 10
_FEWEST_ALIKE = 6
"""Fewer numbers than this can resemble the manifest's names by chance."""


def other_keys(
    sheet: Sheet, columns: Collection[int], known: Sequence[Identifier], with_bare_numbers: bool
) -> tuple[list[Key], list[int]]:
    """Return those of `columns` that match an identifier, and those that look like one but do not.

    A column of the second kind forbids a join by order. Numbers under a header that is not an
    identifier's are looked at only `with_bare_numbers`.
    """
    keys, unmatched = [], []
    naming = [each for each in known if each.role and not each.is_row_number]
    digits = {_digits(name) for each in naming for name in each.values} - {""}
    for column in columns:
        header = _own_header(sheet, column)
        cells: Sequence[str] = sheet.columns[column]
        is_text = identifiers.holds_text(cells)
        if is_text or identifiers.has_identifier_header(header, cells):
            evidence = Evidence.NAMES
        elif with_bare_numbers and _could_be_numbered(header, cells, digits):
            evidence = Evidence.NUMBERS
        else:
            continue
        # Numbers that often repeat are a code, such as the scanner's, or a count.
        may_repeat = sheet.format or identifiers.has_identifier_header(header, cells, strict=True)
        if not (is_text or may_repeat or _is_nearly_distinct(cells, known)):
            if _rearranges_subjects(cells, known):
                unmatched.append(column)
            continue
        if identifiers.is_remarks(header, cells) or _is_mere_counter(header, cells, known):
            continue
        cells = sheet.cells(column)
        candidates = [Key(column, cells, identifier, evidence) for identifier in known]
        if matching := [each for each in candidates if _matches(sheet, each)]:
            keys.append(_choose_likeliest(sheet, matching))
        elif _could_name_rows(header, candidates, digits):
            unmatched.append(column)
    return keys, unmatched


def _own_header(sheet: Sheet, column: int) -> str:
    return sheet.headers[column].removeprefix(sheet.format.metadata_prefix if sheet.format else "")


def _same_header(header: str, identifier: Identifier) -> bool:
    has_header = bool(identifier.header) or not identifier.role
    theirs, ours = map(identifiers.header_words, (header, identifier.header))
    return has_header and theirs == ours


def _digits(name: str) -> str:
    """Return the digits that survive when a name is read as a number: 12 for `P0120` or `1,20`."""
    return re.sub(r"\D", "", name).strip("0")


def _could_be_numbered(header: str, cells: Sequence[str], digits: Collection[str]) -> bool:
    """Whether a column of numbers starts with whole ones, or with the `digits` of a name.

    A rank always equals subjects that are numbered from 1, and a few scores do so by chance.
    """
    if identifiers.is_called_rank(header):
        return False
    if len(cells) < _FEW_ROWS and identifiers.is_called_measurement(header):
        return False
    first = identifiers.distinct_values(list(islice(filter(None, cells), 5)))
    return all(map(str.isdecimal, first)) or any(_digits(name) in digits for name in first)


def _is_mere_counter(header: str, cells: Sequence[str], known: Sequence[Identifier]) -> bool:
    """Whether a column is headed `row` or the like, and counts the rows of this table alone."""
    if header and any(_same_header(header, identifier) for identifier in known):
        return False
    return identifiers.is_called_row_number(header) and identifiers.counts_rows(cells)


def _is_nearly_distinct(cells: Sequence[str], known: Sequence[Identifier]) -> bool:
    """Whether numbers repeat as seldom as identifiers do, or just as often as the manifest's."""
    distinct = len(set(cells) - {""})
    if distinct >= 0.45 * len(cells) and distinct >= 0.9 * (len(cells) - cells.count("")):
        return True
    return distinct >= identifiers.FEWEST_FOR_A_PATTERN and any(
        len(each.values) == distinct
        and Counter(each.names) == Counter(normalise_identifiers(cells))
        for each in known
    )


def _rearranges_subjects(cells: Sequence[str], known: Sequence[Identifier]) -> bool:
    """Whether a column has each subject's number as often as the manifest, in another order."""
    theirs = list(normalise_identifiers(cells))
    subjects = (list(each.names) for each in known if each.role == "subject")
    return any(ours != theirs and Counter(ours) == Counter(theirs) for ours in subjects)


def _matches(sheet: Sheet, candidate: Key) -> bool:
    """Whether a column holds an identifier. Small numbers need more evidence than text does."""
    identifier, theirs = candidate.identifier, candidate.values
    shared = theirs & identifier.values
    header = _own_header(sheet, candidate.column)
    same_header = _same_header(header, identifier)
    is_coarse = 4 * len(theirs) <= min(len(candidate.cells), len(identifier.values))
    if not shared or (is_coarse and identifiers.role_of_header(header) != identifier.role):
        return False
    if not all(name.isdecimal() for name in shared):
        # Dates or remarks in two files can share a few values without naming the same rows.
        is_text = not candidate.is_bare_numbers
        return bool(is_text and identifier.role) or candidate.overlap >= (0.5 if is_text else 0.75)
    if not same_header and (identifier.role == "patch" or _numbers_objects(sheet, candidate)):
        return False
    large = min(map(int, shared)) >= _LARGE
    if not (identifier.role or same_header or large):
        return False
    if identifiers.counts_rows(candidate.cells):
        if candidate.is_bare_numbers and not (header and same_header):
            return False
        # Rows numbered from 0 overlap with subjects numbered from 1, and are all off by one.
        if len(theirs) == len(identifier.values) and theirs != identifier.values:
            return False
    if candidate.evidence is Evidence.NAMES or large:
        return candidate.overlap >= 0.5
    is_few = len(theirs) == len(candidate.cells) < _FEW_ROWS and max(map(int, shared)) < _FEW_ROWS
    if is_few and not (same_header or identifiers.is_row_labels(header, candidate.cells)):
        # A few counts can equal the subjects' numbers by chance, so they must not move any row.
        return candidate.theirs == candidate.ours
    return candidate.overlap == 1


def _numbers_objects(sheet: Sheet, candidate: Key) -> bool:
    """Whether a column is a tool's own numbering of images or objects, which the manifest lacks."""
    if (images := sheet.exported("sample")) is None:
        return False
    if candidate.column == images:
        return True
    if role := identifiers.role_of_header(_own_header(sheet, candidate.column)):
        return role != "subject"
    pairs = set(zip(sheet.columns[images], candidate.cells, strict=True))
    return len(pairs) > len(set(sheet.columns[images]))


def _choose_likeliest(sheet: Sheet, matching: Sequence[Key]) -> Key:
    """Choose among the identifiers that one column matches, such as subjects and samples from 1."""
    header = _own_header(sheet, matching[0].column)
    role = identifiers.role_of_header(header)

    def rank(each: Key) -> tuple[bool, ...]:
        identifier = each.identifier
        return (
            bool(header) and _same_header(header, identifier),
            each.overlap >= 0.5,
            bool(identifier.role),
            identifier.role == role,
            each.values == identifier.values,
        )

    first, *others = (each for each in matching if rank(each) == max(map(rank, matching)))
    for other in others:
        pairs = zip(first.ours, other.ours, strict=True)
        if any(one != another for one, another in pairs if {one, another} & first.values):
            return replace(first, alternative=other.identifier)
    return first


def _could_name_rows(header: str, candidates: Sequence[Key], digits: Collection[str]) -> bool:
    """Whether a column looks like an identifier, given one key for each of the manifest's.

    `digits` are those of the manifest's names.
    """
    subjects, cells = candidates[0], candidates[0].cells
    if identifiers.has_identifier_header(header, cells, strict=True):
        return True
    if identifiers.counts_rows(cells):
        # If the manifest has the same numbers in another order, nothing tells which is meant.
        return subjects.evidence is Evidence.NAMES or any(
            each.identifier.role
            and each.values == each.identifier.values
            and each.theirs != each.ours
            for each in candidates
        )
    if identifiers.is_dates(header, cells):
        return False
    if subjects.evidence is Evidence.NAMES:
        words = {word for name in subjects.values for word in re.split(r"[\s,;:()]+", name)}
        if identifiers.is_prose(cells):
            return any(2 * len(words & each.identifier.values) > len(cells) for each in candidates)
        return 2 * len(subjects.values) > min(len(subjects.identifier.values), len(cells))
    if any(_overlaps_beyond_chance(each) for each in candidates if each.identifier.role):
        return True
    return not identifiers.is_called_measurement(header) and _looks_numbered(
        header, subjects, digits
    )


def _looks_numbered(header: str, subjects: Key, digits: Collection[str]) -> bool:
    """Whether numbers that do not match the manifest look like identifiers, not measurements."""
    cells = subjects.cells
    if identifiers.is_row_labels(header, cells) or identifiers.holds_serial_numbers(cells):
        return True
    # Names lose their letters, zeros or marks on their way through other programs.
    own = set(map(_digits, subjects.values))
    if sum(each in digits for each in own) >= max(_FEWEST_ALIKE, 0.9 * len(own)):
        return True
    numbers = set(identifiers.whole_numbers(cells) or ())
    if len(numbers) >= 8 and max(numbers) - min(numbers) < 1.1 * len(numbers):
        return True
    # Hospital numbers are long, or as long as the manifest's, and all of one length.
    lengths = {len(str(number)) for number in numbers}
    like_ours = lengths == {len(name) for name in subjects.identifier.values if name.isdecimal()}
    return len(numbers) >= 8 and len(lengths) == 1 and min(lengths) >= (4 if like_ours else 7)


def _overlaps_beyond_chance(candidate: Key) -> bool:
    ours = candidate.identifier.values
    shared = candidate.values & ours
    large = sum(name.isdecimal() and int(name) >= 10 * _LARGE for name in shared)
    share = len(shared) / max(1, len(candidate.values))
    if large >= 2 or share >= (0.5 if len(shared) >= 10 else 0.75):
        return True
    if len(shared) < _FEWEST_ALIKE:
        return False
    # A measurement would meet as many of the names if it were a little larger or smaller.
    numbers = [int(name) for name in candidate.values if name.isdecimal()]
    by_chance = sum(str(n + shift) in ours for n in numbers for shift in (-2, -1, 1, 2)) / 4
    return len(shared) > _FEWEST_ALIKE + 2 * by_chance
