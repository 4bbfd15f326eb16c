"""Keeps a computer's folders out of the names that samples take from their images."""

import re
from collections.abc import Sequence
from dataclasses import replace

from fusion.cohort.manifest import Record
from fusion.cohort.names import key

_ABSOLUTE = re.compile(r"([A-Za-z]:)?[/\\]")
_FOLDER = re.compile(r"[^/\\#]*[/\\]+(?=[^/\\#])")


def without_shared_folders(records: Sequence[Record], subject_per_row: bool) -> list[Record]:
    """Cut from absolute paths the folders that all share, as far as names stay distinct.

    Pass the training and the test records together, whose files may have the same names.
    """
    paths = {r.sample for r in records if r.named_by_file and _ABSOLUTE.match(r.sample)}
    others = {key(record.sample) for record in records if record.sample not in paths}
    first, end, cut = min(paths, default=""), 0, 0
    while folder := _FOLDER.match(first, end):
        end = folder.end()
        if not all(path.startswith(first[:end]) and path[end:] for path in paths):
            break
        if others.isdisjoint(key(path[end:]) for path in paths):
            cut = end

    def renamed(record: Record) -> Record:
        name = record.sample[cut:]
        return replace(record, sample=name, subject=name if subject_per_row else record.subject)

    return [renamed(record) if record.sample in paths else record for record in records]
