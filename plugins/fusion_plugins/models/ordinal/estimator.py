"""The cumulative link model as a scikit-learn estimator, with its stepwise search."""

# mypy: allow-subclassing-any

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin

from fusion import Floats, Integers
from fusion_plugins.models.ordinal.newton import minimise

Term: TypeAlias = tuple[int, ...]
"""The position of one feature, or the positions of two that are multiplied."""

SHORTLIST = 8
"""At each step, only this many features are fitted: those that the score test favours."""
SUBJECTS_PER_TERM, FEWEST_TERMS, MOST_TERMS = 5, 2, 20


class CumulativeLink(ClassifierMixin, BaseEstimator):
    """Proportional odds for classes whose sorted order is their order.

    After fitting, `coef_` has a weight for each of `terms_`.
    """

    def __init__(
        self, stepwise: bool, interactions: bool, most: int | None, penalty: float
    ) -> None:
        self.stepwise = stepwise
        self.interactions = interactions
        self.most = most
        self.penalty = penalty

    def fit(self, X: Floats, y: Integers, subjects: Integers | None = None) -> Self:
        """Fit the model. The rows of one subject in one class have a total weight of 1."""
        x = np.asarray(X, float)
        self.classes_, stage = np.unique(y, return_inverse=True)
        who = np.arange(len(x)) if subjects is None else np.unique(subjects, return_inverse=True)[1]
        unit = who * len(self.classes_) + stage
        problem = _Problem(x, stage, 1 / np.bincount(unit)[unit], float(self.penalty))
        if self.stepwise:
            usual = np.clip((who.max() + 1) // SUBJECTS_PER_TERM, FEWEST_TERMS, MOST_TERMS)
            found = problem.fit_stepwise(self.most or int(usual), self.interactions)
        else:
            found = problem.fit_all()
        self.terms_, self.aic_ = found.terms, found.aic
        self.coef_, self.thresholds_ = np.split(found.point, [len(found.terms)])
        return self

    def predict_proba(self, X: Floats) -> Any:
        linear = _design(np.asarray(X, float), self.terms_) @ self.coef_
        return np.diff(expit(self.thresholds_ - linear[:, None]), prepend=0, append=1)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class _Fit(NamedTuple):
    terms: list[Term]
    point: Floats
    """The terms' weights, and then the thresholds."""
    aic: float


@dataclass(frozen=True)
class _Problem:
    x: Floats
    stage: Integers
    weight: Floats
    penalty: float

    def fit_all(self) -> _Fit:
        """Fit all features. A wide table is fitted in the span of its rows, where weights lie."""
        rows, features = self.x.shape
        terms: list[Term] = [(at,) for at in range(features)]
        start = np.r_[np.zeros(min(rows, features)), self._thresholds()]
        if features <= rows:
            return self._fit(terms, self.x, start)
        basis, triangle = np.linalg.qr(self.x.T)
        _, point, aic = self._fit(terms, triangle.T, start)
        return _Fit(terms, np.r_[basis @ point[:rows], point[rows:]], aic + 2 * (features - rows))

    def fit_stepwise(self, most: int, interactions: bool) -> _Fit:
        """Start with no terms, and make the change that lowers the AIC most until none does."""
        best = self._fit([], self.x[:, :0], self._thresholds())
        while True:
            changed = self._fit_changes(best, most, interactions)
            rival = min(changed, key=lambda each: each.aic, default=best)
            if not rival.aic < best.aic - 1e-7:
                return best
            best = rival

    def _fit_changes(self, fit: _Fit, most: int, interactions: bool) -> Iterator[_Fit]:
        """Yield the fits that have one term fewer or one more than `fit`."""
        terms, design = fit.terms, _design(self.x, fit.terms)
        multiplied = {(at,) for term in terms if len(term) > 1 for at in term}
        for at, term in enumerate(terms):
            if term not in multiplied:
                rest = terms[:at] + terms[at + 1 :]
                yield self._fit(rest, np.delete(design, at, axis=1), np.delete(fit.point, at))
        if len(terms) >= most:
            return
        new = self._shortlist(fit, design)
        if interactions:
            new += combinations(sorted(term[0] for term in terms if len(term) == 1), 2)
        start = np.insert(fit.point, len(terms), 0)
        wider = np.column_stack([design, np.empty(len(design))])
        for term in new:
            if term not in terms:
                wider[:, -1] = self.x[:, term].prod(axis=1)
                yield self._fit([*terms, term], wider, start.copy())

    def _shortlist(self, fit: _Fit, design: Floats) -> list[Term]:
        """Return the best new features by the score test, in which thresholds move together."""
        count = len(fit.terms)
        cuts = np.concatenate([[-np.inf], fit.point[count:], [np.inf]])
        lower, upper = expit(cuts[[self.stage, self.stage + 1]] - design @ fit.point[:count])
        slope = (self.weight * (lower + upper - 1)) @ self.x
        root = np.sqrt(self.weight * (lower * (1 - lower) + upper * (1 - upper)))[:, None]
        taken, scaled = np.linalg.qr(np.hstack([root, root * design]))[0], root * self.x
        own = np.square(scaled).sum(axis=0) - np.square(taken.T @ scaled).sum(axis=0)
        gain = slope**2 / (np.maximum(own, 1e-9) + self.penalty)
        gain[[term[0] for term in fit.terms]] = -1
        return [(at,) for at in np.argsort(-gain, kind="stable")[:SHORTLIST].tolist()]

    def _thresholds(self) -> Floats:
        """Return the thresholds that give each stage its observed share of the subjects."""
        below = np.bincount(self.stage, self.weight).cumsum()
        return np.asarray(logit(below[:-1] / below[-1]))

    def _fit(self, terms: list[Term], design: Floats, point: Floats) -> _Fit:
        design = np.require(design, requirements=("C", "W"))  # One compiled signature serves all.
        loss = minimise(design, self.stage, self.weight, self.penalty, point)
        return _Fit(terms, point, 2 * (loss + len(point)))


def _design(x: Floats, terms: Sequence[Term]) -> Floats:
    design = x.take([term[0] for term in terms], axis=1)
    for at, term in enumerate(terms):
        if len(term) > 1:
            design[:, at] *= x[:, term[1]]
    return design
