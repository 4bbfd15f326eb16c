"""The entry of the penalised Cox model."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from fusion import (
    DirectFit,
    Equation,
    Floats,
    Fold,
    Model,
    NeedsSubjects,
    NeedsViews,
    Rows,
    Subset,
    Task,
)
from fusion_plugins.models.cox.ridge import as_risk, fit_subsets

FITTED_TOGETHER = 64
"""This many subsets are fitted at once, and share each matrix product."""


class Cox(Model, DirectFit, NeedsSubjects, NeedsViews):
    """Cox's proportional hazards model, with a ridge penalty and Efron's handling of ties.

    Each view has the same say, however many features it has. A subject counts once in the
    likelihood, however many rows it has.
    """

    tasks = ("survival",)
    grid: ClassVar = {"penalty": (0.4, 4.0, 40.0)}
    fit_in_words: ClassVar[str] = (
        "is a Cox proportional hazards model with Efron's handling of ties, and a ridge penalty "
        "that grows with the number of features in each view"
    )

    penalty: float = Field(default=4.0, ge=0, allow_inf_nan=False)
    """A feature's ridge penalty is this times the summed variance of its view's features, which
    is their number once they are standardised. The default expects a view's log hazard to have an
    SD of about 0.5. 0 gives the plain Cox model."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.cox.estimator import RidgeCox

        return RidgeCox(self.penalty)

    def equation(self, fitted: Any) -> Equation:
        return Equation.linear(fitted.coef_, fitted.intercept_)

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        fitted = self._fit_together(fold, [subset])
        return lambda rows: fitted(rows)[0]

    def predict_directly(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        starts = range(0, len(subsets), FITTED_TOGETHER)
        batches = (subsets[start : start + FITTED_TOGETHER] for start in starts)
        return np.concatenate([self._fit_together(fold, each)(fold.held_out) for each in batches])

    def cost(self, rows: int, features: int) -> float:
        return 5e-4 + 2e-6 * rows + 1e-8 * rows * features

    def _fit_together(self, fold: Fold, subsets: Sequence[Subset]) -> Callable[[Rows], Floats]:
        """Return a function from rows to their (subsets, rows, 1) risks."""
        needed = tuple(sorted({view for subset in subsets for view in subset}))
        train, truth = np.hstack([fold.train[view] for view in needed]), fold.truth
        views = np.repeat(needed, [fold.train[view].shape[1] for view in needed])
        found = fit_subsets(train, views, subsets, truth, fold.subjects, self.penalty)
        weights, intercepts = as_risk(found, train, truth)
        return lambda rows: (rows.side_by_side(needed) @ weights.T + intercepts).T[:, :, None]
