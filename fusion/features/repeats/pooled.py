"""Repeats of subjects whose rows are merged, as several lesions are."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, listed
from fusion.features.repeats.repeat import Repeat
from fusion.spelling import identifier_key, normalise_name


def drop_partial_repeats(
    repeat: Repeat, originals: Sequence[ManifestRow], notes: list[str]
) -> Repeat:
    """Return the repeat without whatever it has for only some of a subject's samples at a visit.

    A value that is pooled over fewer lesions is another quantity, and no repeat of the original.
    """
    repeated = {(_visit_of(each), each.sample): each for each in repeat.records}
    partial: set[tuple[str, str]] = set()
    lacking: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in originals:
        if again := repeated.get((_visit_of(record), record.sample)):
            lacking[_visit_of(record)] |= record.images.keys() - again.images.keys()
        else:
            partial.add(_visit_of(record))
    kept = [at for at, each in enumerate(repeat.records) if _visit_of(each) not in partial]
    subjects = dict.fromkeys(each.subject for each in repeat.records if _visit_of(each) in partial)
    about = (
        f"The {repeat.source} ({repeat.name}) has only some of the samples that are pooled for "
        f"{listed(subjects, 5)}"
    )
    if not kept:
        raise InputError(f"{about}. Repeat all of a subject's samples, or do not pool them.")
    if subjects:
        notes.append(f"{about}, so those repeats were left out.")
    records = [repeat.records[at].without(lacking[_visit_of(repeat.records[at])]) for at in kept]
    return replace(repeat, records=records, given=[values[kept] for values in repeat.given])


def _visit_of(record: ManifestRow) -> tuple[str, str]:
    return identifier_key(record.subject), normalise_name(record.visit)
