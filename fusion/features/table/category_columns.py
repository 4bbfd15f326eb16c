"""Decides which of the columns that a view matches are categories, and reads their levels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.tables.covariates import without_gaps
from fusion.cohort.tables.identifiers import is_remarks
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, nearest, refuse
from fusion.features.screening.follow_up import follow_up_columns
from fusion.features.table.categories import Reason, holds_levels, read_levels, why_no_category
from fusion.features.table.schema import FeatureInfo, given_column
from fusion.interfaces import Floats
from fusion.spelling import normalise_name
from fusion.study import Study
from fusion.study.earlier_defaults import EARLIER


@dataclass(frozen=True)
class ColumnRules:
    """What a study or a predictor says about the columns of its views."""

    decimal: str | None = None
    declared: Sequence[str] = ()
    """The headers, patterns or feature names of columns that are categories, whatever they hold."""
    trained: Collection[str] = ()
    """A predictor's features, which stay features whatever their new values look like."""
    as_in_0_2_0: bool = False
    """That release left out all text, and took every column of numbers."""

    @classmethod
    def of_study(cls, study: Study, trained: Collection[str]) -> ColumnRules:
        cohort = study.cohort
        return cls(cohort.decimal, cohort.categories or (), trained, study.defaults == EARLIER)

    @cached_property
    def _trained_keys(self) -> set[str]:
        return set(map(normalise_name, self.trained))

    def trained_columns(self, view: str, sheet: Sheet) -> set[int]:
        """Return the sheet's columns that are features of the predictor."""
        headers = enumerate(sheet.headers if self.trained else ())
        names = ((at, given_column(view, header).name) for at, header in headers)
        return {at for at, name in names if normalise_name(name) in self._trained_keys}

    def declares(self, column: FeatureInfo) -> bool:
        return any(_is_meant(pattern, column) for pattern in self.declared)

    def unmatched(self, columns: Iterable[FeatureInfo]) -> list[str]:
        """Return a message for each declared category that is in no view."""
        columns = list(columns)
        return [
            f"The category '{pattern}' is no column of a view. "
            + nearest(pattern, (each.name.removeprefix(f"{each.channel}_") for each in columns))
            for pattern in self.declared
            if not any(_is_meant(pattern, each) for each in columns)
        ]


def _is_meant(pattern: str, column: FeatureInfo) -> bool:
    pattern, name = normalise_name(pattern), normalise_name(column.name)
    names = name, name.removeprefix(normalise_name(column.channel) + "_")
    return pattern in names or any(fnmatchcase(each, pattern) for each in names)


class Match(NamedTuple):
    """The columns of one table that a view's pattern matches."""

    sheet: Sheet
    rows: dict[int, list[int]]
    """The sheet's rows for each record that has any."""
    columns: list[int]
    left_out: dict[int, Reason]
    """The columns that are no features."""
    named: set[int]
    """The columns that were named in full, or that a predictor needs."""


class Category(NamedTuple):
    codes: Floats
    """The position of each row's level, or NaN."""
    levels: tuple[str, ...]
    is_named: bool

    def describing(self, column: FeatureInfo) -> FeatureInfo:
        return replace(column, levels=self.levels, is_named=self.is_named)


def read_categories(
    view: str, matches: Sequence[Match], records: Sequence[ManifestRow], rules: ColumnRules
) -> tuple[list[Match], dict[str, Category]]:
    """Return the matches with all that they leave out, and each category by its plain header.

    A column is judged by its training rows, in all of the view's tables together.
    """
    matches = [_with_reasons(each, rules) for each in matches]
    places: dict[str, list[tuple[Match, int]]] = defaultdict(list)
    for match in matches:
        for column in match.columns:
            places[normalise_name(match.sheet.headers[column])].append((match, column))
    training = [at for at, record in enumerate(records) if not record.external]
    subjects, categories = [records[at].subject for at in training], {}
    for key, own in places.items():
        header = own[0][0].sheet.headers[own[0][1]]
        is_declared = bool(rules.declared) and rules.declares(given_column(view, header))
        is_named = is_declared or any(column in match.named for match, column in own)
        if not is_declared and not _may_hold_levels(own, is_named, rules):
            continue
        cells = _cells_by_record(view, own, len(records))
        if not (is_declared or holds_levels([cells[at] for at in training])):
            continue
        reason = None
        if not (is_declared and rules.trained):  # A predictor knows its own levels.
            cells = without_gaps(cells)
            reason = why_no_category(
                [cells[at] for at in training], subjects, is_named, is_declared
            )
        if reason and is_declared:
            raise InputError(
                f"'{header}' cannot be a category. Columns like it {reason.value}. Merge some of "
                "its levels, or leave it out."
            )
        for match, column in own:
            if reason:
                match.left_out[column] = reason
            else:
                refuse(match.sheet.cell_problems(column))
                match.left_out.pop(column, None)
        if not reason:
            categories[key] = Category(*read_levels(cells), is_named)
    return matches, categories


def _with_reasons(match: Match, rules: ColumnRules) -> Match:
    """Leave out the columns of follow-up too, but none that was named in full."""
    headers, left_out = match.sheet.headers, dict(match.left_out)
    if not rules.as_in_0_2_0:
        later = follow_up_columns(headers)
        left_out |= {at: Reason.FOLLOW_UP for at in match.columns if headers[at] in later}
    return match._replace(
        left_out={at: why for at, why in left_out.items() if at not in match.named}
    )


def _may_hold_levels(own: Sequence[tuple[Match, int]], is_named: bool, rules: ColumnRules) -> bool:
    """Rule out numbers, and text that is known to be something else, without joining the cells."""
    if rules.as_in_0_2_0 or (rules.trained and is_named):
        return False
    for match, at in own:
        sheet = match.sheet
        if match.left_out.get(at, Reason.TEXT) is not Reason.TEXT:
            return False
        if not is_named and is_remarks(sheet.headers[at], sheet.columns[at]):
            return False
    return any(holds_levels(match.sheet.columns[at]) for match, at in own)


def _cells_by_record(view: str, own: Sequence[tuple[Match, int]], count: int) -> list[str]:
    """Return each record's cell. Where it has several objects, that is their commonest."""
    cells = [""] * count
    for match, column in own:
        texts = match.sheet.texts(column)
        for at, rows in match.rows.items():
            text = texts[rows[0]] if len(rows) == 1 else mode(texts[row] for row in rows)
            if cells[at] and len(read_levels(without_gaps([cells[at], text]))[1]) > 1:
                raise InputError(
                    f"The view {view}: {match.sheet.cell_place(rows[0], column)} has '{text}', and "
                    f"another of its files has '{cells[at]}' for that sample. Correct one of them."
                )
            cells[at] = cells[at] if cells[at] and without_gaps([cells[at]])[0] else text
    return cells


def category_notes(view: str, columns: Iterable[FeatureInfo]) -> list[str]:
    """Say which of a view's columns were read as categories, so that a misreading shows."""
    found = [
        f"{each.name.removeprefix(f'{view}_')} ({listed(each.levels, 4)})"
        for each in columns
        if each.levels
    ]
    return [f"In the view {view}, these are categories: {listed(found, 6)}."] if found else []
