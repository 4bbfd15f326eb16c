"""Finds the cage, sex or genotype within which animals are numbered afresh."""

import re
from collections.abc import Sequence

from fusion.cohort.discovery.names.words import GROUP, Parts, Words, all_words

GENOTYPE = re.compile(r"(?i)wt|wild_?type|c?ko|knock_?out|het|mutant")
_ANIMAL = re.compile(r"(?i)(m|mouse|animal|rat|rabbit|pig|fish)_?(?P<number>\d+)")
_GROUP_OR_SEX = re.compile(rf"{GROUP.pattern}|(fe)?males?")
# Fiji puts `C1-` before the name of each channel that it splits off.
_SHORT_CAGE = re.compile(r"(?<![^\W_])(?!(?<![^/])C\d-)(C\d+)[\W_]*[mM](ouse)?[\W_]*0?[1-5](?!\d)")


def find_short_cages(names: Sequence[str]) -> set[str]:
    """Return the words such as `C1` in `C1_m1`, if each path has one before one of a few mice."""
    found = [cage[1] for name in names if (cage := _SHORT_CAGE.search(name))]
    return set(found) if len(found) == len(names) else set()


def find_groups(paths: Sequence[Parts], names: Sequence[str]) -> list[Words]:
    """Return the words of each path that name a cage, a litter or a sex."""
    cages = find_short_cages(names)
    return [
        tuple(dict.fromkeys(w for w in all_words(path) if w in cages or _GROUP_OR_SEX.fullmatch(w)))
        for path in paths
    ]


def number_within_groups(
    subjects: Sequence[str], groups: Sequence[Words], labels: Sequence[str]
) -> list[str] | None:
    """Put its groups before each animal's name, if several groups have an animal number 1.

    An animal has one genotype, but may have treated and untreated tissue, and a donor's cells may
    be edited. So no other class, and no other kind of subject, is parted.
    """
    animals = [found for name in subjects if (found := _ANIMAL.fullmatch(re.sub(r"\W", "", name)))]
    # A group that only some names state would part one animal's files.
    if len(animals) < len(subjects) or len(set(map(len, groups))) > 1:
        return None
    if all(map(GENOTYPE.fullmatch, set(labels))):
        groups = [(label, *group) for label, group in zip(labels, groups, strict=True)]
    shared = set.intersection(*map(set, groups))
    prefixes = ["_".join(word for word in group if word not in shared) for group in groups]
    pairs = zip(prefixes, animals, strict=True)
    if len({prefix.lower() for prefix, animal in pairs if int(animal["number"]) == 1}) < 2:
        return None
    return list(map("_".join, zip(prefixes, subjects, strict=True)))
