"""Ridge regression on the targets, which classifies too."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from fusion import DirectFit, Equation, Floats, Fold, Model, Rows, Subset, Task
from fusion_plugins.models.smoothers.matrices import (
    dual_weights,
    gram,
    new_kernel,
    solve,
    solve_between,
    solve_kernel,
    sum_over_views,
    training_views,
)


class Ridge(Model, DirectFit):
    """Least squares with a penalty that grows with the number of features."""

    grid: ClassVar = {"penalty": (0.1, 1.0, 10.0)}
    smoother = True

    penalty: PositiveFloat = 1.0
    """The penalty for each feature: scikit-learn's `alpha` is this times their number."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(alpha=self.penalty * features)

    def equation(self, fitted: Any) -> Equation:
        return Equation.linear(fitted.coef_.T, fitted.intercept_)

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        predicted = np.empty((len(subsets), len(fold.test[0]), len(fold.prior)))
        # Solve in the space of the features or of the rows, whichever is smaller.
        narrow = {}
        for index, subset in enumerate(subsets):
            if (features := fold.count_features(subset)) <= len(fold.targets):
                narrow[index] = subset
            else:
                kernel = sum_over_views(gram, fold, subset, new_kernel(fold))
                predicted[index] = solve_kernel(fold, kernel, self.penalty * features)
        if narrow:
            views = sorted({view for subset in narrow.values() for view in subset})
            train = np.hstack([fold.train[view] for view in views])
            test = np.hstack([fold.test[view] for view in views])
            scatter, moments = train.T @ train, train.T @ (fold.targets - fold.prior)
            edges = np.cumsum([fold.train[view].shape[1] for view in views])
            place = dict(zip(views, np.split(np.arange(edges[-1]), edges[:-1]), strict=True))
            for index, subset in narrow.items():
                at = np.concatenate([place[view] for view in subset])
                system = scatter.take(at, 0).take(at, 1)
                penalty = self.penalty * fold.count_features(subset)
                predicted[index] = solve_between(
                    test.take(at, 1), system, penalty, moments.take(at, 0)
                )
            predicted[list(narrow)] += fold.prior
        return predicted

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        train, prior = training_views(fold, subset), fold.prior
        penalty = self.penalty * (features := fold.count_features(subset))
        if features > len(fold.targets):
            dual = dual_weights(fold, sum_over_views(gram, fold, subset, new_kernel(fold)), penalty)
            return lambda rows: prior + sum(rows.views[v] @ train[v].T for v in subset) @ dual
        joined = np.hstack(list(train.values()))
        weights = solve(joined.T @ joined, penalty, joined.T @ (fold.targets - prior))
        return lambda rows: rows.side_by_side(subset) @ weights + prior

    def cost(self, rows: int, features: int) -> float:
        size = min(rows, features)
        return 2e-5 + 1e-11 * size**3 + 1e-9 * rows * size
