"""Nearest neighbours."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveInt

from fusion import Floats, Fold, Model, Subset, Task

DISTANCES_AT_ONCE = 2**22


class Knn(Model):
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
        from fusion_plugins.models.smoothers.nearest import average_nearest

        views = sorted({view for subset in subsets for view in subset})
        rows, held_out = len(fold.targets), len(fold.test[0])
        place = {view: index for index, view in enumerate(views)}
        members = np.array([place[view] for subset in subsets for view in subset], np.int64)
        ends = np.cumsum([len(subset) for subset in subsets], dtype=np.int64)
        train_norms = np.array([np.einsum("ij,ij->i", *[fold.train[v]] * 2) for v in views])
        test_norms = np.array([np.einsum("ij,ij->i", *[fold.test[v]] * 2) for v in views])
        targets = np.array(fold.targets, order="C")

        predicted = np.zeros((len(subsets), held_out, len(fold.prior)))
        batch = max(1, DISTANCES_AT_ONCE // (len(views) * rows))
        for first in range(0, held_out, batch):
            products = np.empty((len(views), min(batch, held_out - first), rows))
            for index, view in enumerate(views):
                test = fold.test[view][first : first + batch]
                np.matmul(test, fold.train[view].T, out=products[index])
            count = min(self.neighbours, rows)
            average_nearest(
                products, train_norms, test_norms, members, ends, targets, count, first, predicted
            )
        return predicted

    def cost(self, rows: int, features: int) -> float:
        return 5e-6 + 4e-10 * rows**2
