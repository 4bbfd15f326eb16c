"""The models on normal scores."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from fusion import (
    DirectFit,
    Floats,
    Fold,
    Model,
    NeedsSubjects,
    NeedsViews,
    Rows,
    Subset,
    Task,
    ToleratesNoise,
)

if TYPE_CHECKING:
    from fusion_plugins.models.ranks.machine import WeightedView

_ON_RANKS = (
    "on the normal scores of the features' ranks among the training rows, with the sum of a "
    "linear and a Gaussian kernel"
)


class _OnRanks(Model, DirectFit, NeedsSubjects, NeedsViews):
    """What the two models share. Each view has the same say, however many features it has."""

    most_rows = 2500

    @abstractmethod
    def penalties(self) -> tuple[float, ...]:
        """Return the penalty of the even member, and of the sparse one if there is one."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from fusion_plugins.models.ranks.estimator import RankRegressor

        return RankRegressor(self.penalties())

    def predict_directly(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        return np.array([self.smooth_mixture(fold, dict.fromkeys(each, 1.0)) for each in subsets])

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        return self.fit_mixture(fold, dict.fromkeys(subset, 1.0))

    def smooth_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Floats:
        """Predict the held-out rows from views that count by these weights."""
        from fusion_plugins.models.ranks.machine import mix, predict

        def multiply(view: int) -> Floats:
            return self._weigh(fold, view).all_products(fold.test[view])

        key = "rank products", len(self.penalties())
        products = (fold.remember((key, view), partial(multiply, view)) for view in weights)
        centred = fold.targets - fold.prior
        return fold.prior + predict(mix(products, weights.values()), self.penalties(), centred)

    def fit_mixture(self, fold: Fold, weights: Mapping[int, float]) -> Callable[[Rows], Floats]:
        """Fit to views that count by these weights."""
        from fusion_plugins.models.ranks.machine import fit

        key, prior = ("ranked view", len(self.penalties())), fold.prior
        views = [fold.remember((key, view), partial(self._weigh, fold, view)) for view in weights]
        fitted = fit(views, list(weights.values()), self.penalties(), fold.targets - prior)
        return lambda rows: prior + fitted([rows.views[view] for view in weights])

    def cost(self, rows: int, features: int) -> float:
        return len(self.penalties()) * (3e-5 + 5e-9 * rows**2 + 8e-12 * rows**3)

    def _weigh(self, fold: Fold, view: int) -> "WeightedView":
        from fusion_plugins.models.ranks.machine import WeightedView
        from fusion_plugins.models.ranks.weights import Evidence

        evidence = None
        if len(self.penalties()) > 1:
            evidence = fold.remember("evidence", partial(Evidence, fold.targets, fold.subjects))
        return WeightedView(fold.train[view], evidence)


class RankRidge(_OnRanks):
    """Kernel ridge on normal scores, with the sum of a linear and a Gaussian kernel."""

    grid: ClassVar = {"penalty": (0.3, 1.0, 3.0)}
    smoother = True
    fit_in_words: ClassVar[str] = f"is a kernel ridge regression {_ON_RANKS}"

    penalty: PositiveFloat = 1.0
    """Added to the kernel's diagonal."""

    def penalties(self) -> tuple[float, ...]:
        return (self.penalty,)

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        return self.predict_directly(fold, subsets)


class RankEnsemble(_OnRanks, ToleratesNoise):
    """The mean of two kernel ridge models on normal scores.

    One gives every feature of a view the same weight, and finds signal that is spread thinly. The
    other weighs each by its evidence in the training rows, and finds a few among thousands.
    """

    grid: ClassVar = {"penalty": (0.3, 1.0, 3.0)}
    fit_in_words: ClassVar[str] = (
        f"averages two kernel ridge regressions {_ON_RANKS}. One weighs a view's features evenly, "
        "however many it has. The other weighs each score, and its absolute value, by the "
        "posterior probability, in the training rows, that it follows the label. Views were left "
        "out only if the held-out predictions of the top-scoring set of views clearly correlated "
        "with the labels (t statistic above 3); otherwise the model used all views"
    )

    penalty: PositiveFloat = 0.3
    """Added to the diagonal of the evenly weighted kernel. For a time to an event, 3 if unset."""
    sparse_penalty: PositiveFloat = 2.0
    """The same for the kernel that is weighted by evidence. For a time to an event, 10 if unset."""

    def implied_for(self, task: Task) -> Mapping[str, Any]:
        """Shrink harder for a time to an event, which even a true risk predicts only loosely."""
        harder = {"penalty": 3.0, "sparse_penalty": 10.0} if task == "survival" else {}
        return {name: each for name, each in harder.items() if name not in self.model_fields_set}

    def penalties(self) -> tuple[float, ...]:
        return self.penalty, self.sparse_penalty

    def label_free_part(self) -> Model:
        return RankRidge(penalty=1.0)
