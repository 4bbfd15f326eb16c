"""Defines the keys that join a table to the manifest, and finds those that both files share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from fusion.cohort.manifest.rows import Manifest, column_cells
from fusion.cohort.tables import identifiers
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import refuse
from fusion.spelling import BLANKS, identifier_key, normalise_name

NAMING_ROLES = ("subject", "sample", "patch")


class Evidence(IntEnum):
    """Why a column is believed to name the rows. The strongest reason comes first."""

    DECLARED = 0
    """Its header is the manifest's own, or the tool that exported it names files there."""
    NAMES = 1
    """Its header is that of an identifier, or its text is that of the manifest's names."""
    NUMBERS = 2
    """Its numbers are the manifest's identifiers, but its header does not say so."""


@dataclass(frozen=True)
class Identifier:
    """A column of the manifest, or the subjects or samples, with one cell for each record."""

    role: str
    """One of `NAMING_ROLES`, or empty."""
    header: str
    cells: Sequence[str]
    is_certain: bool = True
    """False for a column that is merely distinct in every row, such as one of dates."""
    is_row_number: bool = False
    """Whether the manifest names no samples, so that they are called after their rows."""

    @cached_property
    def names(self) -> list[str]:
        return normalise_identifiers(self.cells)

    @cached_property
    def values(self) -> set[str]:
        return set(self.names) - {""}


@dataclass(frozen=True)
class Key:
    """A column of the table, and the identifier of the manifest that it holds."""

    column: int
    cells: Sequence[str]
    identifier: Identifier
    evidence: Evidence
    alternative: Identifier | None = None
    """Another identifier that the column fits just as well, which would join other rows."""

    @cached_property
    def theirs(self) -> list[str]:
        """The name of each of the table's rows."""
        return normalise_identifiers(self.cells)

    @property
    def ours(self) -> list[str]:
        """The name of each of the manifest's records."""
        return self.identifier.names

    @cached_property
    def values(self) -> set[str]:
        return set(self.theirs) - {""}

    @property
    def is_bare_numbers(self) -> bool:
        return self.evidence is Evidence.NUMBERS

    @cached_property
    def overlap(self) -> float:
        """The number of names that both sides have, as a share of the side that has fewer."""
        ours = self.identifier.values
        return len(self.values & ours) / max(1, min(len(self.values), len(ours)))


def manifest_identifiers(manifests: Sequence[Manifest], headers: Sequence[str]) -> list[Identifier]:
    """Return the subjects, samples and patches, and then the other columns that name rows.

    Distinct whole numbers may name rows too, if their header is among the table's `headers`.
    """
    first, theirs = manifests[0], set(map(identifiers.header_words, headers))
    found = []
    for role in NAMING_ROLES:
        header = first.role_headers.get(role, "")
        names = [getattr(record, role) for each in manifests for record in each.records]
        typed = column_cells(manifests, header) if header else names
        cells = [c if c == name else name for c, name in zip(typed, names, strict=True)]
        is_row_number = first.numbered and role != "patch" and not header
        found.append(Identifier(role, header, cells, is_row_number=is_row_number))
    naming = {first.roles.get(role) for role in (*NAMING_ROLES, "label")}
    for column, header in enumerate(first.sheet.headers):
        own = first.sheet.columns[column]
        if column in naming or (column and not header):
            continue
        is_certain = identifiers.has_identifier_header(header, own, bool(first.sheet.format))
        is_shared = identifiers.header_words(header) in theirs and identifiers.whole_numbers(own)
        could_name = column == 0 or is_shared or identifiers.holds_text(own)
        if is_certain or (could_name and len(set(own)) == len(own)):
            found.append(Identifier("", header, column_cells(manifests, header), is_certain))
    return found


def declared_keys(
    sheet: Sheet, roles: Mapping[str, int], known: Sequence[Identifier]
) -> Iterator[Key]:
    """Yield the columns under the manifest's own headers, or under the names of their roles."""
    for identifier in known:
        if (column := roles.get(identifier.role)) is not None:
            refuse(sheet.cell_problems(column))
            found = Key(column, sheet.cells(column), identifier, Evidence.DECLARED)
            if identifier.header or set(found.theirs) & set(found.ours):
                yield found


def completing_keys(
    sheet: Sheet, manifests: Sequence[Manifest], keys: Sequence[Key]
) -> Iterator[Key]:
    """Yield the columns that both files have, and that tell apart rows with the same name.

    Such a column holds a visit, a side or the label, with the same values for each name in both.
    """
    theirs = list(zip(*(each.theirs for each in keys), strict=True))
    ours = list(zip(*(each.ours for each in keys), strict=True))
    headers = {normalise_name(header): header for header in manifests[0].sheet.headers if header}
    for column, header in enumerate(sheet.headers):
        if len(set(theirs)) == len(theirs):
            return
        if normalise_name(header) not in headers:
            continue
        identifier = Identifier("", header, column_cells(manifests, header), is_certain=False)
        found = Key(column, sheet.cells(column), identifier, Evidence.NAMES)
        their_parts = [(*name, part) for name, part in zip(theirs, found.theirs, strict=True)]
        our_parts = [(*name, part) for name, part in zip(ours, found.ours, strict=True)]
        shared = set(theirs) & set(ours)
        one, other = ({n for n in side if n[:-1] in shared} for side in (their_parts, our_parts))
        is_coarse = 2 * len(found.values) <= len(theirs)
        # Rows that are in the same order anyway need no key that would leave them tied.
        is_idle = their_parts == our_parts and len(one) < len(theirs)
        if is_coarse and not is_idle and len(one) > len(shared) and (one <= other or other <= one):
            theirs, ours = their_parts, our_parts
            yield found


def normalise_identifiers(cells: Sequence[str]) -> list[str]:
    """Return each cell's `identifier_key`, or "" for a cell that means "not known"."""
    names = {cell: identifier_key(cell) for cell in set(cells)}
    return ["" if names[cell] in BLANKS else names[cell] for cell in cells]
