"""Finds readers, repeat scans and visits that a manifest holds and its study does not declare."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from fusion.cohort.manifest import repeat_words as words
from fusion.cohort.manifest.rows import Manifest
from fusion.errors import listed
from fusion.spelling import BLANKS, identifier_key, normalise_name


def note_undeclared(manifest: Manifest) -> list[str]:
    """Return a note on each column that seems to hold or to mark repeats, and has no such role."""
    return [*_in_rows(manifest), *_in_columns(manifest)]


def _in_rows(manifest: Manifest) -> Iterator[str]:
    sheet, subjects = manifest.sheet, [identifier_key(each.subject) for each in manifest.records]
    if len(set(subjects)) == len(subjects):
        return
    for at, header in enumerate(sheet.headers):
        is_reader = words.READER_HEADER.fullmatch(header)
        if at in manifest.roles.values() or not (is_reader or words.VISIT_HEADER.fullmatch(header)):
            continue
        marks: dict[str, dict[str, str]] = defaultdict(dict)
        for subject, cell in zip(subjects, sheet.columns[at], strict=True):
            if normalise_name(cell) not in BLANKS:
                marks[subject].setdefault(identifier_key(cell), cell.strip())
        if not (several := [own for own in marks.values() if len(own) > 1]):
            continue
        column = shlex.quote(header)
        remedy = (
            f"If they are readings of the same samples, add --second-reader {column}."
            if is_reader
            else f"For the change between two visits add --visit {column}, and for repeat scans "
            f"--retest {column}. To predict from one visit, remove the other rows."
        )
        yield (
            f"The rows of {len(several):,} subjects differ in '{header}' "
            f"({listed(several[0].values(), 3)}), and all are used alike. {remedy}"
        )


def _in_columns(manifest: Manifest) -> Iterator[str]:
    originals = {normalise_name(name): name for name in manifest.images}
    for name in filter(words.RETEST.search, manifest.images):
        stem = normalise_name(words.RETEST.sub("", name)).strip("_ -")
        if original := originals.get(stem) or originals.get(f"{stem}_test"):
            yield (
                f"The column {name} is measured as a channel of its own. If it holds repeat scans, "
                f"add --retest {shlex.quote(f'{original}={name}')}."
            )
