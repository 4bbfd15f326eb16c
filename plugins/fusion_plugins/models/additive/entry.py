"""The entry of the additive model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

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

if TYPE_CHECKING:
    from fusion_plugins.models.additive.terms import BoundedView


class Additive(Model, DirectFit, NeedsSubjects, NeedsViews):
    """A weighted sum of each feature's tanh and of its square, which no outlier can sway.

    Like `rank_ensemble`, it averages two ridge regressions and gives each view the same say. One
    weighs a view's features evenly, and the other by their evidence in the training rows. It needs
    no ranks and no kernel, so it can be exported.
    """

    grid: ClassVar = {"penalty": (0.15, 0.5, 1.5)}
    fit_in_words: ClassVar[str] = (
        "averages two ridge regressions on the hyperbolic tangent of each feature, after centring "
        "and scaling by its winsorised mean and SD in the training rows. One weighs a view's "
        "features evenly, however many it has. The other weighs each, and its square, by the "
        "posterior probability, in the training rows, that it follows the label"
    )

    penalty: PositiveFloat = 0.5
    """The penalty of the evenly weighted regression, whose terms' variances sum to 1."""
    sparse_penalty: PositiveFloat = 1.0
    """The same for the regression that is weighted by evidence."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.additive.estimator import AdditiveRegressor

        return AdditiveRegressor((self.penalty, self.sparse_penalty))

    def equation(self, fitted: Any) -> Equation:
        equation: Equation = fitted.equation_
        return equation

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        from fusion_plugins.models.additive.terms import fit_weights

        views, prior = {view: _bounded(fold, view) for view in subset}, fold.prior
        penalties = self.penalty, self.sparse_penalty
        weights = fit_weights(list(views.values()), penalties, fold.targets - prior)

        def predict(rows: Rows) -> Floats:
            terms = np.hstack([each.terms(rows.views[view]) for view, each in views.items()])
            return np.asarray(prior + terms @ weights)

        return predict

    def predict_directly(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        return np.array([self._predict(fold, subset) for subset in subsets])

    def cost(self, rows: int, features: int) -> float:
        size = min(rows, 2 * features)
        return 6e-5 + 1e-8 * rows * size + 1.6e-11 * size**3

    def _predict(self, fold: Fold, subset: Subset) -> Floats:
        """Where terms outnumber rows, subsets share their views' inner products."""
        from fusion_plugins.models.additive.terms import total_sizes
        from fusion_plugins.models.smoothers.matrices import solve_kernel

        if 2 * sum(fold.train[view].shape[1] for view in subset) <= len(fold.targets):
            return self.fit_directly(fold, subset)(fold.held_out)
        first, *others = (
            fold.remember(("bounded kernels", v), partial(_kernels, fold, v)) for v in subset
        )
        kernels = first + others.pop() if others else first.copy()
        for each in others:
            kernels += each
        # Dividing a kernel by its size is the same as multiplying its penalty.
        sizes = total_sizes([_bounded(fold, view) for view in subset])
        members = zip(kernels, sizes * (self.penalty, self.sparse_penalty), strict=True)
        return np.asarray(np.mean([solve_kernel(fold, *member) for member in members], axis=0))


def _bounded(fold: Fold, view: int) -> "BoundedView":
    from fusion_plugins.models.additive.terms import BoundedView
    from fusion_plugins.models.ranks.weights import Evidence

    evidence = fold.remember("evidence", partial(Evidence, fold.targets, fold.subjects))
    return fold.remember(("bounded view", view), partial(BoundedView, fold.train[view], evidence))


def _kernels(fold: Fold, view: int) -> Floats:
    return _bounded(fold, view).kernels(fold.test[view])
