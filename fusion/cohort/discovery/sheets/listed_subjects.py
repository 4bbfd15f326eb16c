"""Finds where the paths of a cohort's images hold the subjects that a sheet lists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from fusion.cohort.discovery.layout import ProposedManifest, Row
from fusion.cohort.discovery.names.dates import is_date
from fusion.cohort.discovery.names.words import (
    FIELD,
    PIECE,
    SUBJECT,
    Words,
    all_words,
    as_typed,
    loose_key,
    split_words,
)
from fusion.cohort.tables.identifiers import header_words, role_of_header
from fusion.cohort.tables.sheets import Sheet
from fusion.spelling import identifier_key, normalise_header

LARGE = 100
"""Fields and visits are not counted up to this, so such a number is a name."""
_NAMES_SUBJECT = re.compile(
    r"((ear|study|research|record|hospital|anon\w*|maus|tier) ?)?(id|tag|mrn|no|nr|number)"
    r"|name|maus|tier|souris|pseudonym"
)


@dataclass(frozen=True)
class Place:
    """What each row has in one place of its path."""

    texts: list[str]
    may_be_counter: bool = False
    """Whether its numbers may count something else, so that small ones prove nothing."""
    is_known: bool = False
    """Whether these are the subjects that were found without the sheet."""


@dataclass(frozen=True)
class Listed:
    names: list[str]
    """Each row's name, in the sheet's spelling if the sheet has it."""
    matched: int
    is_known: bool


def take_listed_subjects(layout: ProposedManifest, sheets: Sequence[Sheet]) -> None:
    """Spell the subjects as a table does, or take them from it if the paths hold its names."""
    places = find_places(layout.rows)
    if layout.has_parted_subjects:  # A column of the numbers alone would merge the animals again.
        places = places[:1]
    is_stated = "subject" in layout.rows[0].stated
    options: list[tuple[Listed, Sheet, int]] = []
    for sheet in sheets:
        roles = [role_of_header(header) for header in sheet.headers]
        for at, header in enumerate(sheet.headers):
            is_subject = roles[at] == "subject"
            is_name = not roles[at] and bool(_NAMES_SUBJECT.fullmatch(header_words(header)))
            # Any other column may respell the subjects, but does not say what a subject is.
            finds = is_subject or (is_name and "subject" not in roles)
            tried = places if finds else [place for place in places if place.is_known]
            is_headed = is_subject or is_name or roles[at] == "sample"
            found = find_listed(tried, sheet.texts(at), is_headed) if is_headed or not at else None
            # Only a column that is headed as subjects may part what the names have put together.
            may_split = is_subject and not is_stated
            if found and (may_split or _keeps_together(layout, found.names)):
                options.append((found, sheet, at))
    if not options:
        return
    found, sheet, at = max(options, key=lambda option: (option[0].matched, option[0].is_known))
    changed = [
        (r.subject, n) for r, n in zip(layout.rows, found.names, strict=True) if r.subject != n
    ]
    if not changed:
        return
    column = f"the column '{sheet.headers[at]}' of {sheet.name}"
    source = f"the names, spelt as in {column}"
    if found.is_known:
        source = f"the names, where '{changed[0][0]}' is taken for '{changed[0][1]}' of {column}"
    layout.set_subjects(found.names, source, role_of_header(sheet.headers[at]) != "subject")
    # Folders with a name each, which passed for classes, may turn out to be the subjects.
    if all(normalise_header(row.label) == normalise_header(row.subject) for row in layout.rows):
        for row in layout.rows:
            row.label = ""
        del layout.inferred["Classes"]


def _keeps_together(layout: ProposedManifest, names: Sequence[str]) -> bool:
    """Whether the rows of each subject get one name, and no name counts fields."""
    if not layout.rows[0].subject:
        return not any(FIELD.fullmatch(word) for word in split_words(names[0]))
    pairs = {(row.subject, name) for row, name in zip(layout.rows, names, strict=True)}
    return len(pairs) == len({row.subject for row in layout.rows})


def find_places(rows: Sequence[Row]) -> list[Place]:
    """Return the subjects that are known, and then every run of words that varies in the paths."""
    places = [Place([row.subject for row in rows], is_known=True)] if rows[0].subject else []
    seen = set()
    for runs, may_be_counter in _runs(rows):
        if len(set(runs)) > 1 and (key := tuple(runs)) not in seen:
            seen.add(key)
            typed: dict[Words, str] = {}
            for words, row in zip(runs, rows, strict=True):
                if words not in typed:
                    typed[words] = as_typed(words, row.name)
            places.append(Place([typed[words] for words in runs], may_be_counter))
    return places


def _runs(rows: Sequence[Row]) -> Iterator[tuple[list[Words], bool]]:
    """Yield each row's words in one place, and whether something numbered varies before them."""
    depths = range(min(len(row.parts) for row in rows))
    is_ragged = len({len(row.parts) for row in rows}) > 1
    for depth in (*depths, *([-1] if is_ragged else [])):
        # Dates and fields may stand anywhere, or in some names only.
        for skips in (True, False):
            parts = [
                tuple(w for w in row.parts[depth] if not (skips and _is_explained(w)))
                for row in rows
            ]
            for start, stop in combinations(range(max(map(len, parts)) + 1), 2):
                runs = [part[start:stop] for part in parts]
                if all(runs):
                    before = {
                        _numbered([*all_words(row.parts[:depth]), *part[:start]])
                        for row, part in zip(rows, parts, strict=True)
                    }
                    yield runs, len(before) > 1 or any(map(PIECE.fullmatch, runs[0]))
            if all(part == row.parts[depth] for part, row in zip(parts, rows, strict=True)):
                break
        if all(ends := [row.parts[depth][-1:] for row in rows]):
            yield ends, True


def _is_explained(word: str) -> bool:
    return is_date(word) or FIELD.fullmatch(word) is not None


def _numbered(words: Iterable[str]) -> Words:
    return tuple(
        word for word in words if any(map(str.isdecimal, word)) and not _is_explained(word)
    )


def find_listed(
    places: Sequence[Place], cells: Iterable[str], names_subjects: bool
) -> Listed | None:
    """Return the place that holds the most of a column's names, if it holds most of them.

    Spellings may differ: `m412` is `M-412`, and, under a header that `names_subjects`, also `412`.
    """
    names = {cell for cell in cells if cell.strip()}
    whole = _unique((loose_key(identifier_key(name)), name) for name in names)
    numbers = _unique((_number(name), name) for name in names)
    best = None
    for place in places:
        texts = set(place.texts)
        found = {text: whole[key] for text in texts if (key := loose_key(text)) in whole}
        is_bare = all(map(str.isdecimal, found.keys() or texts))
        own = _unique((_number(text), text) for text in texts)
        by_number = {
            text: numbers[key]
            for key, text in own.items()
            if key in numbers and _may_be_same(text, numbers[key], place)
        }
        least = 0.5
        if len(by_number) > len(found):
            found, is_bare, least = by_number, True, 0.5 if place.is_known else 0.75
        if is_bare and found and min(int(_number(text) or 0) for text in found) < LARGE:
            # Any small numbers are among those of a long list, so they must make up much of it.
            is_sure = names_subjects and not place.may_be_counter
            among = len(texts) if place.is_known else len(texts) + len(names) - len(found)
            found = found if is_sure and len(found) >= least * among else {}
        matched = len(set(found.values()))
        if matched > (best.matched if best else 1) and 2 * len(found) >= len(texts):
            # What stands there in the other paths is a subject only if it looks like the rest.
            shapes = set(map(_shape, found))
            found |= {t: t for t in texts - found.keys() if place.is_known or _shape(t) in shapes}
            best = Listed([found.get(text, "") for text in place.texts], matched, place.is_known)
    return best


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", name))


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the name for each key, except for keys that names of different subjects share."""
    names: dict[str, set[str]] = {}
    for key, name in pairs:
        names.setdefault(key, set()).add(name)
    return {
        key: min(each)
        for key, each in names.items()
        if key and len(set(map(identifier_key, each))) == 1
    }


def _number(name: str) -> str:
    """Return the number that ends a name, without its leading zeros."""
    found = re.search(r"\d{1,18}$", identifier_key(name))
    return str(int(found[0])) if found else ""


def _may_be_same(ours: str, theirs: str, place: Place) -> bool:
    """Whether two names with one number differ only in that one of them says more."""
    if PIECE.fullmatch(ours) or (len(re.findall(r"\d+", ours)) > 1 and not place.is_known):
        return False
    return any(
        identifier_key(name).lstrip("# ").isdecimal()
        or SUBJECT.fullmatch(loose_key(name).replace(" ", "_"))
        for name in (ours, theirs)
    )
