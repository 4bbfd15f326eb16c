"""Nearest neighbours."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from fusion import DirectFit, Floats, Fold, Model, Rows, Subset, Task

DISTANCES_AT_ONCE = 2**22


class Knn(Model, DirectFit):
    """The mean target of the nearest training rows, by Euclidean distance."""

    grid: ClassVar = {"neighbours": (1, 5, 15)}
    smoother = True
    most_rows = 30_000

    neighbours: PositiveInt = 5
    """Cut to the number of training rows where there are fewer."""

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        from sklearn.neighbors import KNeighborsRegressor

        return KNeighborsRegressor(min(self.neighbours, rows))

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        return self._average(fold.train, fold.targets, subsets, fold.test)

    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        average = partial(self._average, fold.train, fold.targets, [subset])
        return lambda rows: average(rows.views)[0]

    def _average(
        self,
        train: Sequence[Floats],
        targets: Floats,
        subsets: Sequence[Subset],
        test: Sequence[Floats],
    ) -> Floats:
        from fusion_plugins.models.smoothers.nearest import average_nearest

        views = sorted({view for subset in subsets for view in subset})
        rows, held_out = len(targets), len(test[0])
        place = {view: index for index, view in enumerate(views)}
        members = np.array([place[view] for subset in subsets for view in subset], np.int64)
        ends = np.cumsum([len(subset) for subset in subsets], dtype=np.int64)
        train_norms = np.array([np.einsum("ij,ij->i", *[train[v]] * 2) for v in views])
        test_norms = np.array([np.einsum("ij,ij->i", *[test[v]] * 2) for v in views])
        targets = np.array(targets, order="C")

        predicted = np.zeros((len(subsets), held_out, targets.shape[1]))
        batch = max(1, DISTANCES_AT_ONCE // (len(views) * rows))
        for first in range(0, held_out, batch):
            products = np.empty((len(views), min(batch, held_out - first), rows))
            for index, view in enumerate(views):
                np.matmul(test[view][first : first + batch], train[view].T, out=products[index])
            count = min(self.neighbours, rows)
            average_nearest(
                products, train_norms, test_norms, members, ends, targets, count, first, predicted
            )
        return predicted

    def cost(self, rows: int, features: int) -> float:
        return 5e-6 + 4e-10 * rows**2
