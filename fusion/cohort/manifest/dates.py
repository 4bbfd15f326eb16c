"""Reads a column of dates."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

DATE_FORMATS = (
    *("%Y-%m-%d", "%Y%m%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y"),
    *("%d-%b-%Y", "%d-%B-%Y", "%d-%b-%y", "%b-%d-%Y", "%B-%d-%Y"),
)
_DAY = re.compile(r"\d{8}\b|\d+[-/.][^\W_]+[-/.]\d+|\d+ [a-zA-Z]+ \d+|[a-zA-Z]+ \d+,? \d+|$")


def read_dates(cells: Sequence[str]) -> "Iterator[pd.Series[pd.Timestamp]]":
    """Yield the day of each cell, once for each format that fits all those that are filled."""
    found = [day[0] for cell in cells if (day := _DAY.match(cell))]
    if len(found) < len(cells):
        return
    days = pd.Series([re.sub("[/., ]+", "-", day) for day in found])
    has_hyphens = days.tolist() == found  # Only such dates may start with a short year.
    for form in (*DATE_FORMATS, "%y-%m-%d") if has_hyphens else DATE_FORMATS:
        dates = pd.to_datetime(days, format=form, errors="coerce")
        if (dates.notna() == (days != "")).all():
            yield dates
