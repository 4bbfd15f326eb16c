"""The compiled random forest and extra trees, as scikit-learn estimators."""

# mypy: allow-subclassing-any

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fusion import Floats, Integers
from fusion_plugins.models.trees.grower import Grower, as_floats


class _Forest(BaseEstimator):
    def __init__(
        self, trees: int, depth: int | None, leaf: int, tried: int, random_cuts: bool, seed: int
    ) -> None:
        self.trees = trees
        self.depth = depth
        self.leaf = leaf
        self.tried = tried
        self.random_cuts = random_cuts
        self.seed = seed

    def _grow(self, X: Floats, targets: Floats) -> Self:
        grower = Grower(X, self.depth, self.leaf, self.tried)
        self.trees_ = grower.grow_forest(targets, self.trees, self.random_cuts, self.seed)
        self.n_features_in_ = X.shape[1]
        return self

    def votes(self, X: Floats) -> Floats:
        """Return each tree's prediction, as (trees, rows, classes or 1)."""
        return self.trees_.predict(as_floats(X))

    @property
    def feature_importances_(self) -> Any:
        return self.trees_.shares / (self.trees_.shares.sum() or 1)


class ForestClassifier(ClassifierMixin, _Forest):
    """A forest that averages the class frequencies in its trees' leaves."""

    def fit(self, X: Floats, y: Integers) -> Self:
        self.classes_ = np.unique(y)
        return self._grow(X, y[:, None] == self.classes_)

    def predict_proba(self, X: Floats) -> Any:
        return self.votes(X).mean(axis=0)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class ForestRegressor(RegressorMixin, _Forest):
    """A forest that averages the mean targets in its trees' leaves."""

    def fit(self, X: Floats, y: Floats) -> Self:
        return self._grow(X, y[:, None])

    def predict(self, X: Floats) -> Any:
        return self.votes(X).mean(axis=0)[:, 0]
