"""The penalised Cox model as a scikit-learn estimator."""

# mypy: allow-subclassing-any

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from fusion import Floats, Integers
from fusion_plugins.models.cox.ridge import as_risk, fit_subsets


class RidgeCox(BaseEstimator):
    """After fitting, `log_hazard_ratios_` has the Cox coefficients.

    The predicted risk is `X @ coef_ + intercept_`, which is proportional to the log hazard.
    """

    def __init__(self, penalty: float) -> None:
        self.penalty = penalty

    def fit(
        self, X: Floats, y: Floats, subjects: Integers | None = None, views: Integers | None = None
    ) -> Self:
        """Fit the model. `y` has the columns duration and event."""
        x, truth = np.asarray(X, float), np.asarray(y, float)
        who = np.arange(len(x)) if subjects is None else np.unique(subjects, return_inverse=True)[1]
        views = np.zeros(x.shape[1], np.int64) if views is None else np.asarray(views)
        (found,) = fit_subsets(x, views, [tuple(np.unique(views))], truth, who, self.penalty)
        self.log_hazard_ratios_ = found
        self.coef_, self.intercept_ = as_risk(found, x, truth)
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(np.asarray(X, float) @ self.coef_ + self.intercept_)
