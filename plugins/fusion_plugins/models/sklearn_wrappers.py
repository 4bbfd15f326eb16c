"""scikit-learn estimators that hold up on tiny, wide and uninformative training sets.

Importing this module imports scikit-learn, so models do it inside `estimator`.
"""

# mypy: allow-subclassing-any

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

from fusion import Floats, Integers, Mask


def with_scaled_targets(regressor: Any) -> Any:
    """Make a regressor's settings independent of the target's unit."""
    return TransformedTargetRegressor(regressor, transformer=StandardScaler(), check_inverse=False)


class TreesOrPrior(ClassifierMixin, BaseEstimator):
    """Fits boosted trees, but predicts the class frequencies if it finds nothing to learn."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, X: Floats, y: Integers) -> Self:
        fitted = None
        if np.ptp(X, axis=0).any():
            try:
                fitted = clone(self.classifier).fit(X, y)
            except ValueError as error:
                # AdaBoost raises this when its first tree does no better than chance.
                if "worse than random" not in str(error):
                    raise
        self.fitted_ = DummyClassifier().fit(X, y) if fitted is None else fitted
        self.classes_ = self.fitted_.classes_
        return self

    def predict_proba(self, X: Floats) -> Any:
        return self.fitted_.predict_proba(X)

    def predict(self, X: Floats) -> Any:
        return self.fitted_.predict(X)

    @property
    def feature_importances_(self) -> Any:
        """The impurity importances. They are 0 if it did not learn."""
        if isinstance(self.fitted_, DummyClassifier):
            return np.zeros(self.fitted_.n_features_in_)
        return self.fitted_.feature_importances_


class FeasibleNuSvc(ClassifierMixin, BaseEstimator):
    """A nu-SVM whose `nu` is lowered to what the class sizes allow."""

    def __init__(self, nu: float, gamma: float | str) -> None:
        self.nu = nu
        self.gamma = gamma

    def fit(self, X: Floats, y: Integers) -> Self:
        self.classes_, sizes = np.unique(y, return_counts=True)
        # At the bound itself every row of the smaller class is a margin error.
        self.nu_ = min(self.nu, 0.9 * 2 * sizes.min() / (sizes.min() + sizes.max()))
        try:
            self.fitted_ = NuSVC(nu=self.nu_, gamma=self.gamma).fit(X, y)
        except ValueError as error:
            # Classes that share their rows leave a margin of 0, by which the nu form divides.
            if "not finite" not in str(error):
                raise
            self.fitted_ = SVC(gamma=self.gamma).fit(X, y)
        return self

    def decision_function(self, X: Floats) -> Any:
        return self.fitted_.decision_function(X)

    def predict(self, X: Floats) -> Any:
        return self.fitted_.predict(X)


class _GaussianClasses(ClassifierMixin, BaseEstimator, ABC):
    """Classes that are Gaussian around their means, with their frequencies as priors."""

    def fit(self, X: Floats, y: Integers) -> Self:
        self.classes_, members, self.sizes_ = np.unique(y, return_inverse=True, return_counts=True)
        masks = [members == kind for kind in range(len(self.classes_))]
        self.means_ = np.array([X[each].mean(axis=0) for each in masks])
        variances = X.var(axis=0) if np.ptp(X, axis=0).any() else np.ones(1)
        self._fit_spreads(X - self.means_[members], masks, variances)
        return self

    def predict_proba(self, X: Floats) -> Any:
        deviances = [self._deviances(X - mean, kind) for kind, mean in enumerate(self.means_)]
        return softmax(np.log(self.sizes_) - np.transpose(deviances) / 2, axis=1)

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @abstractmethod
    def _fit_spreads(self, residuals: Floats, masks: list[Mask], variances: Floats) -> None:
        """Fit the covariances. `masks` mark each class, and `variances` are over all rows."""

    @abstractmethod
    def _deviances(self, offsets: Floats, kind: int) -> Floats:
        """Return minus twice the log density of rows less a class's mean, up to a constant."""


class NaiveBayes(_GaussianClasses):
    """Predicts as scikit-learn's `GaussianNB`, whose checks take longer than its fit."""

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def _fit_spreads(self, residuals: Floats, masks: list[Mask], variances: Floats) -> None:
        own = np.array([np.square(residuals[each]).mean(axis=0) for each in masks])
        self.variances_ = own + self.smoothing * variances.max()

    def _deviances(self, offsets: Floats, kind: int) -> Floats:
        variances = self.variances_[kind]
        return np.asarray(np.square(offsets) @ (1 / variances) + np.log(variances).sum())


class ShrunkDiscriminant(_GaussianClasses):
    """Gaussian classes, with covariances shrunk towards the features' mean variance.

    Each covariance is held as its principal axes plus a multiple of the identity. So a class may
    have a single row, and the time is linear in the features where they outnumber the rows.
    """

    def __init__(self, shrinkage: float, pooled: bool) -> None:
        self.shrinkage = shrinkage
        self.pooled = pooled

    def _fit_spreads(self, residuals: Floats, masks: list[Mask], variances: Floats) -> None:
        self.floor_ = self.shrinkage * variances.mean()
        if self.pooled:
            self.spreads_ = [self._spread(residuals)] * len(masks)
        else:
            self.spreads_ = [self._spread(residuals[each]) for each in masks]

    def _deviances(self, offsets: Floats, kind: int) -> Floats:
        axes, excess = self.spreads_[kind]
        discount = np.square(offsets @ axes.T) @ (excess / (1 + excess))
        distances = (np.square(offsets).sum(axis=1) - discount) / self.floor_
        return np.asarray(distances + np.log1p(excess).sum())

    def _spread(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Return the principal axes, and each one's variance above `floor_`, divided by it."""
        if len(residuals) > residuals.shape[1]:  # The scatter matrix is the quicker way to them.
            squares, vectors = np.linalg.eigh(residuals.T @ residuals)
            axes, squares = vectors.T, squares.clip(0)
        else:
            _, lengths, axes = np.linalg.svd(residuals, full_matrices=False)
            squares = lengths**2
        return axes, (1 - self.shrinkage) * squares / len(residuals) / self.floor_


class _Budgeted(BaseEstimator):
    """Silences the warning at `max_iter`, since these models are meant to stop there."""

    def fit(self, X: Floats, y: Floats | Integers) -> Any:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y)


class BudgetedMlpClassifier(_Budgeted, MLPClassifier):
    """A perceptron for classes that trains for a set number of iterations."""


class BudgetedMlpRegressor(_Budgeted, MLPRegressor):
    """A perceptron for continuous targets that trains for a set number of iterations."""
