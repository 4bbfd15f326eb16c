"""Decides which labels name the same class, and which mean that the class is not known."""

import math
import re
import unicodedata
from collections.abc import Sequence

from fusion.spelling import BLANKS, normalise_name, one_spelling

NULL = "null"
"""This label is a genotype in some cohorts, and a database's word for an empty cell in others."""
REST = "all others"
"""The negative class, where some values of the label are set against all others."""
FEW_CLASSES, MOST_NUMBERED_CLASSES = 5, 20
"""Numeric labels are classes up to the first of these counts, and continuous above the second."""
LONGEST_CODE = 3
_SHORT_WORDS = frozenset(
    {"yes", "no", "ja", "oui", "non", "pos", "neg", "low", "lo", "mid", "med", "hi", "on", "off"}
    | {"old", "new", "pre", "ill", "bad", "ok", "man", "men", "boy", "wt", "ko", "ctl", "con"}
    | {"red", "fat", "fed", "dry", "wet", "day", "top", "eye", "gut", "rat", "dog", "cat", "pig"}
    | {"het", "hom", "mut", "tg", "cko", "dko", "ctr", "hc", "veh", "pbs", "lps", "hfd", "tbi"}
    | {"dm", "t1d", "t2d", "ad", "mci", "pd", "ms", "als", "ibd", "uc", "oa", "ra", "ckd", "bph"}
    | {"hcc", "gbm", "lgg", "hgg", "crc", "rcc", "scc", "bcc", "idc", "ilc", "msi", "mss", "pcr"}
)
"""These are words or well-known abbreviations, and not codes, so their case means nothing."""
_INITIALS = ({"m", "f"}, {"y", "n"}, {"t", "f"})
_ANSWERS = ({"yes", "no"}, {"y", "n"}, {"true", "false"})
_ALLELES = re.compile(r"(?!ii$)(?:([a-z])[/|]?\1)+")
"""Matches genotypes such as `aabb` and `a/a`, but not the Roman numeral."""


def class_key(text: str) -> str:
    """Return a key that all spellings of a class share. Short codes and genotypes keep
    their case.
    """
    words = unicodedata.normalize("NFKC", text).split()
    letters = "".join(filter(str.isalnum, normalise_name(text)))
    if len(letters) <= LONGEST_CODE and letters not in _SHORT_WORDS:
        return " ".join(words)
    return " ".join(
        word if _ALLELES.fullmatch(normalise_name(word)) else normalise_name(word) for word in words
    )


def class_names(labels: Sequence[str]) -> list[str]:
    """Return each label's class in one spelling, or "" where the label is missing.

    `Tumour` and `tumour` are one class, as are `1` and `1.0`. `Aa` and `aa` are two.
    """
    known = set(labels) - missing_labels(labels)
    numbers = {text: number_of(text) for text in known}
    if None not in numbers.values():
        shortest = {numbers[text]: text for text in sorted(known, key=lambda t: (-len(t), t))}
        return [shortest[numbers[text]] if text in known else "" for text in labels]
    names = one_spelling(
        labels, normalise_name if set(map(normalise_name, known)) in _INITIALS else class_key
    )
    return [name if text in known else "" for text, name in zip(labels, names, strict=True)]


def missing_labels(labels: Sequence[str]) -> set[str]:
    """Return the labels that mean "not known".

    `null` is a class, except among numbers or beside yes and no, where it cannot be one.
    """
    keys = {text: normalise_name(text) for text in set(labels)}
    others = set(keys.values()) - BLANKS
    null_is_missing = others in _ANSWERS or (
        len(others) != 1 and all(number_of(text) is not None for text in others)
    )
    blanks = BLANKS if null_is_missing else BLANKS - {NULL}
    return {text for text, its_key in keys.items() if its_key in blanks}


def matching_classes(typed: str, classes: Sequence[str]) -> list[str]:
    """Return the classes that a setting may mean. Case is ignored unless a class matches
    exactly.
    """
    number = number_of(typed)
    exact = [name for name in classes if class_key(name) == class_key(typed)]
    return exact or [
        name
        for name in classes
        if normalise_name(name) == normalise_name(typed)
        or (number is not None and number_of(name) == number)
    ]


def class_notes(classes: Sequence[str]) -> list[str]:
    """Return a note for each way of reading the labels that the user may not have meant."""
    notes = []
    spellings: dict[str, list[str]] = {}
    for name in classes:
        spellings.setdefault(normalise_name(name), []).append(f"'{name}'")
    for names in spellings.values():
        if len(names) > 1:
            notes.append(
                f"The labels {' and '.join(names)} differ only in case, and are taken as different "
                "classes, as genotypes are. If they are one class, spell them alike."
            )
    if NULL in spellings:
        notes.append(
            f"The label {spellings[NULL][0]} is taken as a class. If it means that the label is "
            "not known, empty those cells."
        )
    return notes


def number_of(label: str) -> float | None:
    """Return the label as a finite number, or None if it is not one."""
    try:
        number = float(label)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in label else None
