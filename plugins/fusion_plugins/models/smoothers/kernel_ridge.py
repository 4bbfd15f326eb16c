"""Ridge regression with a Gaussian kernel."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from fusion import DirectFit, Floats, Fold, Model, Rows, Subset, Task
from fusion_plugins.models.smoothers.matrices import (
    dual_weights,
    new_distances,
    new_kernel,
    solve_kernel,
    squared_distances,
    sum_over_views,
    training_views,
)

BAND = 64
"""The rows of a kernel that are computed at once."""


class KernelRidge(Model, DirectFit):
    """Fits centred targets with the kernel exp(-squared distance / (2 x scale x features))."""

    grid: ClassVar = {"penalty": (0.1, 1.0), "scale": (0.25, 1.0)}
    smoother = True
    most_rows = 2500

    penalty: PositiveFloat = 1.0
    """Added to the kernel's diagonal."""
    scale: PositiveFloat = 1.0
    """Widens the kernel."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.compose import TransformedTargetRegressor
        from sklearn.kernel_ridge import KernelRidge
        from sklearn.preprocessing import StandardScaler

        ridge = KernelRidge(alpha=self.penalty, kernel="rbf", gamma=self._gamma(features))
        return TransformedTargetRegressor(ridge, transformer=StandardScaler(with_std=False))

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        space = new_kernel(fold)
        return np.array(
            [solve_kernel(fold, self._kernel(fold, each, space), self.penalty) for each in subsets]
        )

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        return self._fit(fold, {subset: 1.0}, self._kernel(fold, subset, new_kernel(fold)))

    def smooth_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Floats:
        """Predict the held-out rows from the weighted sum of one kernel for each view."""
        return solve_kernel(fold, self._mixture(fold, weights), self.penalty)

    def fit_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Callable[[Rows], Floats]:
        """Fit to the weighted sum of one kernel for each view."""
        parts: dict[Subset, float] = {(view,): weight for view, weight in weights.items()}
        return self._fit(fold, parts, self._mixture(fold, weights))

    def cost(self, rows: int, features: int) -> float:
        return 2e-5 + 4e-9 * rows**2 + 8e-12 * rows**3

    def _fit(
        self, fold: Fold, parts: Mapping[Subset, float], kernel: Floats
    ) -> Callable[[Rows], Floats]:
        """Fit to `kernel`, which is the weighted sum of one kernel for each subset in `parts`."""
        dual, prior = dual_weights(fold, kernel, self.penalty), fold.prior
        terms = [
            (weight, self._gamma(fold.count_features(subset)), training_views(fold, subset))
            for subset, weight in parts.items()
        ]

        def predict(rows: Rows) -> Floats:
            new = sum(w * np.exp(-gamma * new_distances(rows, train)) for w, gamma, train in terms)
            return np.asarray(prior + new @ dual)

        return predict

    def _mixture(self, fold: Fold, weights: Mapping[int, float]) -> Floats:
        mixture = np.zeros_like(new_kernel(fold))
        for view, weight in weights.items():
            make = partial(self._kernel, fold, (view,), new_kernel(fold))
            mixture += weight * fold.remember(("gaussian", self.scale, view), make)
        return mixture

    def _kernel(self, fold: Fold, subset: Subset, out: Floats) -> Floats:
        """Write the kernel into `out`, but for training rows only the half that `solve` reads."""
        sum_over_views(squared_distances, fold, subset, out)
        out *= -self._gamma(fold.count_features(subset))
        rows = out.shape[1]
        bands = (out[at : min(at + BAND, rows), at:] for at in range(0, rows, BAND))
        for part in (*bands, out[rows:]):
            np.exp(part, out=part)
        return out

    def _gamma(self, features: int) -> float:
        return 1 / (2 * self.scale * features)
