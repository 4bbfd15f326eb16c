"""Early fusion."""

from collections.abc import Mapping, Sequence

from fusion import FittableStrategy, Fitted, Fold, Model, Subset


class Concatenation(FittableStrategy):
    """One model on the views' standardised features side by side."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        return fold.fit(model, subsets)

    def fits_to_average(self, fold: Fold, subset: Subset, model: Model) -> Mapping[Subset, float]:
        return {subset: 1.0}

    def linear(self) -> bool:
        return True
