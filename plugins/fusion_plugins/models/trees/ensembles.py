"""scikit-learn's ensembles with the same trees and random draws, less its checks of every tree.

On a small table, cloning and validating a tree takes several times as long as growing it. So these
hand input that was checked once to scikit-learn's own tree builder, which is not public.
"""

# mypy: allow-subclassing-any

from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeRegressor, _criterion, _splitter, _tree
from sklearn.utils.validation import validate_data

from fusion import Floats, Integers

LARGEST = np.iinfo(np.int32).max


def _grow(
    settings: Any, X: Any, y: Any, weights: Any, classes: int, tried: int, random: RandomState
) -> Any:
    """One tree on float32 rows. `y` holds class numbers, or values if `classes` is 0."""
    outputs, leaf = np.array([classes or 1], np.intp), settings.min_samples_leaf
    criterion = _criterion.Gini(1, outputs) if classes else _criterion.MSE(1, len(y))
    splitter = _splitter.BestSplitter(criterion, tried, leaf, 0.0, random, None)
    depth, tree = settings.max_depth or LARGEST, _tree.Tree(X.shape[1], outputs, 1)
    builder = _tree.DepthFirstTreeBuilder(splitter, 2 * leaf, leaf, 0.0, depth, 0.0)
    builder.build(tree, X, np.ascontiguousarray(y, float)[:, None], weights, None)
    return tree


class _Member:
    """What an ensemble asks of a grown tree."""

    tree_: Any

    @property
    def feature_importances_(self) -> Any:
        return self.tree_.compute_feature_importances()

    def values(self, X: Floats) -> Any:
        """(rows, classes or 1)"""
        return self.tree_.predict(np.asarray(X, np.float32))


class _Forest:
    n_estimators: int
    max_features: int
    random_state: int

    def fit(self, X: Floats, y: Floats | Integers) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float32)
        classes, rows, random = 0, len(y), RandomState(self.random_state)
        if is_classifier(self):
            self.classes_, y = np.unique(y, return_inverse=True)
            classes = len(self.classes_)
        self.estimators_, self.n_outputs_ = [_Member() for _ in range(self.n_estimators)], 1
        seeds = random.randint(LARGEST, size=self.n_estimators).tolist()
        for member, seed in zip(self.estimators_, seeds, strict=True):
            random.seed(seed)  # Far cheaper than a new generator.
            drawn = np.bincount(random.randint(0, rows, rows), minlength=rows).astype(float)
            random.seed(seed)
            member.tree_ = _grow(self, X, y, drawn, classes, self.max_features, random)
        return self

    def votes(self, X: Floats) -> Floats:
        """(trees, rows, classes or 1)"""
        X = validate_data(self, X, dtype=np.float32, reset=False)
        return np.array([member.values(X) for member in self.estimators_])

    def _mean(self, X: Floats) -> Any:
        return sum(self.votes(X)) / self.n_estimators  # In order, so that rounding is the same.


class RandomForestClassifier(_Forest, ensemble.RandomForestClassifier):
    def predict_proba(self, X: Floats) -> Any:
        return self._mean(X)


class RandomForestRegressor(_Forest, ensemble.RandomForestRegressor):
    def predict(self, X: Floats) -> Any:
        return self._mean(X)[:, 0]


class _Round(_Member):
    """A tree of AdaBoost, which fits it at once. It tries every feature."""

    def __init__(self, settings: Any, classes: Any, random: RandomState) -> None:
        self.settings, self.classes_, self.random = settings, classes, random

    def fit(self, X: Floats, y: Floats | Integers, sample_weight: Floats | None = None) -> None:
        classes, rows = len(self.classes_), np.asarray(X, np.float32)
        y = np.searchsorted(self.classes_, y) if classes else y
        self.tree_ = _grow(self.settings, rows, y, sample_weight, classes, X.shape[1], self.random)

    def predict(self, X: Floats) -> Any:
        values = self.values(X)
        return self.classes_[values.argmax(axis=1)] if len(self.classes_) else values[:, 0]


class _AdaBoost:
    estimator: Any
    estimators_: list[_Round]

    def fit(self, X: Floats, y: Floats | Integers) -> Any:
        self._kinds = np.unique(y) if is_classifier(self) else ()
        self._random = RandomState(0)
        return super().fit(X, y)  # type: ignore[misc]

    def _make_estimator(self, random_state: RandomState) -> _Round:
        self._random.seed(random_state.randint(LARGEST))
        self.estimators_.append(member := _Round(self.estimator, self._kinds, self._random))
        return member


class AdaBoostClassifier(_AdaBoost, ensemble.AdaBoostClassifier):
    pass


class AdaBoostRegressor(_AdaBoost, ensemble.AdaBoostRegressor):
    pass


def _boost(
    self: Any, stage: int, X: Any, y: Any, raw: Any, weights: Any, _: Any, random: Any, **__: Any
) -> Any:
    """One round of gradient boosting on all rows, with equal weights. It updates `raw`."""
    residuals = -self._loss.gradient(y, raw).reshape(len(y), -1)
    outputs = residuals.shape[1]
    for output, residual in enumerate(residuals.T):
        member = self.estimators_[stage, output] = DecisionTreeRegressor()
        member.tree_ = tree = _grow(self, X, residual, weights, 0, self.max_features_, random)
        leaves, values = tree.apply(X), tree.value[:, 0, 0]
        if is_classifier(self):
            chance = (y == (output if outputs > 1 else 1)) - residual
            _newton(values, leaves, residual, chance * (1 - chance), (outputs - 1) / outputs or 1)
        raw[:, output] += self.learning_rate * values[leaves]
    return raw


def _newton(values: Floats, leaves: Integers, slope: Floats, bend: Floats, share: float) -> None:
    """Set each leaf's value to a share of the Newton step for its rows (Friedman 2001)."""
    for leaf, size in enumerate(np.bincount(leaves).tolist()):
        if size:
            inside = leaves == leaf
            rise, curvature = slope[inside].sum() / size * share, bend[inside].sum() / size
            values[leaf] = rise / curvature if abs(curvature) >= 1e-150 else 0


class GradientBoostingClassifier(ensemble.GradientBoostingClassifier):
    _fit_stage = _boost


class GradientBoostingRegressor(ensemble.GradientBoostingRegressor):
    _fit_stage = _boost
