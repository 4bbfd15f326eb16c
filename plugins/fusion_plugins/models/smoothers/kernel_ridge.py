"""Ridge regression with a Gaussian kernel."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from fusion import Floats, Fold, Model, Subset, Task
from fusion_plugins.models.smoothers.matrices import (
    new_kernel,
    solve_kernel,
    squared_distances,
    summed,
    width,
)


class KernelRidge(Model):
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

    def smooth_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Floats:
        """Predictions from the weighted sum of one kernel for each view."""
        mixture = np.zeros_like(new_kernel(fold))
        for view, weight in weights.items():
            make = partial(self._kernel, fold, (view,), new_kernel(fold))
            mixture += weight * fold.remember(("gaussian", self.scale, view), make)
        return solve_kernel(fold, mixture, self.penalty)

    def cost(self, rows: int, features: int) -> float:
        return 2e-5 + 4e-9 * rows**2 + 8e-12 * rows**3

    def _kernel(self, fold: Fold, subset: Subset, out: Floats) -> Floats:
        summed(squared_distances, fold, subset, out)
        out *= -self._gamma(width(fold, subset))
        return np.exp(out, out=out)

    def _gamma(self, features: int) -> float:
        return 1 / (2 * self.scale * features)
