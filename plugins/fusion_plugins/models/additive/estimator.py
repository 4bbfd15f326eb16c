"""The additive model as a scikit-learn estimator."""

# mypy: allow-subclassing-any

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from fusion import Floats, Integers
from fusion_plugins.models.additive.terms import BoundedView, equation_of, fit_weights
from fusion_plugins.models.ranks.weights import Evidence


class AdditiveRegressor(RegressorMixin, BaseEstimator):
    """Takes features as a fold holds them: standardised, with 0 for a missing value."""

    def __init__(self, penalties: tuple[float, float]) -> None:
        self.penalties = penalties

    def fit(
        self, X: Floats, y: Floats, subjects: Integers | None = None, views: Integers | None = None
    ) -> Self:
        """Fit to rows of these `subjects`, whose columns belong to these `views`."""
        targets, self.shape_ = np.reshape(y, (len(y), -1)), np.shape(y)[1:]
        evidence = Evidence(targets, np.arange(len(X)) if subjects is None else subjects)
        columns = [np.ones(X.shape[1], bool)]
        if views is not None:
            columns = [views == view for view in np.unique(views)]
        bounded, mean = [BoundedView(X[:, own], evidence) for own in columns], targets.mean(axis=0)
        weights = fit_weights(bounded, self.penalties, targets - mean)
        self.equation_ = equation_of(bounded, columns, weights, mean)
        return self

    def predict(self, X: Floats) -> Floats:
        return self.equation_.predict_standardised(X).reshape(len(X), *self.shape_)
