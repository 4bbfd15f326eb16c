"""Reads a column of dates."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y")


def read_dates(cells: Sequence[str]) -> "Iterator[pd.Series[pd.Timestamp]]":
    """Yield the day of each cell, once for each format that fits all those that are filled."""
    if not all(re.match(r"\d{8}\b|\d+[-/.]\w+[-/.]\d+|$", cell) for cell in cells):
        return
    days = pd.Series([re.sub("[/.]", "-", re.split(r"\s|(?<=\d)T", cell)[0]) for cell in cells])
    for form in DATE_FORMATS:
        dates = pd.to_datetime(days, format=form, errors="coerce")
        if (dates.notna() == (days != "")).all():
            yield dates
