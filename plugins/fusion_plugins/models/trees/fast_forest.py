"""The compiled random forest as scikit-learn estimators."""

# mypy: allow-subclassing-any

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fusion import Floats, Integers
from fusion_plugins.models.trees._kernels import grow, leaves


class _Grown(BaseEstimator):
    def __init__(self, trees: int, depth: int | None, leaf: int, tried: int, seed: int) -> None:
        self.trees = trees
        self.depth = depth
        self.leaf = leaf
        self.tried = tried
        self.seed = seed

    def _grow(self, X: Floats, targets: Floats) -> Self:
        columns, targets = (np.array(each, float, order="C") for each in (X.T, targets))
        if np.isnan(columns).any():
            raise ValueError("The compiled forest takes no NaN. Fill the gaps first.")
        settings = self.trees, self.depth or len(X), self.leaf, self.tried, self.seed
        feature, cut, child, self.means_, self.gains_ = grow(columns, targets, *settings)
        self.nodes_, self.n_features_in_ = (feature, cut, child), len(columns)
        return self

    def votes(self, X: Floats) -> Floats:
        """(trees, rows, classes or 1)"""
        return self.means_[leaves(np.array(X, float, order="C"), self.trees, *self.nodes_)]

    @property
    def feature_importances_(self) -> Any:
        return self.gains_ / (self.gains_.sum() or 1)


class ForestClassifier(ClassifierMixin, _Grown):
    def fit(self, X: Floats, y: Integers) -> Self:
        self.classes_ = np.unique(y)
        return self._grow(X, y[:, None] == self.classes_)

    def predict_proba(self, X: Floats) -> Any:
        return self.votes(X).mean(axis=0)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class ForestRegressor(RegressorMixin, _Grown):
    def fit(self, X: Floats, y: Floats) -> Self:
        return self._grow(X, y[:, None])

    def predict(self, X: Floats) -> Any:
        return self.votes(X).mean(axis=0)[:, 0]
