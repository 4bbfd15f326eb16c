"""Writes patterns for the user to choose from, where the names leave the subject in doubt."""

import re
from collections.abc import Sequence

from fusion.cohort.discovery.names.dates import is_date
from fusion.cohort.discovery.names.pattern import Pattern
from fusion.cohort.discovery.names.words import CLASS, FIELD, Parts, all_words, find_span
from fusion.errors import InputError

MOST_OFFERED, MOST_TRIED = 3, 2000


def offer_patterns(names: Sequence[str], paths: Sequence[Parts]) -> list[tuple[str, list[str]]]:
    """Return patterns that fit all `names`, each with the subjects that it gives.

    The subject of each ends with another word that varies, and the fewest subjects come first.
    `paths` have the names' words without the channels.
    """
    step = len(names) // MOST_TRIED + 1
    shared = set.intersection(*(set(all_words(path)) for path in paths))
    found: dict[int, tuple[str, list[str]]] = {}
    for words in paths[0]:
        part = [piece for word in words for piece in _pieces(word, names[0])]
        for stop, word in enumerate(part, start=1):
            if word in shared or is_date(word) or FIELD.fullmatch(word) or CLASS.fullmatch(word):
                continue
            start = stop - 1
            while start and not (is_date(part[start - 1]) or FIELD.fullmatch(part[start - 1])):
                start -= 1
            pattern = _write(names[0], part[start:stop], part, shared)
            if pattern and _subjects(pattern, names[::step]):
                subjects = _subjects(pattern, names)
                if len(set(subjects)) > 1:
                    found.setdefault(len(set(subjects)), (pattern.text, subjects))
    return [found[count] for count in sorted(found)[:MOST_OFFERED]]


def _pieces(word: str, name: str) -> list[str]:
    """Part a letter from its number again, if the name has a separator between them."""
    is_apart = re.fullmatch(r"[A-Z]\d+", word) and word not in name
    return [word[0], word[1:]] if is_apart else [word]


def _write(
    name: str, words: Sequence[str], part: Sequence[str], shared: set[str]
) -> Pattern | None:
    """Write the pattern of a name whose subject is `words`, in the folder or file `part`."""
    if not (span := find_span(words, name)) or not find_span(part, name):
        return None
    start = name.rfind("/", 0, span[0]) + 1

    def generalise(text: str) -> str:
        return re.sub(r"[^\s_./-]+", lambda word: word[0] if word[0] in shared else "*", text)

    # A blank takes as little as it can, so the subject's own separators must be spelt out.
    subject = re.sub(r"[^\s_.-]+", "{subject}", name[span[0] : span[1]])
    own, *below = name[span[1] :].split("/")
    after = own[:1] + "*" if own and own[0] in " _.-" else generalise(own)
    if after == ".*":
        after = ""
    text = "/".join([generalise(name[start : span[0]]) + subject + after, *"*" * len(below)])
    try:
        return Pattern.parse(text)
    except InputError:
        return None


def _subjects(pattern: Pattern, names: Sequence[str]) -> list[str]:
    read = [said["subject"] for name in names if (said := pattern.read(name))]
    return read if len(read) == len(names) else []
