"""Decides which identifiers name the same subject."""

import re
from collections.abc import Sequence
from itertools import combinations

from fusion.cohort.manifest.classes import class_names
from fusion.errors import InputError, listed
from fusion.spelling import identifier_key, normalise_name, one_spelling

_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]000")


def subject_names(
    subjects: Sequence[str],
    labels: Sequence[str] = (),
    sites: Sequence[str] = (),
    notes: list[str] | None = None,
) -> list[str]:
    """Return each row's subject in one spelling, so that `001`, `1` and `1.0` are one subject.

    Such identifiers are refused if the rows' `labels` or `sites` suggest different subjects.
    """
    names = one_spelling(subjects, identifier_key)
    spellings: dict[str, dict[str, str]] = {}
    for text, name in sorted(set(zip(subjects, names, strict=True))):
        if text != name and normalise_name(text) != normalise_name(name):
            spellings.setdefault(name, {normalise_name(name): name}).setdefault(
                normalise_name(text), text.strip()
            )
    if not spellings:
        return names

    facts = {
        "labels": _by_subject(subjects, class_names(labels)),
        "sites": _by_subject(subjects, list(map(normalise_name, sites))),
    }
    doubts = [
        f"'{one}' and '{other}' ({cause})"
        for group in spellings.values()
        for one, other in combinations(group.values(), 2)
        if (cause := _doubt(normalise_name(one), normalise_name(other), facts))
    ]
    if doubts:
        raise InputError(
            f"These identifiers are the same number, and could be one subject or two: "
            f"{listed(doubts, 5)}. Write them alike if they are one subject, or give them "
            "different names, such as A1 and B1, if they are two."
        )
    if notes is not None:
        groups = (" = ".join(group.values()) for group in spellings.values())
        notes.append(
            f"Identifiers that are the same number count as one subject: {listed(groups, 5)}."
        )
    return names


def _by_subject(subjects: Sequence[str], values: Sequence[str]) -> dict[str, set[str]]:
    """Return the values that are not blank for each subject, by its normalised identifier."""
    found: dict[str, set[str]] = {}
    for subject, value in set(zip(subjects, values, strict=False)):
        if value:
            found.setdefault(normalise_name(subject), set()).add(value)
    return found


def _doubt(one: str, other: str, facts: dict[str, dict[str, set[str]]]) -> str:
    """Return why two spellings of a number may be two subjects, or "" if nothing suggests it."""
    for title, values in facts.items():
        if one in values and other in values and values[one].isdisjoint(values[other]):
            return f"their {title} differ"
    if _MAYBE_THOUSANDS.fullmatch(one) or _MAYBE_THOUSANDS.fullmatch(other):
        return "the mark may separate thousands"
    return ""
