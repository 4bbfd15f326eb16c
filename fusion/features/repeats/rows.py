"""Repeats that have rows of their own, which a column tells from the originals."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from fusion.cohort.manifest.rows import Manifest, ManifestRow, column_cells
from fusion.errors import InputError, listed, nearest
from fusion.spelling import BLANKS, identifier_key, normalise_name

_SAYS_REPEAT = re.compile(r"re-?(test|peat|scan|read)|second|^(yes|true)$")


def cells_of(manifests: Sequence[Manifest], name: str, role: str) -> list[str]:
    """Return each row's text in a column, which the first manifest must have."""
    sheet = manifests[0].sheet
    cells = column_cells(manifests, sheet.headers[sheet.require(name, role)])
    return ["" if normalise_name(cell) in BLANKS else cell.strip() for cell in cells]


def with_subjects(manifest: Manifest, pattern: str) -> Manifest:
    """Return the manifest with each subject cut down to the part that the pattern matches."""
    records = []
    for record in manifest.records:
        if not ((found := re.search(pattern, record.subject)) and found[0]):
            raise InputError(
                f"{record.place}: the subject_pattern '{pattern}' matches no part of "
                f"'{record.subject}'. Correct one of them."
            )
        records.append(replace(record, subject=found[0]))
    return replace(manifest, records=records)


def pair_rows(
    records: Sequence[ManifestRow],
    marks: Sequence[str],
    groups: Sequence[str],
    original: str | None,
) -> dict[int, tuple[int, int]]:
    """Return, for each row that is a repeat, its occasion from 1 and a row of its original sample.

    Among a subject's rows of one group and visit, those with its first mark are the originals. If
    it has several samples under one mark, their names say which repeats which.
    """
    keys = [identifier_key(mark) for mark in marks]
    rows: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (record, group) in enumerate(zip(records, groups, strict=True)):
        place = identifier_key(record.subject), group, normalise_name(record.visit)
        rows[place][keys[row]].append(row)
    counts = Counter(key for own in rows.values() for key in own)
    if original is not None and identifier_key(original) not in counts:
        raise InputError(f"No row is marked '{original}'. {nearest(original, set(marks))}")

    def precedence(key: str) -> tuple[object, ...]:
        naturally = re.sub(r"\d+", lambda digits: digits[0].zfill(20), key)
        is_named = original is not None and key == identifier_key(original)
        return not is_named, key != "", bool(_SAYS_REPEAT.search(key)), -counts[key], naturally

    pairs = {}
    for own in rows.values():
        first, *later = (own[key] for key in sorted(own, key=precedence))
        samples = {identifier_key(records[row].sample): row for row in first}
        for occasion, repeated in enumerate(later, 1):
            names = [identifier_key(records[row].sample) for row in repeated]
            is_lone = len(samples) == len(set(names)) == 1
            for row, name in zip(repeated, names, strict=True):
                if not (is_lone or name in samples):
                    raise InputError(
                        f"{records[row].place}: it is not clear which of the samples of "
                        f"{records[row].subject} this row repeats "
                        f"({listed([records[at].sample for at in samples.values()], 3)}). Name the "
                        "column that tells them apart: with `sample` (--sample) for lesions or "
                        "fields of view, or with `per` (--per) for ICCs of each region."
                    )
                pairs[row] = occasion, samples.get(name, first[0])
    return pairs


def only_rows(manifests: Sequence[Manifest], kept: Sequence[bool]) -> list[Manifest]:
    """Return the manifests with some of their rows. `kept` has a value for each of all rows."""
    found, start = [], 0
    for manifest in manifests:
        sheet, own = manifest.sheet, kept[start : (start := start + len(manifest.records))]
        columns = [tuple(compress(cells, own)) for cells in sheet.columns]
        sheet = replace(sheet, lines=list(compress(sheet.lines, own)), columns=columns)
        found.append(replace(manifest, sheet=sheet, records=list(compress(manifest.records, own))))
    return found
