"""Fusion by a weighted sum of per-view kernels."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat

from fusion import Floats, Fold, InputError, Model, Strategy, Subset
from fusion_plugins.models.smoothers.kernel_ridge import KernelRidge


class Kernel(Strategy):
    """Gives each view the same say, however many features it has.

    `kernel_ridge` sums one Gaussian kernel for each view. Other models get features scaled so that
    their inner product is the sum of the views' linear kernels, each divided by its width.
    Cleansing and a selector come first, and a view that they leave without features has no say.
    """

    weights: dict[str, PositiveFloat] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The weight of each named view. The others have 1."""

    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Floats:
        if unknown := sorted(set(self.weights) - set(fold.views)):
            raise InputError(
                f"The strategy 'kernel' has a weight for {', '.join(unknown)}, but the views are "
                f"{', '.join(fold.views)}."
            )
        return np.array([self._predict(fold, subset, model) for subset in subsets])

    def linear(self) -> bool:
        return True

    def _predict(self, fold: Fold, subset: Subset, model: Model) -> Floats:
        fold, subset, model = fold.narrowed(model, subset)
        if not subset:
            return np.tile(fold.prior, (len(fold.test[0]), 1))
        weights = np.array([self.weights.get(fold.views[view], 1.0) for view in subset])
        weights /= weights.sum()
        if isinstance(model, KernelRidge):
            return model.smooth_mixture(fold, dict(zip(subset, weights, strict=True)))
        widths = np.array([fold.train[view].shape[1] for view in subset])
        scale = np.repeat(np.sqrt(weights * widths.sum() / widths), widths)
        train = np.hstack([fold.train[view] for view in subset]) * scale
        test = np.hstack([fold.test[view] for view in subset]) * scale
        return fold.fit_predict(model, train, test)
