"""Harrell's concordance index."""

from typing import ClassVar

import numpy as np

from fusion import Floats, Integers, Metric
from fusion_plugins.metrics.intervals import newcombe


class CIndex(Metric):
    """Of two subjects, the chance that the one whose event came first has the higher risk.

    This is Harrell's C. It counts the pairs whose order is known despite censoring. A tie in risk
    counts half, and a subject who was censored at the time of an event outlived it.
    """

    display_name: ClassVar[str] = "C-index"
    display_meaning = "the share of pairs of subjects whose risks are put in the right order"
    tasks = ("survival",)
    limits = (0.0, 1.0)
    chance = 0.5
    relative = True

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        return weighted_concordance(truth[:, 0], truth[:, 1], predicted)

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        """Return the interval of an AUC of the events against three times as many others.

        Without signal its variance is 1 / (9 events), as is that of C without censoring.
        """
        events = counts.astype(float)
        return newcombe(np.asarray(values), events[0], 3 * events[0]) if events[0] else None


def weighted_concordance(durations: Floats, weights: Floats, predicted: Floats) -> Floats:
    """Return each candidate's concordance. A pair has its earlier event's weight; 0 is censored."""
    from fusion_plugins.metrics.survival._kernels import concordance

    order = np.lexsort((weights, -durations))
    risks = np.ascontiguousarray(predicted[:, order, 0], float)
    return concordance(durations[order].astype(float), weights[order].astype(float), risks)
