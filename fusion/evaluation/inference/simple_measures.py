"""Scores each simple measure by itself, on the splits that scored the estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import ScoreWithSpread
from fusion.evaluation.inference.scoring import HeldOut, merit, per_split, with_own_rules
from fusion.evaluation.search.candidates import SearchSpace
from fusion.evaluation.search.nested import ESTIMATE, NestedPredictions
from fusion.evaluation.splits import Split, balanced
from fusion.interfaces import Floats, Integers, Mask

CHOSEN, FIRST_MEASURE = range(2)
"""Places among the scores: the measure that each split chose, and then each measure by itself."""
FEATURES = -1
"""The place of the run's own estimate among the scores, if it has one."""
OUTLYING = 3
"""A value that lies more robust standard deviations than this from the median is drawn in."""
QUARTILES_APART = 1.349
"""The standard deviations between the quartiles of a normal distribution."""


class SimpleScores(NamedTuple):
    scores: ScoreWithSpread
    picks: Integers
    """The measure that the training subjects of each split chose."""


@dataclass(frozen=True)
class _Predictions(HeldOut):
    pick: int


def unit_means(data: Dataset, values: Floats) -> Floats:
    """Average (rows, measures) into (units, measures), without gaps and augmented rows."""
    weight = np.isfinite(values) * data.weight[:, None]
    sums = np.add.reduceat(np.where(weight > 0, values, 0) * weight, data.first_row)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / np.add.reduceat(weight, data.first_row))


def score_simple_measures(evaluation: Evaluation, values: Floats) -> SimpleScores:
    """Score the measures, which are (units, measures), beside the estimate."""
    plan, search_space = evaluation.plan, evaluation.plan.search_space
    data, metric = search_space.data, search_space.metric

    def beside(
        own: Sequence[_Predictions], estimates: Sequence[NestedPredictions]
    ) -> list[NestedPredictions]:
        found, best = [], evaluation.ranking[0]
        for number, each in enumerate(own):
            seen = each.seen_by(data, metric).predicted
            estimate = (
                [estimates[number].seen_by(data, metric).predicted[[ESTIMATE]]] if estimates else []
            )
            both = np.concatenate([seen[[each.pick]], seen, *estimate])
            found.append(NestedPredictions(each.units, each.prior, both, best, ()))
        return found

    own = [_predict(search_space, values, split) for split in evaluation.nested_splits]
    held = spread = beside(own, evaluation.nested)
    if evaluation.interval_scores is not evaluation.scoreboard:
        again = [_predict(search_space, values, each) for each in evaluation.interval_scores.splits]
        spread = beside(again, evaluation.spread_nested)
    if plan.scheme == "external" and not evaluation.nested:  # The test set is then never scored.
        plan = replace(plan, scheme="kfold")
    paired = replace(evaluation, plan=plan, nested=held, spread_nested=spread)
    return SimpleScores(paired.choices(metric), np.array([each.pick for each in own]))


def _predict(search_space: SearchSpace, values: Floats, split: Split) -> _Predictions:
    """Fit each measure to the training units, choose one there, and predict the held-out units.

    Every measure has the same few parameters, so the fit to the training units is a fair way to
    choose among them and to call classes, and no inner folds are needed.
    """
    data, metric = search_space.data, search_space.metric
    split = balanced(data, split) if search_space.balance else split
    subject, scored = data.subject[data.first_row], np.bincount(data.unit, data.weight) > 0
    train, test = split.train[subject] & scored, split.test[subject] & scored
    targets = data.outcome.fit_targets(data.truth[train])
    prior = data.outcome.null_prediction(targets)
    group = (data.site if data.group is None else data.group)[data.first_row]
    predicted = data.outcome.round_ties(prior + _fit(values, train, targets, group))

    fitted = HeldOut(np.flatnonzero(train), prior, predicted[:, train])
    (fitted,) = with_own_rules(data, metric, [fitted])
    merits = np.nan_to_num(merit(metric, per_split(data, metric, [fitted])[0]), nan=-np.inf)
    errors = np.square(fitted.predicted - targets).sum(axis=(1, 2))
    pick = int(np.lexsort((errors, -merits.round(12)))[0])
    return _Predictions(np.flatnonzero(test), prior, predicted[:, test], pick, rules=fitted.rules)


def _fit(values: Floats, train: Mask, targets: Floats, group: Integers) -> Floats:
    """Regress the targets on each measure, and return (measures, units, outputs) about the prior.

    Slopes are fitted within each site or acquisition group, so that a difference between those
    cannot turn a slope round. A unit that lacks a measure gets the prior.
    """
    terms = _robust_scores(values, train).T[:, :, None]
    if targets.shape[1] > 1:  # A line alone cannot single out a class that lies in the middle.
        terms = np.concatenate([terms, np.exp(-(terms**2) / 2)], axis=2)
    known = ~np.isnan(terms)
    terms = np.where(known, terms, 0)
    centre = _mean(terms, known, train, 0)
    for each in np.unique(group):
        here = group == each
        terms[:, here] -= _mean(terms, known, train & here, centre)
    terms *= known
    across = terms[:, train].swapaxes(1, 2)
    scatter = across @ terms[:, train] + 1e-6 * np.eye(terms.shape[2])
    return np.asarray(terms @ np.linalg.solve(scatter, across @ (targets - targets.mean(axis=0))))


def _mean(terms: Floats, known: Mask, units: Mask, otherwise: Floats | float) -> Floats:
    """Return each term's mean over those of the `units` that have it, or `otherwise` if none do."""
    count = known[:, units].sum(axis=1, keepdims=True)
    mean = terms[:, units].sum(axis=1, keepdims=True) / np.maximum(count, 1)
    return np.where(count > 0, mean, otherwise)


def _robust_scores(values: Floats, train: Mask) -> Floats:
    """Scale each measure by its training quartiles, and draw outliers in without changing order.

    One hot pixel or one huge region would otherwise decide the sign of a slope.
    """
    ordered = np.sort(values[train], axis=0)  # NaN comes last.
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    places = np.rint(np.outer([0, 0.25, 0.5, 0.75, 1], last)).astype(int)
    least, lower, median, upper, most = np.take_along_axis(ordered, places, axis=0)
    spread = np.where(upper > lower, (upper - lower) / QUARTILES_APART, most - least)
    scores = (values - median) / np.where(spread > 0, spread, np.inf)
    inside = scores.clip(-OUTLYING, OUTLYING)
    return np.asarray(inside + np.arcsinh(np.arcsinh(scores - inside)))
