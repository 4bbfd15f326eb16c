"""scikit-learn's logistic regression, without the checks that it repeats at every step."""

# mypy: allow-subclassing-any

from typing import Any, Self

import numpy as np
from scipy.optimize import fmin_l_bfgs_b
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression

from fusion import Floats, Integers

_FIXED = {
    name: default
    for name, default in LogisticRegression().get_params().items()
    if name not in ("C", "class_weight", "max_iter", "tol")
}


class LeanLogisticRegression(LogisticRegression):
    """Takes the same steps of L-BFGS on the same loss, for two classes and a ridge penalty.

    On a table as small as a fold's, most of scikit-learn's time goes to handling its arguments.
    Every other case is left to it, and so is a fit that does not converge.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is not None or not self._is_plain(X, y) or not self._fit_lean(X, y):
            super().fit(X, y, sample_weight)
        return self

    def _is_plain(self, X: Any, y: Any) -> bool:
        return (
            type(X) is type(y) is np.ndarray
            and (X.dtype, X.ndim, y.dtype.kind, y.shape) == (float, 2, "i", X.shape[:1])
            and bool(np.isfinite(X).all())
            and self.class_weight in (None, "balanced")
            and all(getattr(self, name) == default for name, default in _FIXED.items())
        )

    def _fit_lean(self, X: Floats, y: Integers) -> bool:
        """Fit the model if there are two classes, and return whether that succeeded."""
        classes, members, sizes = np.unique(y, return_inverse=True, return_counts=True)
        if len(classes) != 2:
            return False
        weights = 0.5 / sizes[members] if self.class_weight else np.full(len(y), 1 / len(y))
        signed = np.column_stack([X, np.ones(len(y))]) * (2.0 * members - 1)[:, None]
        penalties = np.append(np.full(X.shape[1], 1 / (self.C * len(y))), 0)

        def loss(point: Floats) -> tuple[float, Floats]:
            margins, pull = signed @ point, penalties * point
            value = pull @ point / 2 - weights @ log_expit(margins)
            return value, pull - (weights * expit(-margins)) @ signed

        point, _, outcome = fmin_l_bfgs_b(
            loss, 0 * penalties, factr=64, pgtol=self.tol, maxiter=self.max_iter, maxls=50
        )
        self.classes_, self.n_features_in_ = classes, X.shape[1]
        self.coef_, self.intercept_ = point[None, :-1], point[-1:]
        self.n_iter_ = np.array([outcome["nit"]])
        return not outcome["warnflag"]
