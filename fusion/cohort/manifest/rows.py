"""Reads the manifest, in which each row is a sample with its subject, label and files."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fusion.cohort.images.address import Address
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.events import TIME_ROLES, read_times
from fusion.cohort.manifest.file_columns import MASK, addresses, file_columns, mask_columns
from fusion.cohort.tables.covariates import read_covariate
from fusion.cohort.tables.numbers import read_numbers, to_number
from fusion.cohort.tables.read import read_sheet
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError
from fusion.spelling import BLANKS, identifier_key, normalise_name
from fusion.study import Cohort


@dataclass(frozen=True)
class ManifestRow:
    place: str
    """The file and row, for messages."""
    subject: str
    sample: str
    patch: str
    label: str
    site: str
    external: bool
    augmented: bool
    images: Mapping[str, Address]
    """The image files, by column. An empty cell has no entry."""
    masks: Mapping[str, Address]
    cells: Mapping[str, float] = field(default_factory=dict)
    """The numbers that the steps need, by column."""
    train_only: bool = False
    known: frozenset[str] = frozenset()
    """The value for `Sample.known`."""
    covariates: Mapping[str, str] = field(default_factory=dict)
    digests: Mapping[Path, str] = field(default_factory=dict, compare=False)
    """The SHA-256 of each of its files, once it has been opened."""
    visit: str = ""
    other_masks: Mapping[str, Sequence[Address]] = field(default_factory=dict)
    """By mask column, the masks that other rows have for this row's images, if a step asks."""

    def without(self, columns: Collection[str]) -> ManifestRow:
        """Return the row without its files in these columns."""
        images, masks = (
            {name: file for name, file in files.items() if name not in columns}
            for files in (self.images, self.masks)
        )
        return replace(self, images=images, masks=masks)


@dataclass(frozen=True)
class Manifest:
    sheet: Sheet
    records: list[ManifestRow]
    roles: dict[str, int]
    """The column of the label, the subject and so on. None of these can be a feature."""
    images: list[str]
    masks: list[str]
    numbered: bool
    """Whether samples have no name but their row number."""
    conventions: int | None = None
    """The study's version of the reading conventions, which also applies to its other tables."""

    @property
    def has_outcome(self) -> bool:
        return "label" in self.roles or self.roles.keys() >= {*TIME_ROLES}

    @property
    def role_headers(self) -> dict[str, str]:
        return {role: self.sheet.headers[at] for role, at in self.roles.items()}


def role_names(cohort: Cohort) -> dict[str, str]:
    """Return the column that a cohort names for each role."""
    named = {
        role: getattr(cohort, role)
        for role in ("subject", "label", *TIME_ROLES, "sample", "site", "visit")
    }
    named |= {f"test set ({column})": column for column in cohort.test_where or {}}
    named |= {f"covariate ({column})": column for column in cohort.covariates or ()}
    return {role: name for role, name in named.items() if name}


def read_manifest(
    path: Path, cohort: Cohort, readers: Readers, has_views: bool, problems: list[str]
) -> Manifest:
    """Read a manifest by itself, and add everything that is wrong with it to `problems`."""
    sheet = read_sheet(path, role_names(cohort).values(), cohort.conventions)
    return parse_manifest(sheet, cohort, readers, has_views, problems)


def parse_manifest(
    sheet: Sheet, cohort: Cohort, readers: Readers, has_views: bool, problems: list[str]
) -> Manifest:
    """Make a record of each row, and add everything that is wrong to `problems`.

    A column whose header is empty is not read.
    """
    named, roles = role_names(cohort), {}
    for role, name in named.items():
        try:
            roles[role] = sheet.require(name, "covariate" if role.startswith("covariate") else role)
        except InputError as error:
            problems.append(str(error))
    taken = set(roles.values())
    for role in ("sample", "patch", "augmented", "train_only"):
        if role not in named and (column := sheet.find(role)) is not None:
            roles[role] = column
    problems += [text for column in roles.values() for text in sheet.cell_problems(column)]

    files = file_columns(sheet, cohort, readers, has_views, taken, problems)
    masks = [name for name in files if MASK.fullmatch(name)]
    images = [name for name in files if name not in masks]
    paths = {name: addresses(sheet, at, readers, problems) for name, at in files.items()}
    rows = range(len(sheet.lines))

    def cells(role: str) -> list[str]:
        column = roles.get(role)
        return [""] * len(rows) if column is None else sheet.texts(column)

    firsts = [sheet.texts(files[name]) for name in images]
    names = cells("sample")
    samples = [
        name or next((texts[row] for texts in firsts if texts[row]), f"row {sheet.lines[row]}")
        for row, name in enumerate(names)
    ]
    subjects = samples if cohort.subject_per_row else cells("subject")
    labels = _labels(sheet, roles["label"], cohort) if "label" in roles else cells("label")
    if roles.keys() >= {*TIME_ROLES}:
        labels = read_times(sheet, roles, cohort, problems)
    sites, patches = cells("site"), cells("patch")
    augmented, train_only = (
        [normalise_name(text) in ("true", "1", "yes") for text in cells(role)]
        for role in ("augmented", "train_only")
    )
    covariates = _covariates(sheet, cohort, roles, problems)
    external = _in_test_set(sheet, cohort, roles, problems)
    visits = cells("visit")
    for role, texts in (("subject", subjects), ("site", sites), ("visit", visits)):
        if role in roles:
            problems += _missing_cells(sheet, roles[role], role, texts, labels)
    records = [
        ManifestRow(
            place=sheet.place(row),
            subject=subjects[row],
            sample=samples[row],
            patch=patches[row],
            label=labels[row],
            site=sites[row],
            visit=visits[row],
            external=external[row] or sheet.path == cohort.test,
            augmented=augmented[row],
            train_only=train_only[row],
            covariates={name: texts[row] for name, texts in covariates.items()},
            images={name: file for name in images if (file := paths[name][row])},
            masks={name: file for name in masks if (file := paths[name][row])},
        )
        for row in rows
    ]
    numbered = len(set(samples)) == len(rows) and all(re.fullmatch(r"row \d+", s) for s in samples)
    return Manifest(sheet, records, roles, images, masks, numbered, cohort.conventions)


def column_cells(manifests: Sequence[Manifest], header: str) -> list[str]:
    """Return a column's cell for each record. They are empty where a manifest lacks the column."""
    cells: list[str] = []
    for sheet in (manifest.sheet for manifest in manifests):
        headers = [header] if header in sheet.headers else []
        headers += [
            name for name in sheet.headers if normalise_name(name) == normalise_name(header)
        ]
        cells += (
            sheet.cells(sheet.headers.index(headers[0])) if headers else [""] * len(sheet.lines)
        )
    return cells


def with_cells(
    manifest: Manifest, columns: Sequence[str], decimal: str | None, problems: list[str]
) -> Manifest:
    """Return the manifest with the numbers in `columns` added to each record.

    If they cannot be read, the cause is added to `problems`.
    """
    if not columns:
        return manifest
    sheet = manifest.sheet
    try:
        numbers = read_numbers(sheet, [sheet.require(name, "number") for name in columns], decimal)
    except InputError as error:
        problems.append(str(error))
        return manifest
    records = [
        replace(record, cells=dict(zip(columns, row, strict=True)))
        for record, row in zip(manifest.records, numbers.tolist(), strict=True)
    ]
    return replace(manifest, records=records)


def shared_files(records: Sequence[ManifestRow], calibrations: Collection[str] = ()) -> list[str]:
    """Return a problem for each image file that is listed under two subjects.

    The columns `calibrations` show no subject, and are passed over.
    """
    owners: dict[Address, ManifestRow] = {}
    problems = []
    for record in records:
        for file in (file for c, file in record.images.items() if c not in calibrations):
            owner = owners.setdefault(file, record)
            if identifier_key(owner.subject) != identifier_key(record.subject):
                problems.append(
                    f"{record.place}: {file} is listed under both {owner.subject} and "
                    f"{record.subject}, which would leak. Keep it under one subject."
                )
    return problems


def with_other_masks(records: Sequence[ManifestRow]) -> list[ManifestRow]:
    """Tell each row of the masks in other rows of the same image, as when each has one lesion."""
    drawn: dict[tuple[Address, str], set[Address]] = defaultdict(set)

    def uses(row: ManifestRow) -> list[tuple[Address, str]]:
        images = row.images.items()
        return [(file, mask) for name, file in images for mask in mask_columns(name, [*row.masks])]

    for record in records:
        for file, column in uses(record):
            drawn[file, column].add(record.masks[column])
    found = []
    for record in records:
        others: dict[str, set[Address]] = defaultdict(set)
        for file, column in uses(record):
            others[column] |= drawn[file, column] - {record.masks[column]}
        masks = {column: sorted(files, key=str) for column, files in others.items() if files}
        found.append(replace(record, other_masks=masks))
    return found


def _missing_cells(
    sheet: Sheet, column: int, role: str, texts: Sequence[str], labels: Sequence[str]
) -> list[str]:
    """Return a problem for each row without a subject, a site or a visit.

    A sample that the site's table lacks needs no site if it is left out for want of a label.
    """
    place = partial(sheet.cell_place, column=column) if sheet.is_joined(column) else sheet.place
    is_excused = role == "site" and any(labels)
    return [
        f"{place(row)}: the {role} is missing. Fill it in, or remove the row."
        for row, text in enumerate(texts)
        if normalise_name(text) in BLANKS
        and not (is_excused and not labels[row] and sheet.source(row, column) is None)
    ]


def _labels(sheet: Sheet, column: int, cohort: Cohort) -> list[str]:
    """Return the labels as typed, except that a decimal comma becomes a point."""
    texts = sheet.texts(column)
    as_typed = r"[\w +-]*" if cohort.decimal == "," else r"[\w .+-]*"
    plain = all(re.fullmatch(as_typed, text) for text in texts)
    if plain or not all(any(to_number(t, mark) is not None for mark in ".,") for t in texts):
        return texts
    return [f"{number:.15g}" for number in read_numbers(sheet, [column], cohort.decimal)[:, 0]]


def _covariates(
    sheet: Sheet, cohort: Cohort, roles: Mapping[str, int], problems: list[str]
) -> dict[str, list[str]]:
    found = {}
    for name in cohort.covariates or ():
        if (column := roles.get(f"covariate ({name})")) is None:
            continue
        problems += [
            f"'{name}' is the {role}, so it cannot be a covariate. Name another."
            for role in ("label", *TIME_ROLES)
            if column == roles.get(role)
        ]
        if sheet.cell_problems(column):
            continue  # They have been reported with those of the other roles.
        try:
            found[name] = read_covariate(sheet, column, cohort.decimal)
        except InputError as error:
            problems.append(str(error))
    return found


def _in_test_set(
    sheet: Sheet, cohort: Cohort, roles: Mapping[str, int], problems: list[str]
) -> list[bool]:
    chosen = [bool(cohort.test_where)] * len(sheet.lines)
    for name, value in (cohort.test_where or {}).items():
        if (column := roles.get(f"test set ({name})")) is not None:
            matches = [
                normalise_name(text) == normalise_name(value) for text in sheet.texts(column)
            ]
            chosen = [so_far and match for so_far, match in zip(chosen, matches, strict=True)]
    if cohort.test_where and len(set(chosen)) == 1:
        problems.append(
            f"{sheet.path}: {'every' if chosen[0] else 'no'} row has {cohort.test_where}. "
            "Give the column and the value that mark the test rows."
        )
    return chosen
