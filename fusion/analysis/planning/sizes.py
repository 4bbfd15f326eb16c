"""Turns the questions into numbers of subjects, and says what cohorts of some sizes would give."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, floor, inf, isinf, log10

import numpy as np
import pandas as pd

from fusion.analysis.planning.power import Outlook, growth_for
from fusion.analysis.planning.questions import Question

GROWTHS = (1, 1.5, 2, 3, 4, 6, 10)
WIDTH = "interval_width"
COLUMNS = ["question", "kind", "settled", "subjects", "low", "high", "at_most"]
OUTLOOKS: tuple[Outlook, ...] = ("likely", "best", "worst")


def sizes_needed(
    questions: Sequence[Question], power: float, subjects: int, fewest: float
) -> pd.DataFrame:
    """Return each question's size and range, for a pilot of so many `subjects`.

    No size is below `fewest`, where the tests' large-sample behaviour no longer holds.
    """

    def size(question: Question, outlook: Outlook) -> float:
        growth = growth_for(partial(_power_at, question, outlook), power)
        return round_up(max(growth * subjects, fewest))

    rows = [
        (q.text, q.kind, q.settled, *(size(q, outlook) for outlook in OUTLOOKS), q.is_bound)
        for q in questions
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"settled": bool, "at_most": bool})


def by_size(
    questions: Sequence[Question],
    subjects: int,
    estimate: Mapping[str, float] | None,
    limits: tuple[float, float],
) -> pd.DataFrame:
    """Return the width of the estimate's interval and each open question's power, by size."""
    sizes = np.round(subjects * np.array(GROWTHS)).astype(int)
    growths = (sizes / subjects).tolist()
    columns: dict[str, Sequence[float]] = {"subjects": sizes.tolist()}
    if estimate:
        columns[WIDTH] = [interval_width(estimate, limits, growth) for growth in growths]
    for question in (each for each in questions if not each.settled):
        columns[question.text] = [question.power(growth, "likely") for growth in growths]
    return pd.DataFrame(columns)


def interval_width(
    estimate: Mapping[str, float], limits: tuple[float, float], growth: float
) -> float:
    """Return the width with `growth` times the subjects. It falls with the root of their number."""
    value, ends = estimate["value"], (estimate["low"], estimate["high"])
    reaches = [abs(end - value) for end in ends]
    # An end that the metric's range has cut off would have reached as far as the other.
    low, high = (
        (max(reaches) if end == limit else reach) / growth**0.5
        for end, limit, reach in zip(ends, limits, reaches, strict=True)
    )
    return float(min(value + high, limits[1]) - max(value - low, limits[0]))


def round_up(size: float) -> float:
    """Round up to a whole number with two significant digits, since no more are known."""
    if isinf(size):
        return inf
    step = 10 ** max(floor(log10(size)) - 1, 0)
    return float(ceil(size / step - 1e-9) * step)


def _power_at(question: Question, outlook: Outlook, growth: float) -> float:
    return question.power(growth, outlook)
