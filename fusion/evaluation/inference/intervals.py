"""Approximate 95% intervals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import stdtrit

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.scoring import HeldOut, score_of_units
from fusion.evaluation.outcomes.within_groups import centre_within
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Integers, Mask, Metric

BOOTSTRAPS = 1000


@dataclass(frozen=True)
class ScoreWithSpread:
    """Candidates' scores, and the replicates that show how they vary."""

    value: Floats
    replicates: Floats
    """The scores as (splits, candidates), or as (bootstrap draws, candidates)."""
    test_to_train: float | None
    """The ratio of held-out to training subjects. None for bootstrap draws."""

    def difference(self, first: int, second: int) -> ScoreWithSpread:
        """Return one candidate's score minus another's, paired by replicate."""
        return ScoreWithSpread(
            self.value[[first]] - self.value[[second]],
            self.replicates[:, [first]] - self.replicates[:, [second]],
            self.test_to_train,
        )

    def standard_error(self) -> Floats:
        """Return each score's standard error, corrected for the overlap of the splits.

        Splits share training subjects, so their plain standard error is far too small. The
        correction is that of Nadeau and Bengio 2003 (doi:10.1023/A:1024068626366).
        """
        count = self._defined()
        squares = np.nansum((self.replicates - mean_of_defined(self.replicates)) ** 2, axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            inflation = 1 if self.test_to_train is None else 1 / count + self.test_to_train
            return np.asarray(
                np.sqrt(inflation * np.where(count > 1, squares / (count - 1), np.inf))
            )

    def limits(self, lowest: float, highest: float) -> tuple[Floats, Floats]:
        """Return the 95% limits that the replicates give, clipped to this range."""
        if self.test_to_train is None and self._defined().all():
            low, high = np.nanquantile(self.replicates, [0.025, 0.975], axis=0)
            low, high = np.minimum(low, self.value), np.maximum(high, self.value)
        else:
            reach = stdtrit(np.maximum(self._defined() - 1, 1), 0.975) * self.standard_error()
            low, high = self.value - reach, self.value + reach
        return low.clip(lowest, highest), high.clip(lowest, highest)

    def interval(self, metric: Metric, data: Dataset, subjects: Mask) -> tuple[Floats, Floats]:
        """Return `limits`, widened to the metric's own interval for so many scored `subjects`."""
        low, high = self.limits(*metric.limits)
        share = _share_within_groups(data, subjects)
        counts = np.ceil(share * data.holds[subjects].sum(axis=0)).astype(int)
        size = ceil(share * subjects.sum())
        if floor := metric.interval(self.value, counts, size):
            low, high = np.fmin(low, floor[0]), np.fmax(high, floor[1])
        if self.test_to_train is not None and metric.relative and metric.higher_is_better:
            high = np.maximum(high, self._highest_beside_chance(metric, counts, size))
        return low, high

    def _highest_beside_chance(self, metric: Metric, counts: Integers, subjects: int) -> Floats:
        """Return the upper limit of a score at chance, for the scores that are worse than that.

        Cross-validation often ranks noise far worse than chance, because what is held out is
        missing from the training fold. No model would do so on new subjects, so such a score rules
        out no more than one at chance does.
        """
        chance = np.array([np.nan if metric.chance is None else metric.chance])
        limits = metric.interval(chance, counts, subjects)
        return np.where(self.value < chance, limits[1] if limits else chance, -np.inf)

    def _defined(self) -> Floats:
        return np.asarray((~np.isnan(self.replicates)).sum(axis=0), float)


def _share_within_groups(data: Dataset, subjects: Mask) -> float:
    """Return the share of the labels' variance that lies within groups, and so informs a score."""
    inside = subjects[data.subject[data.first_row]]
    if data.unit_group is None or not np.ptp(data.truth[inside], axis=0).any():
        return 1.0
    labels = data.outcome.fit_targets(data.truth[inside])
    left = centre_within(labels, data.unit_group[inside])
    return float(np.round(left.var(axis=0).sum() / labels.var(axis=0).sum(), 9))


def held_out_ratio(data: Dataset, splits: Sequence[Split]) -> float:
    """Return the ratio of held-out to training subjects over all splits.

    Subjects that only ever train do not count, because they make no score more certain.
    """
    training = sum((each.train & data.is_cross_validated).sum() for each in splits)
    return float(sum(each.test.sum() for each in splits) / training)


def mean_of_defined(scores: Floats) -> Floats:
    """Return the mean over the first axis without NaN, or NaN where there is nothing else."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(scores, axis=0) / (~np.isnan(scores)).sum(axis=0))


def bootstrap(data: Dataset, metric: Metric, held: HeldOut, seed: int) -> ScoreWithSpread:
    """Resample the subjects of a fixed test set."""
    held = held.seen_by(data, metric)
    subject = data.subject[data.first_row[held.units]]
    members = [np.flatnonzero(subject == each) for each in np.unique(subject)]
    rng = np.random.default_rng(seed)
    replicates = []
    for draw in rng.integers(len(members), size=(BOOTSTRAPS, len(members))):
        units = np.concatenate([members[each] for each in draw])
        replicates.append(score_of_units(data, metric, held.units[units], held.predicted[:, units]))
    value = score_of_units(data, metric, held.units, held.predicted)
    return ScoreWithSpread(value, np.array(replicates), None)
