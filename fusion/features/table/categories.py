"""Reads a column's cells as the levels of a category, and tells categories from other text."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from statistics import median

import numpy as np

from fusion.cohort.manifest.classes import FEW_CLASSES, number_of
from fusion.cohort.tables.covariates import MOST_CATEGORIES, without_gaps
from fusion.cohort.tables.identifiers import holds_text
from fusion.cohort.tables.numbers import is_number
from fusion.features.screening.follow_up import are_end_states
from fusion.interfaces import Floats
from fusion.spelling import identifier_key, normalise_name, one_spelling, with_hyphens

MOST_LEVELS, SUBJECTS_PER_LEVEL = 100, 10
"""A category may have `MOST_CATEGORIES` levels, or in a large cohort one for so many subjects."""
LONGEST_LEVEL, MOST_WORDS = 70, 8
LARGEST_CODE = 10
"""Beside words, whole numbers up to this are codes, as grades and Gleason scores are."""
MOST_LISTED = 20
"""A note names this many of the columns that are left out for one reason."""
PREFIX = "category "
"""Marks a level that would otherwise be read as something else, such as a number."""

_ANSWERS = dict.fromkeys(("0", "no", "n", "false"), "0") | dict.fromkeys(
    ("1", "yes", "y", "true"), "1"
)
_CODE = re.compile(r"[a-z]?x|is|\d[a-d]\d?|\dmi|\d\+")
"""How stages and grades are written where they are no plain numbers."""
_GENOTYPE = re.compile(r"(?!ii)([a-z])/?\1")
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th|\.)?", r"(19|20)\d\d"
_DATE = re.compile(
    rf"""([a-z]{{3,9}},?\ )?
    ( \d{{1,4}}(?P<mark>[-/.]\ ?)\d\d?(?P=mark)\d{{2,4}} | {_YEAR}[-/.]\d\d?[-/.]\d
    | {_YEAR}[-/]\d\d? | \d\d?/{_YEAR} | {_YEAR}年.* | {_YEAR}\d{{4}}(?=[t\ ]\d)
    | {_DAY}[-/\ ]?(of\ )?{_MONTH}([-/,\ ]*\d{{2,4}})? | {_MONTH}[-/\ ]{_DAY}([-/,\ ]+\d{{2,4}})?
    | {_MONTH}[-/,\ ]*{_YEAR} | {_YEAR}[-/\ ]{_MONTH}([-/\ ]\d\d?)?
    | q[1-4][-/\ ]{_YEAR} | {_YEAR}[-/\ ]?(q[1-4]|w\d\d) | \d\d?:\d\d(:\d\d)?(\ ?[ap]m)?
    )([t,\ ]+\d\d?:?\d\d.*)?""",
    re.VERBOSE,
)
_PATH = re.compile(r"(?![a-z]\.\w+$).*\w\.[a-z][a-z0-9]{1,4}|.*\\.*|(\.{0,2}|~|[a-z]+:/?)/\w.*")
"""One letter before the point is no file's name, but a variant or a species: p.G12D, E.coli."""


class Reason(Enum):
    """Why a column is no feature. Each value completes the sentence "These columns ..."."""

    BOOKKEEPING = "are not features"
    IDENTIFIER = "are identifiers, not features"
    ROW_NUMBER = "count the rows, and are not features"
    TEXT = "hold text, and are not features"
    DATE = "hold dates, and are not features"
    PATH = "hold paths, and are not features"
    DISTINCT = "hold text that differs from subject to subject, and are not features"
    MANY_LEVELS = "hold text with too many levels for this cohort, and are not features"
    ONE_LEVEL = "hold text that never varies, and are not features"
    FOLLOW_UP = "tell what happened in follow-up, and are features only if you name them in full"


def level_keys(texts: Iterable[str], among: Iterable[str]) -> dict[str, str]:
    """Return a key for each text, which all spellings of a level share.

    Where the levels `among` are all answers, yes, true and 1 are one level.
    """
    answers = _ANSWERS if {_key(text) for text in among if text} <= _ANSWERS.keys() else {}
    return {text: answers.get(key := _key(text), key) for text in texts}


def _key(text: str) -> str:
    # "High." is "High", and "II." is "II".
    plain = re.sub(r"([^\W\d_]{3}|^[^\W\d_]+)\.$", r"\1", normalise_name(text))
    if _GENOTYPE.fullmatch(plain):  # Aa is not aa.
        return text.strip()
    return identifier_key(with_hyphens(plain.removeprefix(PREFIX)).replace(" ", ""))


def read_levels(texts: Sequence[str]) -> tuple[Floats, tuple[str, ...]]:
    """Return each text's code, with NaN for "", and the levels in their commonest spelling."""
    keys = level_keys(distinct := set(texts), distinct)
    spelling = {
        keys[t]: usual
        for t, usual in zip(texts, one_spelling(texts, keys.__getitem__), strict=True)
    }
    order = sorted(set(spelling) - {""}, key=lambda key: (len(key) * key.isdecimal(), key))
    code = {key: at for at, key in enumerate(order)}
    codes = np.array([code.get(keys[text], np.nan) for text in texts], float)
    return codes, tuple(" ".join(spelling[key].split()) for key in order)


def holds_levels(cells: Sequence[str]) -> bool:
    """Whether a column holds words or codes, rather than numbers of which some are mistyped.

    Grades 1, 2, 3 and X are codes, and so are a few bands such as `<50` and `>=50`. Numbers with a
    stray `pending` or `<0.5` are not.
    """
    if len(set(cells[: 4 * MOST_CATEGORIES])) > 2 * MOST_CATEGORIES:
        return holds_text(cells)
    if _are_plain_numbers(set(cells)):
        return False
    counts = Counter(filter(None, without_gaps(cells)))
    words = [cell for cell in counts if not is_number(cell)]
    numbers = {identifier_key(cell) for cell in counts.keys() - words}
    if not numbers:
        return holds_text(cells) or 1 < len(words) <= min(FEW_CLASSES, counts.total() / 2)
    are_codes = all(each.isdecimal() and int(each[:9]) <= LARGEST_CODE for each in numbers)
    if are_codes and words and all(_is_code(normalise_name(word)) for word in words):
        is_few = len(numbers) <= max(FEW_CLASSES, len(words)) and 2 * len(counts) <= counts.total()
        return is_few or holds_text(cells)
    return bool(words) and holds_text(list(counts.elements()))


def _is_code(word: str) -> bool:
    return word in _ANSWERS or bool(_CODE.fullmatch(word))


def _are_plain_numbers(cells: Collection[str]) -> bool:
    return all(not cell or number_of(cell) is not None for cell in cells)


def why_no_category(
    texts: Sequence[str], subjects: Sequence[str], is_named: bool, is_declared: bool = False
) -> Reason | None:
    """Return why a column of text, with "" for its gaps, cannot be a category, if it cannot.

    One that `is_named` in full may tell of follow-up. One that `is_declared` to be a category may
    have more levels, and longer ones.
    """
    spellings = {text: normalise_name(text) for text in set(texts) - {""}}
    is_declared |= bool(spellings) and all(each.startswith(PREFIX) for each in spellings.values())
    for reason, pattern in ((Reason.DATE, _DATE), (Reason.PATH, _PATH)):
        if 2 * sum(bool(pattern.fullmatch(each)) for each in spellings.values()) > len(spellings):
            return reason
    keys = level_keys(spellings, spellings)
    pairs = {(keys[text], each) for text, each in zip(texts, subjects, strict=True) if text}
    sizes = list(Counter(level for level, _ in pairs).values())
    if len(sizes) < 2:
        return Reason.ONE_LEVEL
    if 2 * sizes.count(1) > len(pairs):
        return Reason.DISTINCT
    most = np.clip(len(set(subjects)) // SUBJECTS_PER_LEVEL, MOST_CATEGORIES, MOST_LEVELS)
    if len(sizes) > (MOST_LEVELS if is_declared else most):
        return Reason.MANY_LEVELS
    is_long = (
        median(map(len, spellings.values())) > LONGEST_LEVEL
        or median(len(each.split()) for each in spellings.values()) > MOST_WORDS
    )
    if is_long and not is_declared:
        return Reason.TEXT
    return Reason.FOLLOW_UP if not is_named and are_end_states(spellings) else None


def level_texts(codes: Floats, levels: Sequence[str] | None) -> list[str]:
    """Return each row's level, with "" for a gap. Without `levels`, the numbers are the levels."""
    if levels is None:
        return ["" if np.isnan(number) else f"{number:.15g}" for number in codes]
    return list(np.array([*levels, ""], object)[np.nan_to_num(codes, nan=-1).astype(int)])


def written_levels(codes: Floats, levels: Sequence[str], subjects: Sequence[str]) -> list[str]:
    """Return each row's level as text that will be read as this category again."""
    texts = level_texts(codes, levels)
    if holds_levels(texts) and not why_no_category(texts, subjects, False):
        return texts
    return level_texts(codes, [PREFIX + level.removeprefix(PREFIX) for level in levels])
