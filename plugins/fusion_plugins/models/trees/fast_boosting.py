"""AdaBoost and gradient boosting over the compiled trees, as scikit-learn estimators.

The methods are those of scikit-learn's estimators with their default losses.
"""

# mypy: allow-subclassing-any

from collections.abc import Iterator
from math import exp, log
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fusion import Floats, Integers
from fusion_plugins.models.trees.grower import Grower, Trees, as_floats

SEEDS = 2**31 - 1
LEAST_WEIGHT = float(np.finfo(float).eps)
LEAST_CURVATURE = 1e-150


class _Boosted(BaseEstimator):
    """After fitting, `trees_` holds the trees, and `gains_` the importance of each feature."""

    trees_: list[Trees]
    gains_: Floats

    def __init__(self, trees: int, depth: int, rate: float, tried: int, seed: int) -> None:
        self.trees = trees
        self.depth = depth
        self.rate = rate
        self.tried = tried
        self.seed = seed

    def _start(self, X: Floats) -> tuple[Grower, RandomState]:
        self.n_features_in_ = X.shape[1]
        self.trees_, self.gains_ = [], np.zeros(X.shape[1])
        return Grower(X, self.depth, 1, self.tried), RandomState(self.seed)

    def _predict_each(self, X: Floats) -> Iterator[Floats]:
        """Yield each tree's prediction, as (rows, outputs)."""
        rows = as_floats(X)
        return (tree.predict(rows)[0] for tree in self.trees_)

    @property
    def feature_importances_(self) -> Any:
        return self.gains_ / (self.gains_.sum() or 1)


class _AdaBoost(_Boosted):
    """After fitting, `says_` holds the weight of each tree's vote."""

    says_: list[float]

    def _keep(self, tree: Trees, say: float) -> None:
        self.trees_.append(tree)
        self.says_.append(say)
        self.gains_ += say * tree.shares


class AdaBoostClassifier(ClassifierMixin, _AdaBoost):
    """SAMME (Zhu et al. 2009). If no tree beats chance, it predicts the class frequencies."""

    def fit(self, X: Floats, y: Integers) -> Self:
        (grower, random), self.says_ = self._start(X), []
        self.classes_, labels = np.unique(y, return_inverse=True)
        classes = len(self.classes_)
        targets, weights = np.eye(classes)[labels], np.ones(len(y))
        self.prior_ = targets.mean(axis=0)
        for seed in random.randint(SEEDS, size=self.trees).tolist():
            weights = np.maximum(weights / weights.sum(), LEAST_WEIGHT)
            tree = grower.grow_tree(targets, weights, seed)
            wrong = tree.predict(grower.rows)[0].argmax(axis=1) != labels
            error = float(weights @ wrong)
            if not tree.fall or error >= 1 - 1 / classes:
                break
            if error == 0:
                self._keep(tree, 1.0)
                break
            self._keep(tree, self.rate * log((1 - error) / error * (classes - 1)))
            # Lowering the weights of the other rows has the same effect, and cannot overflow.
            weights[~wrong] *= exp(-self.says_[-1])
        return self

    def predict_proba(self, X: Floats) -> Any:
        if not self.trees_:
            return np.tile(self.prior_, (len(X), 1))
        classes, everyone = len(self.classes_), np.arange(len(X))
        votes = np.zeros((len(X), classes))
        for say, shares in zip(self.says_, self._predict_each(X), strict=True):
            votes[everyone, shares.argmax(axis=1)] += say
        return softmax(votes / sum(self.says_) * classes / (classes - 1) ** 2, axis=1)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class AdaBoostRegressor(RegressorMixin, _AdaBoost):
    """AdaBoost.R2 with the linear loss (Drucker 1997). It predicts its trees' weighted median."""

    def fit(self, X: Floats, y: Floats) -> Self:
        (grower, random), self.says_ = self._start(X), []
        count, weights = len(y), np.ones(len(y))
        for _ in range(self.trees):
            weights = np.maximum(weights / weights.sum(), LEAST_WEIGHT)
            seed = random.randint(SEEDS)
            drawn = np.bincount(random.choice(count, count, p=weights), minlength=count)
            tree = grower.grow_tree(y[:, None], drawn.astype(float), seed)
            losses = np.abs(tree.predict(grower.rows)[0, :, 0] - y)
            losses /= losses.max() or 1
            error = float(weights @ losses)
            if not 0 < error < 0.5:
                if error == 0 or not self.trees_:  # A poor tree is kept only if it is the first.
                    self._keep(tree, 1.0)
                break
            self._keep(tree, self.rate * log((1 - error) / error))
            weights *= np.exp(-self.says_[-1] * (1 - losses))
        return self

    def predict(self, X: Floats) -> Any:
        each = np.hstack(list(self._predict_each(X)))
        says = np.broadcast_to(self.says_, each.shape)
        return np.quantile(each, 0.5, axis=1, weights=says, method="inverted_cdf")


class _Gradient(_Boosted):
    """Gradient boosting (Friedman 2001). A round adds one tree to the score of each output."""

    def _slopes(self, targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
        """Return the negative gradient of the loss, and the curvature that scales each step."""
        raise NotImplementedError

    def _boost(self, X: Floats, targets: Floats, first_scores: Floats) -> Self:
        grower, random = self._start(X)
        self.first_scores_ = first_scores
        scores, weights = np.tile(first_scores, (len(X), 1)), np.ones(len(X))
        for seeds in random.randint(SEEDS, size=(self.trees, len(first_scores))).tolist():
            residuals, curvatures = self._slopes(targets, scores)
            for output, seed in enumerate(seeds):
                tree = grower.grow_tree(residuals[:, output, None], weights, seed)
                leaves = tree.find_leaves(grower.rows)[0]
                # Each leaf takes one Newton step on the loss of its rows.
                slope = np.bincount(leaves, residuals[:, output])
                curvature = np.bincount(leaves, curvatures[:, output])
                curvature[curvature < LEAST_CURVATURE] = np.inf
                steps = self.rate * slope / curvature
                scores[:, output] += steps[leaves]
                self.trees_.append(tree._replace(values=steps[:, None]))
                self.gains_ += tree.fall * tree.shares
        return self

    def _scores(self, X: Floats) -> Floats:
        scores = np.tile(self.first_scores_, (len(X), 1))
        for at, steps in enumerate(self._predict_each(X)):
            scores[:, at % scores.shape[1]] += steps[:, 0]
        return scores


class GradientClassifier(ClassifierMixin, _Gradient):
    """Gradient boosting of the log loss. Two classes need only the score of the second."""

    def fit(self, X: Floats, y: Integers) -> Self:
        self.classes_, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        targets = np.eye(len(sizes))[labels]
        if len(sizes) == 2:
            return self._boost(X, targets[:, 1:], np.log(sizes[1:] / sizes[0]))
        return self._boost(X, targets, np.log(sizes))

    def _slopes(self, targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
        outputs = scores.shape[1]
        chances = expit(scores) if outputs == 1 else softmax(scores, axis=1)
        damping = 1 if outputs == 1 else outputs / (outputs - 1)
        return targets - chances, damping * chances * (1 - chances)

    def predict_proba(self, X: Floats) -> Any:
        scores = self._scores(X)
        if len(self.classes_) == 2:
            return expit(np.hstack([-scores, scores]))
        return softmax(scores, axis=1)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class GradientRegressor(RegressorMixin, _Gradient):
    """Gradient boosting of the squared error."""

    def fit(self, X: Floats, y: Floats) -> Self:
        return self._boost(X, y[:, None], np.array([y.mean()]))

    def _slopes(self, targets: Floats, scores: Floats) -> tuple[Floats, Floats]:
        return targets - scores, np.ones_like(scores)

    def predict(self, X: Floats) -> Any:
        return self._scores(X)[:, 0]
