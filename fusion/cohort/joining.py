"""Matches the rows of another table to those of the manifest."""

from collections.abc import Sequence

from fusion.cohort.exported_rows import Pair, image_names, object_names
from fusion.cohort.exports import is_cellprofiler, is_pyradiomics
from fusion.cohort.manifest import Manifest, Record
from fusion.cohort.names import BLANKS, key
from fusion.cohort.numbers import to_number
from fusion.cohort.sheets import Sheet
from fusion.errors import InputError, listed

_NAMES = ("subject", "sample", "patch")
_ROLES = (*_NAMES, "label", "site", "augmented", "external", "train_only")

Keys = dict[int, list[str]]
"""For each column that names the table's rows, the records' own names."""


def join(
    sheet: Sheet, manifests: Sequence[Manifest], notes: list[str]
) -> tuple[dict[int, list[int]], list[int]]:
    """The sheet's rows for each record that has any, and the columns that are left for features.

    A record has several rows only where they are the objects of its image.
    """
    records = [record for manifest in manifests for record in manifest.records]
    stated = manifests[0].role_headers
    cellprofiler = is_cellprofiler(sheet.headers)
    roles: dict[str, int] = {}
    for role, header in (*stated.items(), *((role, role) for role in _ROLES)):
        for name in (header, f"Metadata_{header}")[: 1 + cellprofiler]:
            if role not in roles and (column := sheet.headed(name)) is not None:
                roles[role] = column
    if cellprofiler and roles.get("patch") == sheet.find("patch") != sheet.headed("patch"):
        del roles["patch"]  # Two kinds of object can share numbers without being the same.
    keys: Keys = {}
    for role in _NAMES:
        ours = [key(getattr(record, role)) for record in records]
        if role in roles and (role in stated or set(ours) & set(_keys(sheet, roles[role]))):
            keys[roles[role]] = ours
    exported = cellprofiler or is_pyradiomics(sheet.headers)
    pairs = image_names(sheet, manifests) if exported else []
    if not (keys or pairs or cellprofiler):
        keys = _first_column(sheet, manifests, records)
    pairs = [*((_keys(sheet, column), ours) for column, ours in keys.items()), *pairs]
    if pairs:
        rows = _by_name(sheet, pairs, records, notes)
    elif cellprofiler:
        raise InputError(
            f"{sheet.path} does not say which row of the manifest each image is. Give the manifest "
            "an ImageNumber column, or export the images' file names or metadata with the objects."
        )
    elif len(sheet.lines) == len(records):
        rows = {row: [row] for row in range(len(records))}
        if "label" in roles:
            _check_order(sheet, roles["label"], records)
    else:
        raise InputError(
            f"{sheet.path} has {len(sheet.lines)} rows for the manifest's {len(records)}, and no "
            "column that names them. Give it the manifest's sample or subject column."
        )
    reserved = {*roles.values(), *keys}
    return rows, [at for at, name in enumerate(sheet.headers) if name and at not in reserved]


def _keys(sheet: Sheet, column: int) -> list[str]:
    return list(map(key, sheet.texts(column)))


def _by_name(
    sheet: Sheet, pairs: Sequence[Pair], records: Sequence[Record], notes: list[str]
) -> dict[int, list[int]]:
    theirs, ours = (list(zip(*side, strict=True)) for side in zip(*pairs, strict=True))
    objects, patches = object_names(sheet), [record.patch for record in records]
    for names in objects:
        theirs_by_object = [(*name, each) for name, each in zip(theirs, names, strict=True)]
        ours_by_object = [(*name, each) for name, each in zip(ours, patches, strict=True)]
        shared = set(theirs) & set(ours)
        if shared and not any(n[:-1] in shared for n in {*theirs_by_object} ^ {*ours_by_object}):
            theirs, ours, objects = theirs_by_object, ours_by_object, []
            break
    if theirs == ours and not objects:
        return {row: [row] for row in range(len(ours))}
    row_of: dict[tuple[str, ...], list[int]] = {}
    for row, name in enumerate(theirs):
        row_of.setdefault(name, []).append(row)
    # A table's objects can be pooled, as long as they all belong to one sample.
    samples = {(name, record.sample) for name, record in zip(ours, records, strict=True)}
    pooled = objects and len(samples) == len(set(ours))
    if not pooled and (repeated := [" ".join(n) for n, rows in row_of.items() if len(rows) > 1]):
        raise InputError(
            f"{sheet.path} has several rows for {listed(repeated, 5)}, so they cannot be matched "
            "to the manifest. Give both files a 'sample' column that tells the rows apart, or use "
            "this file as the manifest."
        )
    rows = {at: row_of[name] for at, name in enumerate(ours) if name in row_of}
    if not rows:
        raise InputError(
            f"{sheet.path} names no row of the manifest: it starts with '{' '.join(theirs[0])}', "
            f"and the manifest with '{' '.join(ours[0])}'. Use the same names in both."
        )
    if spare := [" ".join(name) for name in sorted(row_of.keys() - set(ours))]:
        notes.append(f"{sheet.path.name} has rows that the manifest lacks: {listed(spare, 5)}.")
    return rows


def _first_column(sheet: Sheet, manifests: Sequence[Manifest], records: Sequence[Record]) -> Keys:
    """Row names under another header, or under none, as R and pandas write them."""
    theirs = _keys(sheet, 0)
    names, unnamed = set(theirs), not sheet.headers[0]
    if len(names) < len(theirs):
        return {}
    choices = [[key(getattr(record, role)) for record in records] for role in ("sample", "subject")]
    first = manifests[0].sheet
    if key(first.headers[0]) == key(sheet.headers[0]) and first.path != sheet.path:
        choices.append([name for each in manifests for name in _keys(each.sheet, 0)])
    numbers = all(to_number(name, ".") is not None for name in names)
    counts = unnamed and theirs in ([str(n + i) for i in range(len(theirs))] for n in (0, 1))
    for ours in choices:
        # Numbers can overlap by chance: a row index from 0 does, with subjects numbered from 1.
        if names <= set(ours) if numbers else names & set(ours):
            if counts and ours != theirs:
                raise InputError(
                    f"{sheet.path}: its first column, which has no header, could count the rows "
                    "or name them. Give it the manifest's header, or remove it."
                )
            return {0: ours}
    return {0: choices[0]} if unnamed and not numbers else {}


def _check_order(sheet: Sheet, column: int, records: Sequence[Record]) -> None:
    for row, (theirs, record) in enumerate(zip(sheet.texts(column), records, strict=True)):
        number = to_number(theirs, ".")
        same_number = number is not None and number == to_number(record.label, ".")
        texts = {key(theirs), key(record.label)}
        if len(texts) > 1 and not same_number and not texts & BLANKS:
            raise InputError(
                f"{sheet.place(row)} has the label '{theirs}' where the manifest has "
                f"'{record.label}', so their rows are not in the same order. Give both files a "
                "'sample' column."
            )
