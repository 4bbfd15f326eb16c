"""The held-out error of `knn` with one feature more or less, from one table of distances."""

import numpy as np
from scipy.spatial.distance import cdist

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.models.smoothers.knn import DISTANCES_AT_ONCE

NEIGHBOURS = 5


def knn_errors(train: Floats, targets: Floats, test: Floats, truth: Floats, used: int) -> Floats:
    """Return the summed squared errors of knn, adding or dropping columns as in `ridge_errors`."""
    first, sign = (used, 1.0) if used < train.shape[1] else (0, -1.0)
    columns, targets = train[:, first:].T.copy(), targets.copy()
    count = min(NEIGHBOURS, len(train))
    errors = np.zeros(len(columns))
    batch = max(1, DISTANCES_AT_ONCE // len(train))
    for start in range(0, len(test), batch):
        rows, answers = test[start : start + batch], truth[start : start + batch].copy()
        distances = cdist(rows[:, :used], train[:, :used], "sqeuclidean")
        order, asked = distances.argsort(axis=1), rows[:, first:].T.copy()
        distances.sort(axis=1)
        _add_errors(distances, order, columns, asked, sign, targets, answers, count, errors)
    return errors


@kernel
def _add_errors(
    distances: Floats,
    order: Integers,
    train: Floats,
    test: Floats,
    sign: float,
    targets: Floats,
    truth: Floats,
    count: int,
    errors: Floats,
) -> None:
    """`train` and `test` are (features, rows). `order` names the rows of the sorted `distances`.

    Training rows are visited from the nearest on, until one feature can no longer bring any close
    enough. Rows that tie for the last place share it, as in the model.
    """
    held_out, rows = distances.shape
    changed, nearest = np.empty(rows), np.empty(count)
    for feature in range(len(train)):
        column = train[feature]
        low, high = column.min(), column.max()
        for row in range(held_out):
            value = test[feature, row]
            reach = 0.0 if sign > 0 else max(value - low, high - value) ** 2
            rounding = 1e-10 * distances[row, count - 1] + 1e-12
            nearest[:] = np.inf
            last, seen = np.inf, 0
            while seen < rows and distances[row, seen] - reach <= last + rounding:
                distance = distances[row, seen] + sign * (column[order[row, seen]] - value) ** 2
                changed[seen] = distance
                seen += 1
                if distance < last:
                    for place in range(count):
                        held = nearest[place]
                        nearest[place], distance = min(held, distance), max(held, distance)
                    last = nearest[count - 1]

            for output in range(targets.shape[1]):
                closer, tied, closer_sum, tied_sum = 0, 0, 0.0, 0.0
                for place in range(seen):
                    if changed[place] < last - rounding:
                        closer += 1
                        closer_sum += targets[order[row, place], output]
                    elif changed[place] <= last + rounding:
                        tied += 1
                        tied_sum += targets[order[row, place], output]
                predicted = (closer_sum + tied_sum * (count - closer) / tied) / count
                errors[feature] += (predicted - truth[row, output]) ** 2
