"""Fits a model that can be stored as parameters, and returns its equation."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.code_levels import number_features
from fusion.evaluation.fitting.select_in_fold import select_columns
from fusion.interfaces import Integers, Model, Subset
from fusion.interfaces.parameters.equation import Equation, HasEquation

if TYPE_CHECKING:
    from fusion.evaluation.fitting.fold import CachedFold

CERTAIN = 1000.0
"""Log odds at which a probability is exactly 0 or 1."""


def fit_equation(model: Model, fold: CachedFold, subset: Subset) -> Equation:
    """Fit the model's estimator as the fold does, and return its equation.

    It is fitted to the selected features of the rows that have any of the views. The equation's
    columns are the subset's, side by side.
    """
    assert isinstance(model, HasEquation)
    if not (having := np.asarray(fold.train_present[list(subset)].any(axis=0))).any():
        return constant_equation(fold)
    fold = fold.trained_on(having)
    columns = select_columns(fold, subset)
    train = fold.training_rows.side_by_side(subset)[:, columns]
    task, labels = fold.labels_for(model)
    if sklearn_fit.has_nothing_to_learn(train, labels):
        return constant_equation(fold)
    views = None if fold.selects else fold.view_of_columns(subset)
    # A smoother counts a category once, however many columns it has.
    count = int(number_features(fold.categories_of(subset)[columns])[-1]) + 1
    features = count if model.smoother else None
    fitted = sklearn_fit.fit(model, task, train, labels, fold.seed, fold.subjects, views, features)
    equation = model.equation(fitted).renumbered(columns.tolist())
    if equation.link != "identity" and len(fitted.classes_) < len(fold.prior):
        return _with_all_classes(equation, fitted.classes_, len(fold.prior))
    return equation


def constant_equation(fold: CachedFold) -> Equation:
    """Return the equation without terms, which predicts the fold's prior."""
    return Equation([], np.empty((0, len(fold.prior))), fold.prior)


def _with_all_classes(equation: Equation, seen: Integers, classes: int) -> Equation:
    """Give the probability 0 to classes that the rows lacked, as may those of one view."""
    if equation.link == "softmax":
        weights, intercepts = np.zeros((len(equation.terms), classes)), np.full(classes, -CERTAIN)
        weights[:, seen], intercepts[seen] = equation.weights, equation.intercepts
        return replace(equation, weights=weights, intercepts=intercepts)
    cuts = np.r_[CERTAIN, equation.intercepts, -CERTAIN]  # Two classes are two stages.
    at = seen.searchsorted(np.arange(classes - 1), "right")
    return replace(equation, intercepts=cuts[at], link="cumulative")
