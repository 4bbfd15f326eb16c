"""Selectors that read a fitted model's weights or importances."""

from abc import abstractmethod

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from fusion import Floats, Integers, Model, Selector, Training
from fusion_plugins.models import sklearn_entries
from fusion_plugins.models.trees import entries as trees
from fusion_plugins.selectors.ranking import best_first, classes_of, eliminate, survivors


class _Embedded(Selector):
    @abstractmethod
    def _model(self) -> Model: ...

    def rank(self, training: Training) -> Integers:
        return best_first(self._importances(training, training.features), training)

    def cost(self, rows: int, features: int) -> float:
        return self._model().cost(rows, features)

    def _importances(self, training: Training, values: Floats) -> Floats:
        labels = training.targets[:, 0] if training.task == "regression" else classes_of(training)
        rows, features = values.shape
        fitted = self._model().estimator(training.task, rows, features, training.seed)
        fitted.fit(values, labels)
        if hasattr(fitted, "coef_"):
            return np.asarray(np.linalg.norm(fitted.coef_, axis=0))
        with np.errstate(invalid="ignore"):  # Boosting divides by 0 where no tree has a split.
            return np.asarray(np.nan_to_num(fitted.feature_importances_), float)


class Logistic(_Embedded):
    """The size of each feature's weights in one logistic regression with a ridge penalty."""

    tasks = sklearn_entries.CLASSES

    c: PositiveFloat = 1.0
    """The inverse of the penalty."""

    def _model(self) -> Model:
        return sklearn_entries.Logistic(c=self.c)


class Rfe(Logistic):
    """Recursive elimination: fit a logistic regression, drop the least weight, and fit again."""

    singly: PositiveInt = 64
    """While more features than this are left, each round drops a fifth of them, not one."""

    def rank(self, training: Training) -> Integers:
        def weights(left: Integers) -> Floats:
            return self._importances(training, training.features[:, left])

        return eliminate(weights, training, self.singly)

    def cost(self, rows: int, features: int) -> float:
        model = self._model()
        return sum(model.cost(rows, left) for left in [features, *survivors(features, self.singly)])


class AdaBoost(_Embedded):
    """Impurity importance in boosted stumps. Each stump uses one feature."""

    trees: PositiveInt = 50
    """The most stumps."""

    def _model(self) -> Model:
        return trees.AdaBoost(trees=self.trees)


class LightGbm(_Embedded):
    """The total gain of each feature's splits in LightGBM."""

    trees: PositiveInt = 100
    """The number of rounds."""

    def _model(self) -> Model:
        return trees.LightGbm(trees=self.trees)


class Forest(_Embedded):
    """Impurity importance in a random forest."""

    trees: PositiveInt = 100
    """The number of trees."""

    def _model(self) -> Model:
        return trees.Forest(trees=self.trees)
