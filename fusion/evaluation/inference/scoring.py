"""Scores held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset, starts
from fusion.evaluation.outcomes.within_groups import (
    centre_within,
)
from fusion.interfaces import Floats, Integers, Metric


@dataclass(frozen=True)
class HeldOut:
    """One split's predictions for its held-out units."""

    units: Integers
    prior: Floats
    predicted: Floats
    """The predictions, as (candidates, units, outputs)."""
    rules: Floats | None = field(default=None, kw_only=True)
    """Each candidate's rule for calling classes. Metrics of calls need them."""

    def seen_by(self, data: Dataset, metric: Metric) -> "HeldOut":
        """Return the calls in place of the scores, if those are what the metric takes."""
        if self.rules is None or not metric.needs_calls:
            return self
        calls = data.outcome.apply_rules(self.predicted - self.prior, self.rules, metric)
        return HeldOut(self.units, self.prior, calls)

    @classmethod
    def of_rows(cls, data: Dataset, rows: Integers, prior: Floats, predicted: Floats) -> "HeldOut":
        units, averaged = data.per_unit(rows, predicted)
        return cls(units, prior, data.outcome.round_ties(averaged))


Held = TypeVar("Held", bound=HeldOut)


def subject_weights(data: Dataset, rows: Integers) -> Floats:
    """Return weights that sum to 1 for each subject, or for each sample where labels vary."""
    group = (data.subject if data.label_level == "subject" else data.sample)[rows]
    return np.asarray(1 / np.bincount(group)[group])


def rules_from(data: Dataset, held: Sequence[HeldOut]) -> Floats:
    """Fit each candidate's rule for calling classes to these predictions."""
    units, centred = pool(data, held, centred=True)
    weight = subject_weights(data, data.first_row[units])
    return data.outcome.fit_rules(data.truth[units], centred, weight)


def scores_calls(data: Dataset, metric: Metric) -> bool:
    """Return whether predictions need rules before this metric can score them."""
    return metric.needs_calls and data.outcome.has_threshold


def with_own_rules(data: Dataset, metric: Metric, held: Sequence[Held]) -> list[Held]:
    """Give predictions rules that are fitted to themselves, if the metric needs any.

    This is only for choices among training subjects: a score that is reported must not use it.
    """
    if not scores_calls(data, metric):
        return list(held)
    rules = rules_from(data, held)
    return [replace(each, rules=rules) for each in held]


def score(metric: Metric, truth: Floats, predicted: Floats) -> Floats:
    values = np.asarray(metric.score(truth, predicted), dtype=float)
    if values.shape != (len(predicted),):
        raise InputError(
            f"The metric {type(metric).__name__} is broken: it returned shape {values.shape}, "
            f"not one value for each of {len(predicted)} candidates."
        )
    return values


def score_of_units(
    data: Dataset, metric: Metric, units: Integers, predicted: Floats, split: Integers | int = 0
) -> Floats:
    """Score the predictions of these units, within their acquisition groups if there are any.

    Holding a subject out moves its group's training mean away from its label. So within a group,
    only units of the same `split` are compared.
    """
    if data.unit_group is None:
        return score(metric, data.truth[units], predicted)
    groups = data.unit_group[units] + split * (data.unit_group.max() + 1)
    return data.outcome.score_within(partial(score, metric), data.truth[units], predicted, groups)


def per_split(data: Dataset, metric: Metric, held: Sequence[HeldOut]) -> Floats:
    """Score each split by itself, and return the scores as (splits, candidates)."""
    seen = (each.seen_by(data, metric) for each in held)
    return np.array([score_of_units(data, metric, each.units, each.predicted) for each in seen])


def pool(data: Dataset, held: Sequence[HeldOut], centred: bool) -> tuple[Integers, Floats]:
    """Join the units and the predictions of several splits.

    Holding a subject out moves the training prior away from its label, which pooled scores
    would read as a negative signal. `centred` subtracts each split's prior.
    """
    parts = [
        data.outcome.round_ties(h.predicted - h.prior) if centred else h.predicted for h in held
    ]
    return np.concatenate([each.units for each in held]), np.concatenate(parts, axis=1)


def pool_for(data: Dataset, metric: Metric, held: Sequence[HeldOut]) -> tuple[Integers, Floats]:
    """Join several splits in the form that the metric takes: calls, centred scores or scores."""
    return pool(data, [each.seen_by(data, metric) for each in held], metric.relative)


def pooled(data: Dataset, metric: Metric, held: Sequence[HeldOut]) -> Floats:
    """Score each candidate once, on the predictions of all splits together."""
    units, predicted = pool_for(data, metric, held)
    subjects = data.subject[data.first_row[units]]
    if metric.relative and len(starts(subjects)) == len(held):
        raw = pool(data, held, centred=False)[1]
        predicted = data.outcome.round_ties(
            np.array(list(map(centre_keeping_ties, raw, predicted)))
        )
    split = np.repeat(np.arange(len(held)), [len(each.units) for each in held])
    return score_of_units(data, metric, units, predicted, split)


def centre_keeping_ties(raw: Floats, centred: Floats) -> Floats:
    """Return the `centred` scores, averaged wherever the `raw` scores are equal.

    With one subject held out, the prior gives its label away, so it must not break a tie.
    """
    ties = (np.unique(column, return_inverse=True)[1] for column in raw.T)
    pairs = zip(ties, centred.T, strict=True)
    return np.column_stack(
        [(np.bincount(tie, each) / np.bincount(tie))[tie] for tie, each in pairs]
    )


def agreement(data: Dataset, held: Sequence[HeldOut]) -> Floats:
    """Correlate pooled predictions with the labels. This separates candidates with an AUC of 1."""
    units, predicted = pool(data, held, centred=True)
    truth = data.outcome.fit_targets(data.truth[units])
    groups = np.zeros(len(units), int) if data.unit_group is None else data.unit_group[units]
    truth = centre_within(truth, groups)
    predicted = predicted - predicted.mean(axis=1, keepdims=True)
    flat = predicted.reshape(len(predicted), -1)
    return correlation(flat @ truth.ravel(), np.einsum("ij,ij->i", flat, flat), np.sum(truth**2))


def correlation(products: Floats, squares: Floats, truth_squares: Floats | float) -> Floats:
    """Return the correlation from centred sums, or 0 for predictions that vary only by rounding."""
    varies = squares > 1e-18 * truth_squares
    spread = np.sqrt(np.maximum(squares * truth_squares, 0))
    return np.divide(products, spread, out=np.zeros(products.shape), where=varies & (spread > 0))


def merit(metric: Metric, values: Floats) -> Floats:
    """Return `values` with the sign that makes higher better."""
    return values if metric.higher_is_better else -values
