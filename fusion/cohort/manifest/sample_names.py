"""Keeps a computer's folders out of the names of samples and subjects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from fusion.cohort.manifest.rows import ManifestRow
from fusion.spelling import normalise_name

_ABSOLUTE = re.compile(r"([A-Za-z]:)?[/\\]")
_FOLDER = re.compile(r"[^/\\#]*[/\\]+(?=[^/\\#])")


def without_shared_folders(records: Sequence[ManifestRow]) -> list[ManifestRow]:
    """Shorten the names that are absolute paths, as far as all names stay distinct.

    Pass the training and the test records together, whose files may have the same names.
    """
    samples = _shorten_paths(record.sample for record in records)
    subjects = _shorten_paths(record.subject for record in records)
    if not (samples or subjects):
        return list(records)
    return [
        replace(
            r, sample=samples.get(r.sample, r.sample), subject=subjects.get(r.subject, r.subject)
        )
        for r in records
    ]


def _shorten_paths(names: Iterable[str]) -> dict[str, str]:
    """Cut the folders that all paths share. Paths on different roots keep as few as they can."""
    distinct = set(names)
    paths = {name: _tails(name) for name in distinct if _ABSOLUTE.match(name)}
    others = {normalise_name(name) for name in distinct - paths.keys()}

    def keeps_apart(short: dict[str, str]) -> bool:
        keys = set(map(normalise_name, short.values()))
        return len(keys) == len(set(map(normalise_name, paths))) and keys.isdisjoint(others)

    depths = [len(tails) for tails in paths.values()]
    shared = 0
    while shared + 1 < min(depths, default=0):
        if len({path.removesuffix(tails[shared + 1]) for path, tails in paths.items()}) > 1:
            break
        shared += 1
    if shared > 1:  # The paths share more than the root.
        tries = ({path: t[cut] for path, t in paths.items()} for cut in range(shared, 0, -1))
    else:
        kept = range(1, max(depths, default=0))
        tries = ({path: t[max(len(t) - n, 0)] for path, t in paths.items()} for n in kept)
    return next(filter(keeps_apart, tries), {})


def _tails(path: str) -> list[str]:
    """Return the path, and what is left of it without each further folder."""
    tails = [path]
    while folder := _FOLDER.match(tails[-1]):
        tails.append(tails[-1][folder.end() :])
    return tails
