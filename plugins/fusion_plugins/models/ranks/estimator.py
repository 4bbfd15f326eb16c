"""The models on normal scores, as a scikit-learn estimator."""

# mypy: allow-subclassing-any

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from fusion import Floats, Integers
from fusion_plugins.models.ranks.machine import WeightedView, fit
from fusion_plugins.models.ranks.weights import Evidence


class RankRegressor(RegressorMixin, BaseEstimator):
    """Takes features as a fold holds them: standardised, with 0 for a missing value."""

    def __init__(self, penalties: tuple[float, ...]) -> None:
        self.penalties = penalties

    def fit(
        self, X: Floats, y: Floats, subjects: Integers | None = None, views: Integers | None = None
    ) -> Self:
        """Fit to rows of these `subjects`, whose columns belong to these `views`."""
        targets = np.reshape(y, (len(y), -1))
        subjects = np.arange(len(X)) if subjects is None else subjects
        views = np.zeros(X.shape[1], np.int64) if views is None else views
        evidence = Evidence(targets, subjects) if len(self.penalties) > 1 else None
        self.columns_ = [views == view for view in np.unique(views)]
        self.mean_ = np.mean(y, axis=0)
        weighted = [WeightedView(X[:, columns], evidence) for columns in self.columns_]
        self.fitted_ = fit(weighted, [1] * len(weighted), self.penalties, targets - self.mean_)
        return self

    def predict(self, X: Floats) -> Floats:
        predicted = self.fitted_([X[:, columns] for columns in self.columns_])
        return np.asarray(self.mean_ + predicted.reshape(len(X), *np.shape(self.mean_)))
