"""Finds a shift that is too small to see in one new sample, but that most of them share."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction.withholding.distance import UNUSUAL_QUANTILE

FEWEST_SAMPLES = 10
CHANCE = 0.005
"""Samples like the training ones must be this unlikely to hold so many unusual ones."""
USUAL_SHARE = 1 - UNUSUAL_QUANTILE


@dataclass(frozen=True)
class SharedShift:
    """Knows how unusual rows gather, in one view, among training subjects who were held out.

    A manifest may hold only one class or one subject. Where those have many unusual rows in
    training too, such a manifest has not been shifted.
    """

    limit: float
    """The share of unusual samples that a manifest may have."""
    likeness: float
    """The correlation between two rows of one subject."""

    @classmethod
    def of(cls, distances: Floats, subject: Integers, classes: Mask) -> "SharedShift":
        """Each argument describes the held-out training rows. `classes` is (rows, classes)."""
        unusual = distances > np.quantile(distances, UNUSUAL_QUANTILE)
        worst = max((unusual[each].mean() for each in classes.T if each.any()), default=USUAL_SHARE)
        # A few subjects have few unusual rows between them, so the order of all rows counts too.
        ranks = np.searchsorted(np.sort(distances), distances)
        likeness = max(_likeness(each.astype(float), subject) for each in (unusual, ranks))
        return cls(float(1 + worst) / 2, likeness)

    def is_shown(self, unusual: Mask, subject: Integers, tests: int = 1) -> bool:
        """Return whether most of these new samples are unusual, and more than chance explains.

        `tests` is the number of times that this is asked of them.
        """
        if len(unusual) < FEWEST_SAMPLES:
            return False
        shares, counts = _by_subject(unusual.astype(float), subject)
        independent = counts / (1 + (counts - 1) * self.likeness)  # Kish's design effect.
        hits, trials = shares @ independent, independent.sum()
        if hits <= self.limit * trials:
            return False
        binomial_tail = betainc(hits, trials - hits + 1, USUAL_SHARE)
        return bool(binomial_tail < CHANCE / tests)


def _likeness(values: Floats, subject: Integers) -> float:
    """Return the correlation between two rows of one subject, by an estimate that errs high."""
    between, total = _by_subject(values, subject)[0].var(ddof=1), values.var()
    return float(between / total) if between < total else 1.0


def _by_subject(values: Floats, subject: Integers) -> tuple[Floats, Integers]:
    """Return each subject's mean, and its number of rows."""
    _, number, counts = np.unique(subject, return_inverse=True, return_counts=True)
    return np.bincount(number, values) / counts, counts
