"""Infers classes, subjects and batches from the words in a cohort's paths.

Each function answers for all paths at once, or returns None if the names give no evidence.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fusion.cohort.discovery.names.channels import REPEAT
from fusion.cohort.discovery.names.dates import MONTH_NAME, is_date
from fusion.cohort.discovery.names.words import (
    CLASS,
    FIELD,
    GROUP,
    PIECE,
    SUBJECT,
    Parts,
    Words,
    all_words,
    without,
)

MOST_CLASSES = 12
_SET = r"train(ing)?|test(ing)?|val(idation)?"
_BATCH = rf"(site|cent(re|er)|hospital|batch|scanner)_?[^_]*|{MONTH_NAME}"
_NO_CLASS = re.compile(rf"(?i){_SET}|{_BATCH}|\d+x")
_OCCASION = re.compile(r"(?i)(plate|run|exp|experiment|session|day|cohort|round)_?(\d+|[a-z])")
_NUMBERED_BATCH = re.compile(r"(?i)(batch|run|exp|experiment|round|cohort)\d+")
_NUMBERED_CLASS = re.compile(r"(?i)(controls?|ctrl|wt|c?ko|het|sham|treated|mutant)\d+")


def find_labels(paths: Sequence[Parts]) -> tuple[list[str], list[Parts], str] | None:
    """Return each sample's class, the rest of its path, and where the classes were found."""
    for needs_known_word in (True, False):
        for at in range(min(map(len, paths)) - 1):
            if labels := _classes_of_folders([path[at] for path in paths], at, needs_known_word):
                return labels, [(*path[:at], *path[at + 1 :]) for path in paths], "folder names"
    # "no_tumour" must not pass for "tumour".
    if any(word.lower() in ("no", "non", "not") for path in paths for word in all_words(path)):
        return None
    for words in _class_words(paths):
        labels = [w.rstrip("0123456789") if _NUMBERED_CLASS.fullmatch(w) else w for w in words]
        if 1 < len({label.lower() for label in labels}) <= MOST_CLASSES:
            rests = [without(path, [label]) for path, label in zip(paths, labels, strict=True)]
            return labels, rests, "a word in the names"
    return None


def _classes_of_folders(folders: Sequence[Words], depth: int, known: bool) -> list[str] | None:
    labels = ["_".join(word for word in folder if not is_date(word)) for folder in folders]
    if known and not any(map(CLASS.fullmatch, set(labels))):  # As in "WT mice" and "KO mice".
        shared = set.intersection(*map(set, set(folders)))
        labels = [
            "_".join(w for w in each if w not in shared and not is_date(w)) for each in folders
        ]
    counts = Counter(labels)
    if not 1 < len(counts) <= MOST_CLASSES or "" in counts or any(map(_NO_CLASS.fullmatch, counts)):
        return None
    if known:
        return labels if any(map(CLASS.fullmatch, counts)) else None
    is_dated = any(is_date(word) for folder in set(folders) for word in folder)
    is_other = any(
        re.search(r"\d$", name)
        or GROUP.fullmatch(name)
        or SUBJECT.search(name)
        or _OCCASION.fullmatch(name)
        or any(PIECE.fullmatch(word) or _NUMBERED_CLASS.fullmatch(word) for word in name.split("_"))
        or (REPEAT.fullmatch(name) and depth)
        for name in counts
    )
    return labels if not (is_dated or is_other) and min(counts.values()) > 1 else None


def _class_words(paths: Sequence[Parts]) -> Iterator[list[str]]:
    """Yield a word of each path: a known class, or else one that stands where others have those."""
    words = [all_words(path) for path in paths]
    known = {w for w in set().union(*words) if CLASS.fullmatch(w) or _NUMBERED_CLASS.fullmatch(w)}
    found = [known.intersection(each) for each in words]
    if all(len(each) == 1 for each in found):
        yield [min(each) for each in found]
    elif len(set(map(len, words))) == 1:
        for column in zip(*words, strict=True):
            counts = Counter(column)
            others = counts.keys() - known
            is_other = any(is_date(w) or SUBJECT.match(w) or w.isdecimal() for w in others)
            if known & counts.keys() and not is_other and min(counts.values()) > 1:
                yield list(column)


def is_split(folder: Words) -> bool:
    """Whether the folder is named as a site, a batch, a magnification, or a set such as "test"."""
    return bool(_NO_CLASS.fullmatch("_".join(folder)))


def find_dates(paths: Sequence[Parts]) -> list[str] | None:
    """Return the first date of each path that is not the same in all, if nearly all have one."""
    dates = [[word for word in all_words(path) if is_date(word)] for path in paths]
    shared = set.intersection(*map(set, dates))
    found = [next((word for word in each if word not in shared), "") for each in dates]
    return found if 10 * found.count("") <= len(found) else None


def find_batches(paths: Sequence[Parts]) -> list[str] | None:
    """Return the word of each path that names its batch, centre or run, if they differ."""

    def batch_of(path: Parts) -> str:
        # In a plate's names, a site is a field of view.
        folders = ("_".join(part) for part in path[:-1])
        named = (name for name in folders if re.fullmatch(f"(?i){_BATCH}", name))
        return next(named, "") or next(filter(_NUMBERED_BATCH.fullmatch, all_words(path)), "")

    found = list(map(batch_of, paths))
    return found if all(found) and len(set(found)) > 1 else None


def find_subjects(paths: Sequence[Parts]) -> tuple[list[str], str] | None:
    """Return each sample's subject, and where the subjects were found.

    The classes and channels must already have been removed from `paths`.
    """
    paths = [(*(part for part in path[:-1] if not is_split(part)), path[-1]) for path in paths]
    paths = [without(path, filter(is_date, all_words(path))) for path in paths]
    texts = ["_".join(w for w in all_words(path) if not FIELD.fullmatch(w)) for path in paths]
    found = [list(SUBJECT.finditer(text)) for text in texts]
    # A whole word is surer than "m", and that than "p", which also counts passages and days.
    for letter in ("", "m", "p"):
        own = ([m for m in each if (m["letter"] or "").lower() == letter] for each in found)
        matches = [each[0] for each in own if each]
        if len(matches) == len(paths) and len({match[0] for match in matches}) > 1:
            if not letter or _count_subjects(matches, letter):
                return [match[0] for match in matches], "names"
            break
    for at in range(min(map(len, paths)) - 1):
        folders = ["_".join(path[at]) for path in paths]
        names = set(folders)
        if len(names) > 1:
            if _are_one_series(names):
                return folders, "numbered folders"
            break
    return None


def _count_subjects(matches: Sequence[re.Match[str]], letter: str) -> bool:
    """Whether words such as "m2" or "p2" name subjects, rather than tiles or positions within one.

    After something else that varies they may be either, unless numbered as mice are: with large
    numbers, or straight through folders such as those of two microscopes.
    """
    before = {match.string[: match.start()] for match in matches}
    numbers = {int(match[0].lstrip("mMpP_")) for match in matches}
    is_once = len({match.string[: match.end()] for match in matches}) == len(numbers)
    runs_through = is_once and not any(re.search(r"\d", text) for text in before)
    return len(before) == 1 or (letter == "m" and (min(numbers) > len(numbers) or runs_through))


def _are_one_series(names: set[str]) -> bool:
    """Whether folders differ only in their last number, and are no pieces of a subject."""
    ends = {name.rpartition("_")[2] for name in names}
    if len(ends) == 1 and all("_" in name for name in names):
        return _are_one_series({name.rpartition("_")[0] for name in names})
    stems = {re.sub(r"\d+$", "", name).lower() for name in names}  # `left_1`, `right_1` may be one.
    numbered = all(name[-1].isdecimal() and re.search(r"[^\W\d_]", name) for name in names)
    is_piece = any(PIECE.fullmatch(word) for name in names for word in (name, *name.split("_")))
    # `A1_1` and `A1_2` may be fields of A1. A collection's name, as in `LUNG1_001`, is longer.
    is_nested = any(re.search(r"(?<![^\W\d_]{3})(?<!\d)\d+_\d{1,2}$", name) for name in names)
    return len(stems) == 1 and numbered and not is_piece and not is_nested
