"""Estimates from censored times: Kaplan-Meier, Cox's model and Breslow's baseline hazard.

`truth` is always (rows, 2): the duration, and 1 if it ended in the event or 0 if it was censored.
A row that is censored at the time of an event was still at risk of that event.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fusion.interfaces import Floats, Integers, Mask

MOST_STEPS = 60
"""Newton's method needs under ten steps, unless a coefficient has no finite estimate."""
_CONVERGED, _ROUNDING = 1e-16, 1e-11
_LOWEST_LOG_HAZARD = -300.0
"""No log hazard is taken to lie further below the highest, so that no squared hazard is 0."""


class CoxFit(NamedTuple):
    """The log hazard ratios of a Cox model, and the inverse of their information."""

    coefficients: Floats
    covariance: Floats


class LifeTable(NamedTuple):
    """Each distinct duration, with the weight of the rows that reach it and that end there."""

    times: Floats
    at_risk: Floats
    events: Floats
    censored: Floats


def life_table(truth: Floats, weights: Floats | None = None) -> LifeTable:
    """Count the rows that are at risk, have the event and are censored at each duration.

    >>> life_table(np.array([[1, 1], [1, 0], [3, 1]])).at_risk
    array([3., 1.])
    """
    times, at = np.unique(truth[:, 0], return_inverse=True)
    weights = np.ones(len(truth)) if weights is None else weights
    events = np.asarray(np.bincount(at, weights * truth[:, 1]), float)
    ended = np.asarray(np.bincount(at, weights), float)
    return LifeTable(times, ended[::-1].cumsum()[::-1], events, ended - events)


def kaplan_meier(truth: Floats, times: ArrayLike, weights: Floats | None = None) -> Floats:
    """Estimate the chance to be free of the event beyond each of `times`.

    >>> kaplan_meier(np.array([[1, 1], [2, 0], [3, 1], [4, 0]]), [0, 1, 3])
    array([1.   , 0.75 , 0.375])
    """
    table = life_table(truth, weights)
    return _read_steps(table.times, 1, np.cumprod(1 - table.events / table.at_risk), times)


def observed_survival(truth: Floats, time: float, weights: Floats | None = None) -> float:
    """Return Kaplan-Meier's estimate at one time, or NaN if the follow-up is too short to tell.

    >>> observed_survival(np.array([[1, 1], [2, 0]]), 3)
    nan
    """
    (survival,) = kaplan_meier(truth, [time], weights)
    return float(survival) if survival < 1e-9 or truth[:, 0].max() >= time else np.nan


def quantiles(truth: Floats, shares: ArrayLike) -> Floats:
    """Return the first time by which each of `shares` has had the event, or NaN if it never has.

    >>> quantiles(np.array([[1, 1], [2, 0], [3, 1], [4, 0]]), [0.25, 0.5, 0.75])
    array([ 1.,  3., nan])
    """
    times = np.unique(truth[:, 0])
    reached = (1 - kaplan_meier(truth, times)).searchsorted(np.asarray(shares) - 1e-12)
    return np.asarray(np.append(times, np.nan)[reached])


def reverse(truth: Floats) -> Floats:
    """Exchange events and censoring, so that the estimates describe the length of follow-up."""
    return np.column_stack([truth[:, 0], 1 - truth[:, 1]])


def censoring(truth: Floats, times: ArrayLike) -> Floats:
    """Estimate the chance to be followed beyond each of `times`, by the reverse Kaplan-Meier."""
    table = life_table(truth)
    lost = table.censored / np.maximum(table.at_risk - table.events, 1)
    return _read_steps(table.times, 1, np.cumprod(1 - lost), times)


def cumulative_hazard(
    log_hazard: Floats, truth: Floats, times: ArrayLike, weights: Floats | None = None
) -> Floats:
    """Return Breslow's cumulative hazard, up to each of `times`, of a row whose log hazard is 0."""
    weights = np.ones(len(truth)) if weights is None else weights
    table = life_table(truth, weights)
    at_risk = life_table(truth, weights * np.exp(log_hazard)).at_risk
    return _read_steps(table.times, 0, np.cumsum(table.events / at_risk), times)


def martingale_residuals(truth: Floats) -> Floats:
    """Return each row's event less the events that its follow-up leads one to expect."""
    return truth[:, 1] - cumulative_hazard(np.zeros(len(truth)), truth, truth[:, 0])


def fit_cox(
    features: Floats,
    truth: Floats,
    penalty: ArrayLike = 0.0,
    weights: Floats | None = None,
    strata: Integers | None = None,
) -> CoxFit:
    """Fit a Cox model with Efron's handling of ties (doi:10.1080/01621459.1977.10480613).

    Parameters
    ----------
    features : ndarray of shape (rows, features)
    truth : ndarray of shape (rows, 2)
    penalty : float or ndarray of shape (features,)
        Half of it, times each squared coefficient, is taken from the log partial likelihood.
    weights : ndarray of shape (rows,), optional
        How much each row counts.
    strata : ndarray of int, optional
        Each row's group. Groups have baseline hazards of their own.

    Returns
    -------
    CoxFit
        A feature that does not vary gets 0 for its coefficient and for its variance.
    """
    likelihood = PartialLikelihood(truth, weights, strata)
    penalties = np.broadcast_to(np.asarray(penalty, float), features.shape[1])
    coefficients = likelihood.maximise(features, penalties[None])[0]
    columns = likelihood.columns_of(features)
    curvature = likelihood.expand(coefficients[None] @ columns).curvature
    information = curvature(columns) @ columns.T + np.diag(penalties)
    return CoxFit(coefficients, np.linalg.pinv(information, hermitian=True))


class _Expansion(NamedTuple):
    """Minus the log partial likelihood of each model, with its derivatives by the log hazards."""

    loss: Floats
    gradient: Floats
    curvature: Callable[[Floats], Floats]
    """Multiplies by the Hessian."""


class PartialLikelihood:
    """Efron's partial likelihood of some rows, for many Cox models at once.

    The sums over those at risk are running sums, so nothing grows with the square of the rows or
    of the features. The arguments are those of `fit_cox`.
    """

    def __init__(
        self, truth: Floats, weights: Floats | None = None, strata: Integers | None = None
    ) -> None:
        rows = len(truth)
        strata = np.zeros(rows, np.int64) if strata is None else strata
        # Latest first, and at one time the censored first: those at risk of an event precede it.
        self._order = np.lexsort((truth[:, 1], -truth[:, 0], strata))
        ordered, strata = truth[self._order], strata[self._order]
        self._weights = np.ones(rows) if weights is None else weights[self._order]
        self._observed = self._weights * ordered[:, 1]
        tie = np.append(0, (np.diff(ordered, axis=0).any(axis=1) | (np.diff(strata) != 0)).cumsum())
        events = np.flatnonzero(ordered[:, 1])
        self._tie_start = tie.searchsorted(tie[events])
        self._tie_end = tie.searchsorted(tie[events], "right")
        self._stratum_start = strata.searchsorted(strata[events])
        tied = self._tie_end - self._tie_start
        self._share = (events - self._tie_start + 1) / tied
        """How much of its tie each event has among those at risk."""
        self._event_weights = np.bincount(tie, self._observed)[tie[events]] / tied
        self._first_tied_event = events.searchsorted(tie.searchsorted(tie))
        self._first_earlier_event = events.searchsorted(tie.searchsorted(tie, "right"))
        self._next_stratum_event = events.searchsorted(strata.searchsorted(strata, "right"))

    def columns_of(self, features: Floats) -> Floats:
        """Return the features as (features, rows), centred and in the order of `expand`."""
        columns = np.asarray(features, float)[self._order]
        columns -= columns[0].copy()  # This makes a constant feature exactly 0.
        columns -= columns.mean(axis=0)
        return columns.T

    def expand(self, log_hazards: Floats) -> _Expansion:
        """Expand the loss to second order around these (models, rows) log hazards."""
        logs = np.maximum(log_hazards - log_hazards.max(axis=1, keepdims=True), _LOWEST_LOG_HAZARD)
        hazards = self._weights * np.exp(logs)
        at_risk = np.maximum(self._sum_at_risk(hazards), np.exp(_LOWEST_LOG_HAZARD))
        expected = hazards * self._sum_over_events(self._event_weights / at_risk)
        scale = self._event_weights / at_risk**2

        def curvature(change: Floats) -> Floats:
            shared = self._sum_over_events(scale * self._sum_at_risk(hazards * change))
            return np.asarray(expected * change - hazards * shared)

        loss = np.log(at_risk) @ self._event_weights - logs @ self._observed
        return _Expansion(loss, expected - self._observed, curvature)

    def maximise(self, features: Floats, penalties: Floats) -> Floats:
        """Fit one model for each line of `penalties`, by Newton's method with conjugate gradients.

        Parameters
        ----------
        features : ndarray of shape (rows, features)
        penalties : ndarray of shape (models, features)
            As in `fit_cox`. An infinite penalty leaves a feature out of a model.

        Returns
        -------
        ndarray of shape (models, features)
            The coefficients.
        """
        columns, used = self.columns_of(features), np.isfinite(penalties)
        penalties = np.where(used, penalties, 0)
        diagonal = self._observed.sum() * np.square(columns).mean(axis=1) + penalties
        scaling = np.divide(used, diagonal, out=np.zeros(used.shape), where=diagonal > 0)
        coefficients, active = np.zeros(used.shape), np.ones(len(used), bool)
        here = self.expand(coefficients @ columns)
        loss = here.loss
        for _ in range(MOST_STEPS):
            descent = -(here.gradient @ columns.T + penalties * coefficients)
            active &= np.vecdot(descent, scaling * descent) > _CONVERGED
            if not active.any():
                break
            step = _newton_step(here, columns, penalties, scaling, descent, active)
            for _ in range(MOST_STEPS):
                moved = coefficients + step
                here = self.expand(moved @ columns)
                new_loss = here.loss + np.vecdot(moved, penalties * moved) / 2
                if not (overshot := ~(new_loss <= loss + _ROUNDING * (1 + np.abs(loss)))).any():
                    break
                step[overshot] /= 2
            coefficients, loss = moved, new_loss
        return coefficients

    def _sum_at_risk(self, values: Floats) -> Floats:
        """For each event, sum the `values` of the rows at risk, with Efron's share of its tie."""
        sums = np.zeros((len(values), values.shape[1] + 1))
        values.cumsum(axis=1, out=sums[:, 1:])
        later = sums.take(self._tie_start, 1)
        tied = sums.take(self._tie_end, 1) - later
        return np.asarray(later - sums.take(self._stratum_start, 1) + self._share * tied)

    def _sum_over_events(self, values: Floats) -> Floats:
        """For each row, sum the `values` of the events that it is at risk of."""
        sums = np.zeros((2, len(values), values.shape[1] + 1))
        values[:, ::-1].cumsum(axis=1, out=sums[0, :, -2::-1])
        (values * self._share)[:, ::-1].cumsum(axis=1, out=sums[1, :, -2::-1])
        whole, shared = sums
        earlier = (whole - shared).take(self._first_earlier_event, 1)
        tied = shared.take(self._first_tied_event, 1)
        return np.asarray(earlier + tied - whole.take(self._next_stratum_event, 1))


def _newton_step(
    here: _Expansion,
    columns: Floats,
    penalties: Floats,
    scaling: Floats,
    descent: Floats,
    active: Mask,
) -> Floats:
    """Solve for each active model's step, and more exactly the nearer it is to its optimum."""
    step, residual = np.zeros(descent.shape), descent
    direction = scaling * residual
    size = np.vecdot(residual, direction)
    enough = np.maximum(size * np.minimum(0.01, size), _CONVERGED / 100)
    for _ in range(2 * min(columns.shape) + 10):
        image = here.curvature(direction @ columns) @ columns.T + penalties * direction
        bend = np.vecdot(direction, image)
        active = active & (bend > 0)
        length = np.divide(size, bend, out=np.zeros(len(size)), where=active)[:, None]
        step, residual = step + length * direction, residual - length * image
        scaled, previous = scaling * residual, size
        size = np.vecdot(residual, scaled)
        if not (active := active & (size > enough)).any():
            break
        kept = np.divide(size, previous, out=np.zeros(len(size)), where=active)
        direction = scaled + kept[:, None] * direction
    return step


def _read_steps(steps: Floats, start: float, levels: ArrayLike, times: ArrayLike) -> Floats:
    """Return the value at `times` of a function that goes from `start` to `levels` at `steps`."""
    return np.append(start, levels)[steps.searchsorted(np.asarray(times), "right")]
