"""Matches the rows of another table to those of the manifest."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from fusion.cohort.manifest.classes import class_key, missing_labels
from fusion.cohort.manifest.rows import Manifest, ManifestRow
from fusion.cohort.tables import identifiers
from fusion.cohort.tables.joining.ambiguous_keys import check_unambiguous, exact_names
from fusion.cohort.tables.joining.choose_keys import check_agreement, credible_keys, necessary_keys
from fusion.cohort.tables.joining.guess_keys import other_keys
from fusion.cohort.tables.joining.join_keys import (
    NAMING_ROLES,
    Evidence,
    Key,
    completing_keys,
    declared_keys,
    manifest_identifiers,
)
from fusion.cohort.tables.joining.tool_rows import image_keys, object_names
from fusion.cohort.tables.numbers import to_number
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, refuse
from fusion.spelling import identifier_key, normalise_name

_ROLES = (*NAMING_ROLES, "label", "site", "augmented", "external", "train_only")

Rows = dict[int, list[int]]
"""The table's rows for each record that has any. Several rows are the objects of one image."""


class Match(NamedTuple):
    """How the rows of a table belong to those of the manifest."""

    rows: Rows
    keys: list[Key]
    """The columns that it is joined by. There are none if its rows were taken in order."""
    naming: set[int]
    """The columns that name its rows, whether or not they were needed."""


def join(
    sheet: Sheet, manifests: Sequence[Manifest], notes: list[str], features: Collection[int] = ()
) -> tuple[Rows, list[int]]:
    """Return the sheet's rows for each record, and the columns that are left for features.

    `features` are columns that are known to be measurements, however much they look like names.
    """
    match = match_rows(sheet, manifests, notes, features)
    reserved = {*match.naming, *_role_columns(sheet, manifests[0]).values()} - set(features)
    return match.rows, [at for at, name in enumerate(sheet.headers) if name and at not in reserved]


def match_rows(
    sheet: Sheet,
    manifests: Sequence[Manifest],
    notes: list[str],
    features: Collection[int] = (),
    in_order: bool = True,
) -> Match:
    """Find the columns that name the sheet's rows, and then its rows for each record.

    A sheet without such a column is taken in the manifest's order, or refused unless `in_order`.
    """
    records = [record for manifest in manifests for record in manifest.records]
    roles = _role_columns(sheet, manifests[0])
    naming = {column for role, column in roles.items() if role in NAMING_ROLES}
    if rows := _own_rows(sheet, manifests):
        return Match(rows, [], naming)
    found, unmatched = _find_keys(sheet, manifests, roles, features)
    if not found:
        _refuse_unmatched(sheet, unmatched, records, in_order)
        rows = _join_by_order(sheet, records, notes)
        if "label" in roles:
            _check_labels(sheet, roles["label"], records)
        return Match(rows, [], naming)
    keys = necessary_keys(found)
    keys += [] if object_names(sheet) else list(completing_keys(sheet, manifests, keys))
    naming |= {each.column for each in (*found, *keys)}
    return Match(_join_by_name(sheet, keys, records, notes), keys, naming)


def _own_rows(sheet: Sheet, manifests: Sequence[Manifest]) -> Rows:
    """Return the rows of a table that is itself one of the manifests. For any other it is empty."""
    start = 0
    for manifest in manifests:
        own = manifest.sheet.columns[: len(sheet.columns)]  # Further tables may have added some.
        if sheet.path.samefile(manifest.sheet.path) and sheet.columns == own:
            return {start + row: [row] for row in range(len(sheet.lines))}
        start += len(manifest.records)
    return {}


def _find_keys(
    sheet: Sheet, manifests: Sequence[Manifest], roles: Mapping[str, int], features: Collection[int]
) -> tuple[list[Key], list[int]]:
    """Return the keys, which agree, and the columns that look like identifiers but are no key."""
    known = manifest_identifiers(manifests, sheet.headers)
    declared = [*declared_keys(sheet, roles, known), *image_keys(sheet, manifests)]
    taken = {*(each.column for each in declared), sheet.exported("patch")}
    taken |= {column for role, column in roles.items() if role not in NAMING_ROLES}
    measured = set(sheet.format.measurements(sheet.headers)) if sheet.format else set()
    free = [
        column
        for column, header in enumerate(sheet.headers)
        if column not in taken
        and (
            not (header in measured or column in features)
            or identifiers.has_identifier_header(header, sheet.columns[column], strict=True)
        )
    ]
    others, unmatched = other_keys(sheet, free, known, with_bare_numbers=not declared)
    keys = credible_keys(sheet, [*declared, *others], bool(unmatched))
    check_agreement(sheet, keys)
    return keys, unmatched


def _role_columns(sheet: Sheet, manifest: Manifest) -> dict[str, int]:
    prefixes = dict.fromkeys(["", sheet.format.metadata_prefix if sheet.format else ""])
    roles: dict[str, int] = {}
    for role, header in (*manifest.role_headers.items(), *((role, role) for role in _ROLES)):
        for prefix in prefixes:
            column = None if role in roles else sheet.headed(prefix + header)
            if column is not None and (role != header or column not in roles.values()):
                roles[role] = column
    if "patch" in roles and roles["patch"] == sheet.exported("patch"):
        del roles["patch"]  # Two kinds of object can share numbers without being the same.
    return roles


def _join_by_name(
    sheet: Sheet, keys: Sequence[Key], records: Sequence[ManifestRow], notes: list[str]
) -> Rows:
    for each in keys:
        refuse(sheet.cell_problems(each.column))
        check_unambiguous(sheet, each)
    sides = zip(*map(exact_names, keys), strict=True)
    theirs, ours = (list(zip(*side, strict=True)) for side in sides)
    columns = " and ".join(sheet.describe(each.column) for each in keys)
    objects, patches = object_names(sheet), [record.patch for record in records]
    for names in objects:
        theirs_by_object = [(*name, each) for name, each in zip(theirs, names, strict=True)]
        ours_by_object = [(*name, each) for name, each in zip(ours, patches, strict=True)]
        shared = set(theirs) & set(ours)
        if shared and not any(n[:-1] in shared for n in {*theirs_by_object} ^ {*ours_by_object}):
            theirs, ours, objects = theirs_by_object, ours_by_object, []
            break
    if any(each.evidence is not Evidence.DECLARED for each in keys):
        notes.append(f"{sheet.path.name} was joined to the manifest by {columns}.")
    if theirs == ours and not objects:
        return {row: [row] for row in range(len(ours))}

    def spelt(row: int) -> str:
        return " ".join(normalise_name(each.cells[row]) for each in keys).strip() or "(no name)"

    row_of: dict[tuple[str, ...], list[int]] = {}
    for row, name in enumerate(theirs):
        row_of.setdefault(name, []).append(row)
    rows = {at: row_of[name] for at, name in enumerate(ours) if name in row_of and any(name)}
    if not rows:
        first = " ".join(each.identifier.cells[0] for each in keys)
        raise InputError(
            f"{sheet.location} names no row of the manifest: in {columns} it starts with "
            f"'{spelt(0)}', and the manifest with '{first}'. Use the same names in both."
        )
    # A table's objects can be pooled, as long as they all belong to one sample.
    samples = {(name, record.sample) for name, record in zip(ours, records, strict=True)}
    pooled = objects and len(samples) == len(set(ours))
    if not pooled:
        _check_repeated_rows(sheet, keys, rows, columns)
        rows = {at: group[:1] for at, group in rows.items()}
    _check_one_subject(sheet, rows, records, columns)
    used = {each[0] for each in rows.values()}
    if spare := sorted(spelt(each[0]) for each in row_of.values() if each[0] not in used):
        notes.append(f"{sheet.path.name} has rows that the manifest lacks: {listed(spare, 5)}.")
    return rows


def _check_repeated_rows(sheet: Sheet, keys: Sequence[Key], rows: Rows, columns: str) -> None:
    """Refuse several rows under one name, unless they are copies of one another."""
    repeated: dict[str, list[int]] = {}
    for group in (group for group in rows.values() if len(group) > 1):
        if any(len({cells[row] for row in group}) > 1 for cells in sheet.columns):
            repeated[" ".join(each.cells[group[0]].strip() for each in keys)] = group
    if repeated:
        name, group = next(iter(repeated.items()))
        lines = listed((sheet.lines[row] for row in group), 5)
        raise InputError(
            f"{sheet.location} has several rows for {listed(repeated, 5)} in {columns}, and they "
            f"differ. Those of {name} are rows {lines}. Keep one of them, give both files a "
            "'sample' column that tells them apart, or use this file as the manifest."
        )


def _check_one_subject(
    sheet: Sheet, rows: Rows, records: Sequence[ManifestRow], columns: str
) -> None:
    owners: dict[int, ManifestRow] = {}
    for at, (row, *_) in rows.items():
        record = records[at]
        owner = owners.setdefault(row, record)
        if owner is not record and identifier_key(owner.subject) != identifier_key(record.subject):
            raise InputError(
                f"{sheet.place(row)} matches two subjects by {columns}: {owner.subject} "
                f"({owner.place}) and {record.subject} ({record.place}). Give both files the "
                "same subject column."
            )


def _refuse_unmatched(
    sheet: Sheet, unmatched: Sequence[int], records: Sequence[ManifestRow], in_order: bool
) -> None:
    """Refuse a sheet without a key, unless it may go `in_order` and nothing could name its rows."""
    if (images := sheet.exported("sample")) is not None:
        raise InputError(
            f"{sheet.location} does not say which row of the manifest each image is. Give the "
            f"manifest the column '{sheet.headers[images]}' too, or export the images' file names "
            "or the subjects with the measurements."
        )
    if unmatched and (in_order or not identifiers.counts_rows(sheet.columns[unmatched[0]])):
        column = unmatched[0]
        refuse(sheet.cell_problems(column))
        if identifiers.counts_rows(sheet.columns[column]):
            raise InputError(
                f"{sheet.location}: {sheet.describe(column)} could count the rows or name them. "
                "Give it the manifest's header if it names them, and otherwise remove it."
            )
        otherwise = " If the rows are in the same order, remove that column." if in_order else ""
        raise InputError(
            f"{sheet.location} names no row of the manifest, or too few: {sheet.describe(column)} "
            f"looks like an identifier, but has {listed(sheet.texts(column)[:3])} where the "
            f"manifest has {listed(record.subject for record in records[:3])}. Use the same names "
            f"under the same header in both.{otherwise}"
        )
    if not in_order:
        raise InputError(
            f"{sheet.location} has no column that names the manifest's rows, and their order is no "
            "proof of whose they are. Give it the manifest's subject column, under the same header."
        )


def _join_by_order(sheet: Sheet, records: Sequence[ManifestRow], notes: list[str]) -> Rows:
    if len(sheet.lines) != len(records):
        raise InputError(
            f"{sheet.location} has {len(sheet.lines)} rows for the manifest's {len(records)}, and "
            "no column that names them. Give it the manifest's sample or subject column."
        )
    notes.append(
        f"{sheet.path.name} has no column of names, so its rows were taken in the manifest's order."
    )
    return {row: [row] for row in range(len(records))}


def _check_labels(sheet: Sheet, column: int, records: Sequence[ManifestRow]) -> None:
    labels = sheet.texts(column)
    missing = missing_labels([*labels, *(record.label for record in records)])
    classes = {class_key(record.label) for record in records}
    spelling = (
        class_key if len(set(map(normalise_name, classes))) < len(classes) else normalise_name
    )  # The genotypes Aa and aa are different classes.
    for row, (theirs, record) in enumerate(zip(labels, records, strict=True)):
        number = to_number(theirs, ".")
        same_number = number is not None and number == to_number(record.label, ".")
        same = same_number or spelling(theirs) == spelling(record.label)
        if not same and missing.isdisjoint((theirs, record.label)):
            raise InputError(
                f"{sheet.place(row)} has the label '{theirs}' where the manifest has "
                f"'{record.label}', so their rows are not in the same order. Give both files a "
                "'sample' column."
            )
