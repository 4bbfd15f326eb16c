"""Stepwise choice of channels, as in Zhang et al. 2026, but inside the training fold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

from fusion import ChoosesViews, FittableStrategy, Fitted, Fold, Model, Subset


class Greedy(FittableStrategy, ChoosesViews):
    """Concatenation of the views that score best on a stepwise path through the training rows."""

    direction: Literal["forward", "backward"] = "forward"
    """Start from no view and add, or from all and drop."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        return fold.fit(model, [self._choose(fold, each, model) for each in subsets])

    def fits_to_average(self, fold: Fold, subset: Subset, model: Model) -> Mapping[Subset, float]:
        return {self._choose(fold, subset, model): 1.0}

    def _choose(self, fold: Fold, subset: Subset, model: Model) -> Subset:
        return fold.search(partial(fold.cross_score, model), subset, self.direction)

    def fits(self, views: int, subsets: int) -> int:
        return 2 * views * (views + 1) + views
