"""Turns scores into probabilities, by Platt scaling of the training subjects' held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.inference.scoring import (
    HeldOut,
    merit,
    pool,
    pool_for,
    score,
    subject_weights,
)
from fusion.evaluation.outcomes.call_rule import cut_of, fit_rules
from fusion.evaluation.outcomes.risk_rule import fit_risk_rules
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.interfaces import Floats, Integers

FLOOR = 0.001
"""This share of every probability is spread evenly over the classes, so none is 0 or 1."""
SPLITS_PICKED = 10


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(slope * (score - prior) + intercepts).

    A time to an event has no intercepts, and its `rule` gives survival, as `risk_rule` describes.
    """

    slope: float
    intercepts: list[float]
    threshold: float | None
    """The probability above which the positive class is called. None for over two classes."""
    rule: list[list[float]] | None = None
    """The rule that calls classes from the scores. Predictors of release 0.2.0 have none."""

    def probabilities(self, centred: Floats) -> Floats:
        """Return the probabilities, as (rows, classes), of scores less their training prior."""
        shares = softmax(self.slope * _for_each_class(centred) + self.intercepts, axis=1)
        return np.asarray((1 - FLOOR) * shares + FLOOR / len(self.intercepts))

    def with_rule(self, rule: ArrayLike) -> "Calibration":
        """Return this calibration with this rule, and with the probability that lies at its cut."""
        cut = cut_of(rule := np.array(rule, float))
        at_cut = None if cut is None else float(self.probabilities(np.array([[cut]]))[0, 1])
        return replace(self, threshold=at_cut, rule=rule.tolist())

    def calls_as_in_0_2_0(self, probabilities: Floats) -> Integers:
        """Call classes by their probabilities, as a predictor without a `rule` does."""
        if self.threshold is None:
            return np.asarray(probabilities.argmax(axis=1))
        return (probabilities[:, 1] > self.threshold).astype(np.int64)


class Scored(NamedTuple):
    """Held-out scores less their training prior, with the truth that a calibration is fitted to.

    The weights of one subject's predictions sum to 1, or of one sample's where labels vary.
    """

    centred: Floats
    truth: Floats
    weight: Floats

    @classmethod
    def of_rows(cls, data: Dataset, rows: Integers, centred: Floats) -> "Scored":
        return cls(centred, data.targets[rows], subject_weights(data, rows))

    @classmethod
    def of(cls, data: Dataset, held: Sequence[HeldOut], places: Sequence[int]) -> "Scored":
        """Pool the splits in `held`, averaging the predictions of the candidates at `places`."""
        means = [h.predicted[list(places)].mean(axis=0, keepdims=True) for h in held]
        parts = [HeldOut(h.units, h.prior, mean) for h, mean in zip(held, means, strict=True)]
        units, centred = pool(data, parts, centred=True)
        return cls.of_rows(data, data.first_row[units], centred[0])

    @property
    def spread(self) -> float:
        return float(np.sqrt(np.average((self.centred**2).sum(axis=1), weights=self.weight)))


def trust(own: Scored, honest: Scored) -> float:
    """Return the factor, from 0 to 1, by which to shrink the slope of a picked candidate.

    Its `own` held-out scores flatter it, because they picked it. The `honest` scores come from
    candidates that were picked without the scored subject.
    """
    claimed, found = (_fit(each)[0] * each.spread for each in (own, honest))
    return min(found / claimed, 1) if claimed else 0


def calibrate(scored: Scored, trusted: float = 1, steepest: float = np.inf) -> Calibration:
    """Fit a calibration whose slope is multiplied by `trusted`, and is at most `steepest`."""
    slope, intercepts = _fit(scored, min(_fit(scored)[0] * trusted, steepest))
    (rule,) = fit_rules(scored.truth, scored.centred[None], scored.weight)
    return Calibration(slope, intercepts, None).with_rule(rule)


def calibrate_risks(own: Scored, horizon: float, honest: Sequence[Scored] = ()) -> Calibration:
    """Fit the rule that turns risks into survival.

    `honest` may hold the pick's own scores, and those of picks that were made without the scored
    subjects. The slope is then shrunk by as much as the second are weaker, as in `trust`.
    """

    def fit(scored: Scored, trusted: float = 1) -> Floats:
        rules = fit_risk_rules(scored.truth, scored.centred.T, scored.weight, horizon, trusted)
        return np.asarray(rules[0])

    trusted = 1.0
    if honest:
        claimed, found = (fit(each)[0, 0] * each.centred.std() for each in honest)
        trusted = min(found / claimed, 1) if claimed else 0
    rule = fit(own, trusted)
    return Calibration(float(rule[0, 0]), [], None, rule.tolist())


def calibration_slope(probabilities: Floats, truth: Floats, weight: Floats) -> tuple[float, float]:
    """Return the slope of a logistic regression of `truth` on the log odds, and its standard error.

    Both are NaN where no finite slope fits: if the classes' probabilities do not overlap, or if
    any is 0 or 1.
    """
    odds = logit(probabilities)
    own, rest = odds[truth == 1], odds[truth == 0]
    if not np.isfinite(odds).all() or own.min() >= rest.max() or rest.min() >= own.max():
        return np.nan, np.nan
    scores = (odds - odds.mean()) / odds.std()
    targets = np.column_stack([1 - truth, truth])
    slope, _, intercept = _newton(_for_each_class(scores[:, None]), targets, weight[:, None], None)
    fitted = expit(slope * scores + intercept)
    mass = weight * fitted * (1 - fitted)
    information = mass @ (scores - np.average(scores, weights=mass)) ** 2
    return float(slope / odds.std()), float(information**-0.5 / odds.std())


def picked_by_others(scoreboard: Scoreboard, count: int) -> Scored:
    """Return each split's scores from the `count` candidates that did best on the other subjects.

    This replaces the nested choice in a run that made none, and needs no further fit.
    """
    data, metric = scoreboard.search_space.data, scoreboard.search_space.metric
    held = scoreboard.held[:SPLITS_PICKED]
    units, predicted = pool_for(data, metric, held)
    parts = []
    for each in held:
        others = ~np.isin(units, each.units)
        merits = np.zeros(len(predicted))
        if others.any():
            merits = merit(metric, score(metric, data.truth[units[others]], predicted[:, others]))
        top = np.argsort(np.where(np.isnan(scoreboard.values), np.nan, -merits), kind="stable")[
            :count
        ]
        parts.append(HeldOut(each.units, each.prior, each.predicted[top]))
    return Scored.of(data, parts, range(count))


def _for_each_class(centred: Floats) -> Floats:
    return np.hstack([0 * centred, centred]) if centred.shape[1] == 1 else centred


def _fit(scored: Scored, slope: float | None = None) -> tuple[float, list[float]]:
    """Fit the intercepts and, unless it is given, a slope that is not negative."""
    truth, weight = scored.truth, scored.weight[:, None]
    truth = np.hstack([1 - truth, truth]) if truth.shape[1] == 1 else truth
    # A class of n is trusted to (n + 1) / (n + 2), so separable scores give a finite slope.
    doubt = 1 / (truth @ (truth * weight).sum(axis=0)[:, None] + 2)
    targets = truth * (1 - doubt) + (1 - truth) * doubt / (truth.shape[1] - 1)
    spread = scored.spread
    if spread < 1e-9:
        slope, spread = 0, 1
    scores = _for_each_class(scored.centred) / spread
    point = _newton(scores, targets, weight, None if slope is None else slope * spread)
    if point[0] < 1e-6:
        point = _newton(scores, targets, weight, 0)
    return float(point[0] / spread), point[1:].tolist()


def _newton(scores: Floats, targets: Floats, weight: Floats, slope: float | None) -> Floats:
    """Return the slope and the intercepts with the least cross-entropy. A given slope is kept."""
    # Classes come first, since sums over a short last axis are slow.
    scores, wanted, weight = scores.T.copy(), (weight * targets).T.copy(), weight[:, 0]

    def fit_at(point: Floats) -> tuple[float, Floats]:
        """Return the cross-entropy, and the probabilities."""
        logits = point[0] * scores + point[1:, None]
        logits -= logits.max(axis=0)
        totals = (odds := np.exp(logits)).sum(axis=0)
        return -float(np.vdot(wanted, logits - np.log(totals))), odds / totals

    point = np.r_[slope or 0.0, np.zeros(len(scores))]
    free = np.arange(len(point)) != 1  # Only differences between intercepts matter.
    free[0] = slope is None
    loss, shares = fit_at(point)
    gradient, curvature = np.empty(len(point)), np.empty((len(point), len(point)))
    for _ in range(100):
        mass, deviations = weight * shares, scores - (shares * scores).sum(axis=0)
        errors, moments = mass - wanted, mass * deviations
        gradient[0], gradient[1:] = np.vdot(errors, scores), errors.sum(axis=1)
        curvature[0, 0] = np.vdot(moments, deviations)
        curvature[0, 1:] = curvature[1:, 0] = moments.sum(axis=1)
        curvature[1:, 1:] = np.diag(mass.sum(axis=1)) - mass @ shares.T
        step = np.zeros(len(point))
        step[free] = np.linalg.lstsq(curvature[free][:, free], gradient[free], rcond=1e-12)[0]
        while np.abs(step).max() > 1e-7:
            if not (tried := fit_at(point - step))[0] > loss:
                break
            step /= 2
        else:
            break
        point, (loss, shares) = point - step, tried
    return np.asarray(point)
