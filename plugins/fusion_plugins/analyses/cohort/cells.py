"""Writes the cells and headings of the tables, in ASCII so that any spreadsheet shows them."""

from collections.abc import Sequence
from math import floor, log10

import numpy as np

from fusion import Floats

CHAPTER = "Cohort"
OVERALL, TRAINING, TEST = "Overall", "Training set", "Test set"
MOST_PLACES = 6


def quartiles(values: Floats) -> Floats:
    """Return the median and the two other quartiles of the known values, or NaN without any."""
    known = values[~np.isnan(values)]
    return np.quantile(known, [0.5, 0.25, 0.75]) if len(known) else np.full(3, np.nan)


def format_quartiles(groups: Sequence[Floats], unknown: str = "") -> list[str]:
    """Write each group's quartiles as "median [first, third]", all with the same decimals."""
    style = _choose_style(np.array(groups))
    cells = [[unknown if np.isnan(n) else format(n, style) for n in each] for each in groups]
    return ["{} [{}, {}]".format(*each) if any(each) else "" for each in cells]


def _choose_style(groups: Floats) -> str:
    """Show three digits of the largest number, and at least one of the widest range."""
    known = groups[~np.isnan(groups)]
    if abs(known).max(initial=0) >= 1e12:
        return ".3g"
    if (known == known.round()).all():
        return "z.0f"
    places = 2 - floor(log10(abs(known).max()))
    if (spread := np.fmax.reduce(groups[:, 2] - groups[:, 1])) > 0:
        places = max(places, min(-floor(log10(spread)), MOST_PLACES))
    return f"z.{max(places, 0)}f" if places <= MOST_PLACES else ".3g"


def format_share(count: int, total: int) -> str:
    """Write a count with its percentage, such as "27 (52.9%)"."""
    return f"{count} ({count / total:.1%})" if total else "0"
