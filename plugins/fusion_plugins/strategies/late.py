"""Late fusion."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from fusion import FittableStrategy, Fitted, Floats, Fold, Model, Rows, Subset


class Late(FittableStrategy):
    """One model for each view, and the average of the predictions that a row has."""

    weights: Literal["equal", "score"] = "equal"
    """With "score", a view counts by how far it beats chance among the training subjects."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        views = sorted({view for subset in subsets for view in subset})
        singles = [(view,) for view in views]
        say = np.array(list(self.fits_to_average(fold, tuple(views), model).values()))
        member = np.array([[view in subset for view in views] for subset in subsets], float)
        by_view = fold.fit(model, singles)

        def predict(rows: Rows) -> Floats:
            weights = rows.present[views] * say[:, None]
            weighted = by_view(rows) * weights[:, :, None]
            total = np.maximum(member @ weights, 1e-300)
            return np.asarray(np.tensordot(member, weighted, axes=1) / total[:, :, None])

        return predict

    def fits_to_average(self, fold: Fold, subset: Subset, model: Model) -> Mapping[Subset, float]:
        singles: list[Subset] = [(view,) for view in subset]
        say = np.ones(len(singles))
        if self.weights == "score":  # The floor leaves equal weights where no view beats chance.
            say = np.maximum(fold.cross_score(model, singles), 1e-9)
        return dict(zip(singles, say.tolist(), strict=True))

    def linear(self) -> bool:
        return self.weights == "equal"

    def fits(self, views: int, subsets: int) -> int:
        return views if self.weights == "equal" else 5 * views
