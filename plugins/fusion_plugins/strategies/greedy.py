"""Stepwise choice of channels, as in Zhang et al. 2026, but inside the training fold."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from fusion import ChoosesViews, FittableStrategy, Fitted, Fold, Model, Subset


class Greedy(FittableStrategy, ChoosesViews):
    """Concatenation of the views that score best on a stepwise path through the training rows."""

    direction: Literal["forward", "backward"] = "forward"
    """Start from no view and add, or from all and drop."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        score = partial(fold.cross_score, model)
        return fold.fit(model, [fold.search(score, each, self.direction) for each in subsets])

    def fits(self, views: int, subsets: int) -> int:
        return 2 * views * (views + 1) + views
