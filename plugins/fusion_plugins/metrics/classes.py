"""Scores of class predictions.

A run gives them its calls as 0 and 1. Other predictions count as a call above 0.5 or, among several
classes, where they are highest.

A score made for two classes is the mean of each present class against the rest. Where the truth
leaves nothing to measure, the score is NaN. Where only a candidate's calls leave a ratio empty, it
is 0 as in scikit-learn, so that never calling a class does not pay.
"""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from fusion import Floats, Integers, Mask, Metric
from fusion_plugins.metrics.intervals import wilson


class Confusion(NamedTuple):
    """Each class against the rest, as (candidates, classes) counts of subjects."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def sensitivity(self) -> Floats:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def specificity(self) -> Floats:
        return _ratio(self.tn, self.tn + self.fp)


class CallMetric(Metric):
    """A function of the confusion counts, averaged over the classes."""

    needs_calls = True
    limits = (0.0, 1.0)
    needs_members: ClassVar[bool] = True
    """Whether it is undefined for a class that holds no subject."""
    needs_others: ClassVar[bool] = True
    """Whether it is undefined for a class that holds every subject."""

    @abstractmethod
    def of(self, counts: Confusion) -> Floats:
        """Return the score of each candidate and class."""

    def trials(self, members: Floats, others: Floats) -> Floats | None:
        """Return a proportion's denominator for each class, from the subjects in and out."""
        return None

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        members = truth.sum(axis=0)
        others = len(truth) - members
        scored = self._scored(members, others)
        if not scored.any():
            return np.full(len(predicted), np.nan)
        calls = calls_of(predicted)
        tp = np.einsum("cso,so->co", calls, truth)
        fp = np.einsum("cso->co", calls) - tp
        values = self.of(Confusion(tp, fp, members - tp, others - fp))
        return unless_missing(values[:, scored].mean(axis=1), predicted)

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        members = (counts[1:] if len(counts) == 2 else counts).astype(float)
        others = counts.sum() - members
        scored = self._scored(members, others)
        trials = self.trials(members[scored], others[scored])
        if trials is None or not trials.size:
            return None
        # A mean of proportions varies as one proportion of this many trials does.
        return wilson(values, trials.size**2 / (1 / trials).sum())

    def _scored(self, members: Floats, others: Floats) -> Mask:
        needs_members = self.needs_members or len(members) > 1
        return (members >= needs_members) & (others >= self.needs_others)


class Sensitivity(CallMetric):
    """The share of positives that are called positive."""

    needs_others = False

    def of(self, counts: Confusion) -> Floats:
        return counts.sensitivity

    def trials(self, members: Floats, others: Floats) -> Floats:
        return members


class Specificity(CallMetric):
    """The share of negatives that are called negative."""

    needs_members = False

    def of(self, counts: Confusion) -> Floats:
        return counts.specificity

    def trials(self, members: Floats, others: Floats) -> Floats:
        return others


class BalancedAccuracy(CallMetric):
    """The mean sensitivity of the classes, the negative one included."""

    def of(self, counts: Confusion) -> Floats:
        found = counts.sensitivity
        return found if found.shape[1] > 1 else (found + counts.specificity) / 2

    def trials(self, members: Floats, others: Floats) -> Floats:
        return members if len(members) > 1 else np.concatenate([members, others])


class Ppv(CallMetric):
    """The share of positive calls that are right.

    Its interval takes the number of positives for the number of positive calls.
    """

    def of(self, counts: Confusion) -> Floats:
        return _ratio(counts.tp, counts.tp + counts.fp)

    def trials(self, members: Floats, others: Floats) -> Floats:
        return members


class Npv(CallMetric):
    """The share of negative calls that are right.

    Its interval takes the number of negatives for the number of negative calls.
    """

    def of(self, counts: Confusion) -> Floats:
        return _ratio(counts.tn, counts.tn + counts.fn)

    def trials(self, members: Floats, others: Floats) -> Floats:
        return others


class F1(CallMetric):
    """The harmonic mean of sensitivity and PPV."""

    def of(self, counts: Confusion) -> Floats:
        return _ratio(2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn)


class Mcc(CallMetric):
    """The correlation between calls and classes. Constant calls score 0."""

    limits = (-1.0, 1.0)

    def of(self, counts: Confusion) -> Floats:
        tp, fp, fn, tn = counts
        return _ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


class Accuracy(Metric):
    """The share of subjects that are called correctly."""

    needs_calls = True
    limits = (0.0, 1.0)

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        return unless_missing((calls_of(predicted) == truth).all(axis=2).mean(axis=1), predicted)

    def interval(self, values: Floats, counts: Integers, subjects: int) -> tuple[Floats, Floats]:
        return wilson(values, subjects)


class Brier(Metric):
    """The mean squared error of the probabilities, clipped to 0 to 1, over all classes."""

    higher_is_better = False
    limits = (0.0, 1.0)

    def score(self, truth: Floats, predicted: Floats) -> Floats:
        errors: Floats = np.square(predicted.clip(0, 1) - truth).mean(axis=(1, 2))
        return errors


def calls_of(predicted: Floats) -> Floats:
    """Return 1 where a class is called, and else 0. The first of equal predictions wins."""
    outputs = predicted.shape[2]
    if outputs == 1:
        return (predicted > 0.5).astype(float)
    calls: Floats = np.eye(outputs)[predicted.argmax(axis=2)]
    return calls


def _ratio(part: Floats, whole: Floats) -> Floats:
    """Divide by a denominator that is 0 or at least 1, taking 0 / 0 as 0."""
    return part / np.maximum(whole, 1)


def unless_missing(values: Floats, predicted: Floats) -> Floats:
    """Set the score to NaN for each candidate that predicts NaN for any subject."""
    return np.where(np.isnan(predicted).any(axis=(1, 2)), np.nan, values)
