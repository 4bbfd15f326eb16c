"""Recognises dates in the names of files and folders."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

_DAY, _MONTH, _YEAR = r"(?:0[1-9]|[12]\d|3[01])", "(?:0[1-9]|1[0-2])", r"(?:19[89]|20[0-6])\d"
MONTH_NAME = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_GAP = "[-_. ]"
_WITH_CENTURY = "|".join(
    (
        f"{_YEAR}{_GAP}{_MONTH}{_GAP}{_DAY}",
        f"(?:{_DAY}{_GAP}{_MONTH}|{_MONTH}{_GAP}{_DAY}){_GAP}{_YEAR}",
        rf"{_YEAR}-\d\d?-\d\d?|\d\d?\.\d\d?\.{_YEAR}",
        f"{_YEAR}{_MONTH}{_DAY}|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}",
        rf"\d\d?{_GAP}?{MONTH_NAME}{_GAP}?{_YEAR}|{_YEAR}{_GAP}?{MONTH_NAME}{_GAP}?\d\d?",
        rf"{MONTH_NAME}{_GAP}?(?:\d\d?,?{_GAP})?{_YEAR}",
    )
)
_SHORT = "|".join(
    (
        rf"\d\d{_MONTH}{_DAY}|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})\d\d",
        rf"\d\d{_GAP}{_MONTH}{_GAP}{_DAY}|(?:{_DAY}{_GAP}{_MONTH}|{_MONTH}{_GAP}{_DAY}){_GAP}\d\d",
        rf"\d\d?{_GAP}?{MONTH_NAME}(?:{_GAP}?\d\d)?(?![a-z])|{MONTH_NAME}{_GAP}?\d\d?",
    )
)
DATE = f"{_WITH_CENTURY}|{_SHORT}"
"""A regular expression for a date, to be matched in any case."""
_FORMS = [re.compile(rf"(?i)(?<![^\W_])(?:{form})(?!\d)") for form in (_WITH_CENTURY, _SHORT)]
_WHOLE = re.compile(DATE, re.IGNORECASE)
_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%Y-%b-%d", "%b-%d-%Y")


def split_at_dates(name: str, numbering: str, form: int = 0) -> Iterator[tuple[str, bool]]:
    """Yield the pieces of a name, each with whether it is a date.

    A number after one of the words `numbering`, as in `patient_240312`, is none.
    """
    if form == len(_FORMS):
        yield name, False
        return
    start = 0
    for found in _FORMS[form].finditer(name):
        before = name[start : found.start()]
        if found[0].isdecimal() and re.search(rf"(?i)(?<![a-z])({numbering}){_GAP}$", before):
            continue
        yield from split_at_dates(before, numbering, form + 1)
        yield found[0], True
        start = found.end()
    yield from split_at_dates(name[start:], numbering, form + 1)


@lru_cache(maxsize=2**16)
def is_date(word: str) -> bool:
    return _WHOLE.fullmatch(word) is not None


def in_iso_form(dates: Sequence[str]) -> list[str]:
    """Write dates as 2024-03-12, or leave them as they are if no one order of their parts fits.

    Of several orders that fit, that is taken in which the dates lie closest together.
    """
    readings: list[tuple[timedelta, int, dict[str, date]]] = []
    for order in (*_ORDERS, *(each.replace("Y", "y") for each in _ORDERS)):
        with suppress(ValueError):
            days = {text: _read(text, order) for text in set(dates) - {""}}
            readings.append((max(days.values()) - min(days.values()), len(readings), days))
    closest = min(readings)[2] if readings else {}
    return [closest[text].isoformat() if text in closest else text for text in dates]


def _read(text: str, order: str) -> date:
    if text.isdecimal():
        if len(text) != (8 if "Y" in order else 6):
            raise ValueError(text)
        order = order.replace("-", "")
    pieces = (
        piece[:3] if piece.isalpha() else piece for piece in re.findall(r"\d+|[A-Za-z]+", text)
    )
    return datetime.strptime("-".join(pieces), order).date()
