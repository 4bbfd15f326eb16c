"""Finds where the paths of a cohort's images hold the subjects that a sheet lists."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from fusion.cohort.discovery.propose_manifest import Row, as_typed
from fusion.cohort.discovery.walk import Words, split_words
from fusion.spelling import identifier_key


def find_listed_subjects(rows: Sequence[Row], names: Iterable[str]) -> list[str] | None:
    """Return each row's subject, if one place in most paths holds one of these `names`.

    The sheet's spelling is used, so the separators may differ, and a path may hold more than the
    subject, as `LUNG1-001_visit2.nii` does.
    """
    spellings: dict[str, set[str]] = {}
    for name in names:
        spellings.setdefault(_key(split_words(name)), set()).add(name)
    listed = {key: min(each) for key, each in spellings.items() if key and len(each) == 1}
    best, most = None, 1
    for found in _places(rows):
        keys = set(map(_key, found))
        # Any numbers are among those of a long list, so they must make up much of it.
        among = len(keys | listed.keys()) if all(map(str.isdecimal, keys)) else len(keys)
        if (matched := len(keys & listed.keys())) > most and 2 * matched >= among:
            best, most = found, matched
    if best is None:
        return None
    return [
        listed.get(_key(words)) or as_typed(words, min(row.files.values()))
        for words, row in zip(best, rows, strict=True)
    ]


def _places(rows: Sequence[Row]) -> Iterator[list[Words]]:
    """Yield the words that each row has in one place, for every run of words in a path's parts.

    Fields and visits are numbered too. So a bare number counts only at the start of a name, and
    where no number varies in the folders above it.
    """
    for depth in range(min(len(row.parts) for row in rows)):
        before = {_numbered(*row.parts[:depth]) for row in rows}
        longest = max(len(row.parts[depth]) for row in rows)
        for start, stop in combinations(range(longest + 1), 2):
            found = [row.parts[depth][start:stop] for row in rows]
            is_bare = all("".join(words).isdecimal() for words in found)
            if all(found) and not (is_bare and (start or len(before) > 1)):
                yield found


def _numbered(*parts: Words) -> Words:
    return tuple(word for part in parts for word in part if any(map(str.isdecimal, word)))


def _key(words: Words) -> str:
    return identifier_key("_".join(words))
