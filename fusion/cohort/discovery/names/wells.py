"""Finds the wells and plates in the paths of a screen's images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from fusion.cohort.discovery.names.dates import is_date
from fusion.cohort.discovery.names.words import FIELD, Parts, Words, all_words

WELL = r"[A-P][-_ ]*(?:0?[1-9]|1\d|2[0-4])(?!\d)"
_WELL = re.compile(rf"(?i)(?:well[-_ ]*)?({WELL})|r(0?[1-9]|1[0-6])c(\d\d?)")
_PLATE = re.compile(r"(?i)(?<![^_])plate_?(\d+|[a-z](?![^_]))")
_REPEATS = r"(?i)(?<![a-z])(time|tp|t\d|z|day|d\d|hour|\d+_?(h|hrs?|min)\b|f\d|fov|field|s\d|site)"


@dataclass(frozen=True)
class Wells:
    names: list[str]
    words: list[str]
    """The word of each path that names its well."""
    is_certain: bool
    """False where they could as well be sections of specimens, as `A1` and `A2` of specimen A."""


def well_name(text: str) -> str:
    """Return `B03` for `b3`, `B - 03` or `r02c03`, and "" for what is no well."""
    if not (found := _WELL.fullmatch(text.strip())):
        return ""
    if found[2]:
        return f"{chr(ord('A') + int(found[2]) - 1)}{int(found[3]):02}"
    return f"{found[1][0].upper()}{int(found[1][1:].lstrip('-_ ')):02}"


def find_wells(paths: Sequence[Parts]) -> Wells | None:
    """Return the well of each path, if all have a word that could be one."""
    words = [all_words(path) for path in paths]
    known = {word: name for word in set().union(*words) if (name := well_name(word))}
    own = [list(dict.fromkeys(word for word in each if word in known)) for each in words]
    if not all(own):
        return None
    # `F01` may be a field and `P1` a plate, so of several such words, the most varied is the well.
    fewest = min(map(len, own))
    chosen = max(
        ([each[at] for each in own] for at in range(-fewest, fewest)),
        key=lambda found: (len(found[0]) > 3, len({w[0] for w in found}), len(set(found))),
    )
    if len({known[word] for word in chosen}) < 2:
        return None
    rows = {known[word][0] for word in chosen}
    is_said = all(len(word) > 3 for word in chosen)
    on_plate = all(any(w.lower().startswith("plate") for w in each) for each in words)
    has_fields = all(
        any(FIELD.fullmatch(word) for word in each if word != well)
        for each, well in zip(words, chosen, strict=True)
    )
    is_padded = all(len(word) == 3 for word in chosen)
    is_other = rows <= set("CFMP")  # Controls and patients, or females and males, are named so.
    is_certain = is_said or (not is_other and (on_plate or (has_fields and is_padded)))
    return Wells([known[word] for word in chosen], chosen, is_certain)


def find_plates(paths: Sequence[Parts], wells: Wells) -> list[str] | None:
    """Return the plate of each path, if there are several.

    Without the word "plate", they are the uppermost folders that differ and hold several wells, or
    else a barcode before the well.
    """
    said = [_PLATE.search("_".join(all_words(path))) for path in paths]
    if len(names := [each[0] for each in said if each]) == len(paths) and len(set(names)) > 1:
        return names
    before = [_before(path, word) for path, word in zip(paths, wells.words, strict=True)]
    for depth in range(min(map(len, before))):
        names = [_undated(path[depth]) for path in before]
        if len(set(names)) > 1:
            # Time points and planes get folders too, and one well must not become several.
            is_repeat = any(re.search(_REPEATS, name) for name in set(names))
            has_wells = len(set(zip(names, wells.names, strict=True))) >= 2 * len(set(names))
            is_coded = all(re.search(r"\d", name) for name in set(names))
            return names if is_coded and has_wells and not is_repeat else None
    return None


def _undated(words: Words) -> str:
    """Return a folder's name up to its date, since one plate may be read on several days."""
    return "_".join(takewhile(lambda word: not is_date(word), dropwhile(is_date, words)))


def _before(path: Parts, well: str) -> Parts:
    depth = next(at for at, part in enumerate(path) if well in part)
    return (*path[:depth], path[depth][: path[depth].index(well)])
