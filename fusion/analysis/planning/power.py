"""Turns a pilot's p-value into the power of the same test in a cohort of another size.

A test's statistic is taken to be a noncentral chi-squared, whose noncentrality grows in proportion
to the number of subjects. docs/how-to/planning.md gives the method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf, log
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.stats import chi2, ncx2

from fusion.interfaces import Floats

Outlook = Literal["best", "likely", "worst"]
"""Which effect is assumed: the estimated one, or an end of its 90% interval."""
TAIL = 0.05
MOST_GROWTH = 1000
"""A cohort that would have to grow by more than this factor counts as unbounded."""
SMALLEST_P = 1e-100


@dataclass(frozen=True)
class PilotTest:
    """What one test found in the pilot."""

    p_value: float
    freedom: float
    """The number of directions in which the test looks for an effect."""
    level: float
    """The p-value that it has to reach."""
    is_bound: bool = False
    """Whether the test could give no smaller p-value, so that the effect may be any size."""

    def power(self, growth: float, outlook: Outlook) -> float:
        """Return the power with `growth` times the subjects."""
        if self.is_bound and outlook == "best":
            return 1.0
        needed = chi2.isf(self.level, self.freedom)
        return float(ncx2.sf(needed, self.freedom, growth * self.effect(outlook)))

    def effect(self, outlook: Outlook) -> float:
        """Return the noncentrality in the pilot, or an end of its confidence interval.

        The likely one is as often too large as too small. The worst is taken at the test's own
        level, so it is 0 unless the pilot has shown an effect.
        """
        share = {"best": 1 - TAIL, "likely": 0.5, "worst": self.level}[outlook]
        return _noncentrality(max(self.p_value, SMALLEST_P), self.freedom, share)


@lru_cache(maxsize=1024)
def _noncentrality(p_value: float, freedom: float, share: float) -> float:
    """Return the effect under which `share` of all pilots would give this p-value or a smaller."""
    if p_value >= share:
        return 0.0
    seen = chi2.isf(p_value, freedom)
    most = (np.sqrt(seen) + 10) ** 2
    return float(brentq(lambda effect: ncx2.sf(seen, freedom, effect) - share, 0, most))


def growth_for(power_at: Callable[[float], float], power: float) -> float:
    """Return the factor by which the cohort must grow for this power, which may be infinite."""
    if power_at(MOST_GROWTH) < power:
        return inf
    if power_at(1 / MOST_GROWTH) >= power:
        return 0.0
    reach = log(MOST_GROWTH)
    return exp(brentq(lambda at: power_at(exp(at)) - power, -reach, reach, xtol=1e-6))


def count_directions(columns: Floats, freedom: int) -> float:
    """Return how many independent features these centred (units, features) columns are worth.

    It is the participation ratio of their covariance, without the bias that a small sample gives it
    (Bai and Saranadasa 1996). `freedom` is the number of units less the means that were taken out.
    """
    columns = columns[:, columns.any(axis=0)]
    units, width = columns.shape
    if freedom < 2 or not width:
        return max(width, 1)
    gram = columns.T @ columns if width < units else columns @ columns.T
    trace = np.trace(gram)
    squares = (np.sum(gram**2) - trace**2 / freedom) * freedom**2 / (freedom + 2) / (freedom - 1)
    return float(np.clip(trace**2 / max(squares, 1e-300), 1, width))
