"""Fusion by a weighted sum of per-view kernels."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np
from pydantic import PositiveFloat

from fusion import FittableStrategy, Fitted, Floats, Fold, InputError, Model, Rows, Subset


@runtime_checkable
class MixesViews(Protocol):
    """A model that weighs the views' kernels itself."""

    def smooth_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Floats: ...

    def fit_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Callable[[Rows], Floats]: ...


class Kernel(FittableStrategy):
    """Gives each view the same say, however many features it has.

    `kernel_ridge` sums one Gaussian kernel for each view, and the models on ranks take the weights.
    Other models get features scaled so that their inner product is the sum of the views' linear
    kernels, each divided by its width.
    Cleansing and a selector come first, and a view that they leave without features has no say.
    """

    weights: dict[str, PositiveFloat] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The weight of each named view. The others have 1."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        return fold.fit_each(partial(self._fit, fold, model), subsets)

    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Floats:
        """Where the model mixes kernels, all subsets share those of the held-out rows too."""
        if not isinstance(model, MixesViews):
            return super().predict(fold, subsets, model)
        return np.array([self._smooth(fold, model, subset) for subset in subsets])

    def linear(self) -> bool:
        return True

    def _smooth(self, fold: Fold, model: Model, subset: Subset) -> Floats:
        narrow, columns = fold.narrow(subset)
        if columns and not narrow.selects and isinstance(model, MixesViews):
            return model.smooth_mixture(narrow, self._shares(fold, columns))
        return self._fit(fold, model, subset)(fold.held_out)

    def _fit(self, fold: Fold, model: Model, subset: Subset) -> Callable[[Rows], Floats]:
        narrow, columns = fold.narrow(subset)
        shares, prior, left = self._shares(fold, columns), fold.prior, tuple(columns)
        if not left:
            return lambda rows: np.tile(prior, (len(rows), 1))
        if isinstance(model, MixesViews) and not narrow.selects:
            mixture = model.fit_mixture(narrow, shares)
            return lambda rows: mixture(rows.take(columns))
        widths = np.array([len(kept) for kept in columns.values()])
        counts = [narrow.count_features((view,)) for view in left]
        scale = np.repeat(np.sqrt(np.array([*shares.values()]) * widths.sum() / counts), widths)
        fitted = narrow.fit_features(model, np.hstack([narrow.train[v] for v in left]) * scale)
        return lambda rows: fitted(rows.take(columns).side_by_side(left) * scale)

    def _shares(self, fold: Fold, views: Collection[int]) -> dict[int, float]:
        """Return each view's weight, scaled to a sum of 1."""
        if unknown := sorted(set(self.weights) - set(fold.views)):
            raise InputError(
                f"The strategy 'kernel' has a weight for {', '.join(unknown)}, but the views are "
                f"{', '.join(fold.views)}."
            )
        weights = np.array([self.weights.get(fold.views[view], 1.0) for view in views])
        return dict(zip(views, weights / weights.sum(), strict=True))
