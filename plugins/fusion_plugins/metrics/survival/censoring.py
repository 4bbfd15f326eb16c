"""Scores up to a horizon, in which the subjects who were followed stand in for the censored ones.

Each subject is weighed by the inverse of its chance to be followed for so long. That chance is
estimated from the scored subjects themselves, so it is known at all of their times.
"""

import numpy as np
from pydantic import Field

from fusion import Floats, Integers, Metric
from fusion.hazards import censoring
from fusion_plugins.metrics.intervals import wilson
from fusion_plugins.metrics.survival.concordance import CIndex, weighted_concordance


class _UpToHorizon(Metric):
    tasks = ("survival",)
    limits = (0.0, 1.0)

    horizon: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The last time that counts. By default it is the study's `horizon`."""

    def _end(self, truth: Floats) -> float:
        """Return the horizon. Outside a run, an unset one is the median duration."""
        return self.horizon or float(np.median(truth[:, 0]))


class UnoC(_UpToHorizon, CIndex):
    """The concordance for events before the horizon, with weights that undo the censoring.

    Unlike Harrell's C, it does not depend on how long a cohort was followed. See Uno and others
    (2011), doi:10.1002/sim.4154.
    """

    display_name = "Uno's C"

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        early = truth[:, 0] < (self.horizon or np.inf)
        return weighted_concordance(truth[:, 0], early * event_weights(truth) ** 2, predicted)


class TimeAuc(_UpToHorizon, CIndex):
    """The chance that a subject with the event by the horizon has a higher risk than one without.

    This is the cumulative/dynamic AUC. A tie counts half.
    """

    display_name = "time-dependent AUC"

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        is_later = truth[:, 0] > self._end(truth)
        known = is_later | (truth[:, 1] == 1)
        weights = event_weights(truth) * ~is_later
        return weighted_concordance(is_later[known] * 1.0, weights[known], predicted[:, known])


class IntegratedBrier(_UpToHorizon):
    """The squared error of predicted survival, averaged over the times up to the horizon.

    `predicted` is survival at the times horizon * (1, 2, ..., n) / n. Times to which censoring
    leaves nobody are left out. See Graf and others (1999), Statistics in Medicine 18:2529.
    """

    display_name = "integrated Brier score"
    higher_is_better = False
    needs_calls = True

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        times = self._end(truth) * np.arange(1, predicted.shape[2] + 1) / predicted.shape[2]
        followed = censoring(truth, times)
        if not (count := np.count_nonzero(followed)):
            return np.full(len(predicted), np.nan)
        survival, is_later = predicted[:, :, :count].clip(0, 1), truth[:, :1] > times[:count]
        weights = np.where(is_later, 1 / followed[:count], event_weights(truth)[:, None])
        errors = np.einsum("cst,st->ct", (survival - is_later) ** 2, weights) / len(truth)
        return np.asarray(np.trapezoid(errors) / (count - 1) if count > 1 else errors[:, 0])

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        """Return Wilson's interval, as for any mean of errors from 0 to 1.

        The score rests on how many had an early event. Stratified folds are alike in that, so
        their spread hides it.
        """
        return wilson(np.asarray(values), subjects) if subjects else None


def event_weights(truth: Floats) -> Floats:
    """Return 1 over the chance to be followed beyond its time for an event, and 0 for the others.

    Where that chance is 0, the chance to be followed up to the time takes its place.
    """
    beyond, up_to = censoring(truth, [truth[:, 0], np.nextafter(truth[:, 0], -np.inf)])
    return np.asarray(truth[:, 1] / np.where(beyond > 0, beyond, up_to))
