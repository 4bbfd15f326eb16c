"""Reads views whose features are already in tables: in the manifest itself, or in other files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from glob import glob
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusion.cohort.manifest.rows import Manifest
from fusion.cohort.tables.formats import installed_formats
from fusion.cohort.tables.joining.join import join
from fusion.cohort.tables.joining.tool_rows import object_names
from fusion.cohort.tables.numbers import read_numbers
from fusion.cohort.tables.read import read_sheet
from fusion.cohort.tables.sheets import SUFFIXES, Sheet
from fusion.errors import InputError, listed, nearest
from fusion.features.table.categories import MOST_LISTED, Reason
from fusion.features.table.category_columns import (
    Category,
    ColumnRules,
    Match,
    category_notes,
    read_categories,
)
from fusion.features.table.feature_columns import non_features
from fusion.features.table.schema import FeatureInfo, given_column
from fusion.interfaces import Floats
from fusion.spelling import normalise_header, normalise_name, split_list


class Part(NamedTuple):
    """The numbers that one table contributes to a view."""

    sheet: Sheet
    rows: list[int]
    """The positions of its rows among the cohort's records."""
    headers: list[str]
    values: Floats
    left_out: dict[int, Reason]
    """The sheet's columns that the view matched, but that are no features."""


def given_view(
    name: str,
    patterns: Sequence[str],
    manifests: Sequence[Manifest],
    rules: ColumnRules,
    notes: list[str],
) -> tuple[Floats, list[FeatureInfo]]:
    """Return a view's values for every record of `manifests`, and a description of each column.

    A record that the view lacks has NaN.
    """
    features_in = partial(rules.trained_columns, name)
    matches: list[Match] = []
    for pattern in (each for typed in patterns for each in _listed_columns(typed, manifests)):
        found = _own_columns(pattern, manifests, features_in) or [
            _file_columns(file, manifests, features_in, notes)
            for file in view_files(pattern, manifests[0].sheet.path.parent)
        ]
        if not found:
            raise InputError(f"The view {name}: {_explain_no_match(pattern, manifests[0])}")
        if pattern == "*" and not (rules.trained or manifests[0].images):
            _check_one_source(name, found[0])
        matches += found
    records = [record for manifest in manifests for record in manifest.records]
    matches, categories = read_categories(name, matches, records, rules)
    parts = [_read_part(each, categories, rules.decimal) for each in matches]
    parts = _without_non_features(parts, notes)

    # Headers that differ only in spelling are one column, unless one table has both spellings.
    tables = [set(manifests[0].sheet.headers), *(part.headers for part in parts)]
    alike = any(len(set(map(normalise_name, names))) < len(names) for names in tables)
    same = str.strip if alike else normalise_name
    headers: dict[str, str] = {}
    for header in (header for part in parts for header in part.headers):
        headers.setdefault(same(header), header)
    if not headers:
        causes = "".join(f"{note} " for part in parts for note in _left_out_notes(part))
        raise InputError(
            f"The view {name}: {listed(patterns)} has no feature columns. {causes}Add some."
        )
    place = {each: at for at, each in enumerate(headers)}
    values = np.full((len(records), len(place)), np.nan)
    for _, rows, names, numbers, _ in parts:
        cells = np.ix_(rows, [place[same(header)] for header in names])
        if (np.abs(values[cells] - numbers) > 0).any():
            raise InputError(
                f"The view {name}: two of its files give different values for the same sample "
                "and column. Make each file a view of its own, or narrow the pattern."
            )
        values[cells] = np.where(np.isnan(numbers), values[cells], numbers)

    titles = np.array(list(headers.values()))
    known, external = ~np.isnan(values), [record.external for record in records]
    tested = known[external].any(axis=0)
    if tested.any() and (absent := known.any(axis=0) & ~tested).any():
        notes.append(f"The view {name}: the test set has no values of {listed(titles[absent], 5)}.")
    columns = [given_column(name, header) for header in headers.values()]
    named = {same(each.sheet.headers[at]) for each in matches for at in each.named}
    for at, header in enumerate(headers.values()):
        if found_levels := categories.get(normalise_name(header)):
            columns[at] = found_levels.describing(columns[at])
        elif same(header) in named:
            columns[at] = replace(columns[at], is_named=True)
    if not rules.trained:
        notes += category_notes(name, columns)
    return values, columns


def with_objects(manifests: list[Manifest], views: Mapping[str, Sequence[str]]) -> list[Manifest]:
    """Expand the manifests to one row for each object, if all their tables list the same
    objects.
    """
    if any(each.images or "patch" in each.roles for each in manifests):
        return manifests
    first, layouts = manifests[0], list[dict[int, list[str]]]()
    patterns = [pattern for each in views.values() for pattern in each]
    for file in (file for each in patterns for file in view_files(each, first.sheet.path.parent)):
        try:
            sheet = read_sheet(file, first.role_headers.values(), first.conventions)
            rows = join(sheet, manifests, [])[0] if object_names(sheet) else {}
        except InputError:
            return manifests  # `given_view` reports it, along with every other problem.
        for names in object_names(sheet):
            layout = {at: [names[row] for row in group] for at, group in rows.items()}
            if all(len(set(group)) == len(group) for group in layout.values()):
                layouts.append(layout)
                break
    objects = {at: group for layout in layouts for at, group in layout.items()}
    if any(set(group) != set(objects[at]) for each in layouts for at, group in each.items()):
        return manifests
    if not objects:
        return manifests
    repeated, start = [], 0
    for manifest in manifests:
        sheet, count = manifest.sheet, len(manifest.records)
        patches = [(row, name) for row in range(count) for name in objects.get(start + row, [""])]
        lines = [sheet.lines[row] for row, _ in patches]
        columns = [tuple(cells[row] for row, _ in patches) for cells in sheet.columns]
        records = [replace(manifest.records[row], patch=name) for row, name in patches]
        sheet = replace(sheet, lines=lines, columns=columns)
        repeated.append(replace(manifest, sheet=sheet, records=records))
        start += count
    return repeated


def view_files(pattern: str, folder: Path) -> list[Path]:
    """Return the table files that match `pattern`, which is relative to the manifest's folder."""
    pattern = pattern.replace("\\", "/")
    if not pattern.lower().endswith(SUFFIXES):
        return []
    if (folder / pattern).is_file():
        return [folder / pattern]
    return [folder / name for name in sorted(glob(pattern, root_dir=folder))]  # noqa: PTH207


def _listed_columns(pattern: str, manifests: Sequence[Manifest]) -> list[str]:
    """Split a list such as `age,sex`, unless the commas belong to a header or to a file's name."""
    if "," not in pattern or pattern.lower().endswith(SUFFIXES):
        return [pattern]
    is_whole = any(_matching(pattern, dict(enumerate(each.sheet.headers))) for each in manifests)
    return [pattern] if is_whole else split_list(pattern) or [pattern]


def _matching(pattern: str, headers: Mapping[int, str]) -> list[int]:
    """Return the columns with this very header, those that fit it, or those spelt much alike."""
    plain, loose = normalise_name(pattern), normalise_header(pattern)
    return (
        [at for at, name in headers.items() if name == pattern]
        or [at for at, name in headers.items() if fnmatchcase(normalise_name(name), plain)]
        or [at for at, name in headers.items() if normalise_header(name) == loose]
    )


def _explain_no_match(pattern: str, manifest: Manifest) -> str:
    sheet = manifest.sheet
    for role, at in manifest.roles.items():
        if _matching(pattern, {at: sheet.headers[at]}):
            return (
                f"'{sheet.headers[at]}' is the study's {role.partition(' (')[0]}, so it cannot be "
                "a feature too. Name it in only one of the two places."
            )
    tables = " or its further tables," if sheet.origins else ""
    remedy = nearest(pattern, filter(None, sheet.headers))
    return f"'{pattern}' matches no column of {sheet.path}{tables} and no table file. {remedy}"


def _check_one_source(view: str, match: Match) -> None:
    """Refuse a `*` that takes a further table's columns along with the manifest's features."""
    sheet = match.sheet
    joined = [at for at in match.columns if sheet.is_joined(at)]
    if joined and {*match.columns} - {*joined, *match.left_out}:
        raise InputError(
            f"The view {view}: '*' would mix the columns of {sheet.path.name} with those of its "
            f"further tables ({listed((sheet.headers[at] for at in joined), 5)}). Name the "
            f"columns, or one file, as in --view {view}={sheet.path.name}."
        )


def _own_columns(
    pattern: str,
    manifests: Sequence[Manifest],
    features_in: Callable[[Sheet], set[int]],
) -> list[Match]:
    parts, start = [], 0
    for manifest in manifests:
        sheet = manifest.sheet
        reserved = {*manifest.images, *manifest.masks, "", *manifest.role_headers.values()}
        free = {at: name for at, name in enumerate(sheet.headers) if name not in reserved}
        if matches := _matching(pattern, free):
            plain = normalise_header(pattern)
            named = {at for at in matches if normalise_header(free[at]) == plain}
            named |= features_in(sheet)
            left_out = non_features(sheet, matches, dict(enumerate(manifest.records)), False)
            rows = {start + row: [row] for row in range(len(sheet.lines))}
            parts.append(Match(sheet, rows, matches, left_out, named))
        start += len(sheet.lines)
    return parts


def _file_columns(
    file: Path,
    manifests: Sequence[Manifest],
    features_in: Callable[[Sheet], set[int]],
    notes: list[str],
) -> Match:
    sheet = read_sheet(file, manifests[0].role_headers.values(), manifests[0].conventions)
    features = features_in(sheet)
    rows, columns = join(sheet, manifests, notes, features)
    records = [record for manifest in manifests for record in manifest.records]
    owners = {row: records[at] for at, group in rows.items() for row in group}
    left_out = non_features(sheet, columns, owners, True)
    if any(len(group) > 1 for group in rows.values()):
        notes.append(
            f"The objects of {file.name} were averaged in each sample. To keep them as patches, "
            "use it as the manifest."
        )
    return Match(sheet, rows, columns, left_out, features)


def _read_part(match: Match, categories: Mapping[str, Category], decimal: str | None) -> Part:
    """Read the columns that are features. Those of `categories` get their codes."""
    sheet, rows = match.sheet, list(match.rows)
    columns = [column for column in match.columns if column not in match.left_out]
    headers = [sheet.headers[column] for column in columns]
    coded = [categories.get(normalise_name(header)) for header in headers]
    is_number = np.array([each is None for each in coded], bool)
    numbers = read_numbers(sheet, list(compress(columns, is_number)), decimal)
    if all(len(group) == 1 for group in match.rows.values()):
        numbers = numbers[[row for (row,) in match.rows.values()]]
    else:
        groups = (np.ma.masked_invalid(numbers[group]) for group in match.rows.values())
        numbers = np.array([group.mean(axis=0).filled(np.nan) for group in groups])
    if is_number.all():
        return Part(sheet, rows, headers, numbers, match.left_out)
    values = np.empty((len(rows), len(columns)))
    values[:, is_number] = numbers
    values[:, ~is_number] = np.column_stack([each.codes[rows] for each in coded if each])
    return Part(sheet, rows, headers, values, match.left_out)


def _without_non_features(parts: Sequence[Part], notes: list[str]) -> list[Part]:
    """Leave a column out of all of a view's tables if it is no feature in one of them.

    A training and a test set thus keep the same columns.
    """
    found = [note for part in parts for note in _left_out_notes(part)]
    notes += [n for n in dict.fromkeys([*found, *installed_formats().skipped]) if n not in notes]
    judged = []
    for part in parts:
        kept = np.ones(len(part.headers), bool)
        for other in (each for each in parts if each.sheet.path != part.sheet.path):
            for column, why in other.left_out.items():
                if (header := other.sheet.headers[column]) not in part.headers:
                    continue
                at = part.headers.index(header)
                if why is Reason.TEXT and not np.isnan(part.values[:, at]).all():
                    # This raises an error that names the cell which is no number.
                    read_numbers(other.sheet, [column])
                kept[at] = False
        headers = list(compress(part.headers, kept))
        judged.append(part._replace(headers=headers, values=part.values[:, kept]))
    return judged


def _left_out_notes(part: Part) -> Iterator[str]:
    groups: dict[tuple[str, Reason], list[str]] = {}
    for at, why in part.left_out.items():
        groups.setdefault((part.sheet.home(at).name, why), []).append(part.sheet.headers[at])
    for (file, reason), headers in groups.items():
        most = 5 if reason is Reason.BOOKKEEPING else MOST_LISTED
        yield f"In {file}, these {reason.value}: {listed(headers, most)}."
