"""Reads covariates, such as age and sex, from cells as people type them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion.cohort.tables.numbers import is_number, read_numbers
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed
from fusion.spelling import NOT_KNOWN, normalise_name

UNKNOWN = NOT_KNOWN | {"-", ".", "\N{EN DASH}", "n.d."}
MOST_CATEGORIES = 20
_WITH_UNIT = re.compile(r"([+-]?\d[\d.,]*) ?([^\W\d].*|%)")


def read_covariate(sheet: Sheet, column: int, decimal: str | None) -> list[str]:
    """Return each row's value, with "" if it is missing, and with a decimal point in numbers."""
    texts = tidied(sheet.headers[column], sheet.texts(column))
    if not all(map(is_number, texts)):
        return texts
    columns = list(sheet.columns)
    # A cell that tidying has left alone is kept, since it knows whether it was stored as a number.
    pairs = zip(columns[column], texts, strict=True)
    columns[column] = tuple(cell if cell == text else text for cell, text in pairs)
    numbers = read_numbers(replace(sheet, columns=columns), [column], decimal)[:, 0]
    return ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]


def without_gaps(texts: Sequence[str]) -> list[str]:
    """Return the cells with "" for every way of saying that a value is not known."""
    # A lone dash is a gap, except as the opposite of a plus.
    gaps = UNKNOWN - {"-"} if "+" in texts else UNKNOWN
    tidy = {text: "" if normalise_name(text) in gaps else text.strip() for text in set(texts)}
    return [tidy[text] for text in texts]


def tidied(name: str, texts: Sequence[str]) -> list[str]:
    """Return a covariate's cells with "" for missing values, and without a unit that all share.

    A column that holds neither numbers nor a few categories is refused.
    """
    texts = without_gaps(texts)
    parts = [_WITH_UNIT.fullmatch(normalise_name(text)) for text in texts]
    units = {
        each[2] for each, text in zip(parts, texts, strict=True) if each and not is_number(text)
    }
    bare = [p[1] if p and not is_number(t) else t for p, t in zip(parts, texts, strict=True)]
    if len(units) == 1 and all(map(is_number, bare)) and len(set(bare) - {""}) > 5:
        return bare
    values = set(map(normalise_name, texts)) - {""}
    words = sorted(value for value in values if not is_number(value))
    if words and len(values) - len(words) > max(5, len(words)):
        raise InputError(
            f"The covariate '{name}' holds numbers, but also: {listed(words, 5)}. "
            "Correct or empty those cells."
        )
    if words and len(values) > MOST_CATEGORIES:
        raise InputError(
            f"The covariate '{name}' has {len(values):,} categories, such as {listed(words, 3)}, "
            f"and the limit is {MOST_CATEGORIES}. Merge some, or give it as numbers."
        )
    return texts
