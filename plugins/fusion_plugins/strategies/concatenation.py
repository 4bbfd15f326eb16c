"""Early fusion."""

from collections.abc import Sequence

from fusion import FittableStrategy, Fitted, Fold, Model, Subset


class Concatenation(FittableStrategy):
    """One model on the views' standardised features side by side."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        return fold.fit(model, subsets)

    def linear(self) -> bool:
        return True
