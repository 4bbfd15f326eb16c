"""The per-view matrices that the smoothers share, and the solve that ends them."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.linalg.lapack import dposv

from fusion import Floats, Fold, Rows, Subset


def gram(fold: Fold, view: int) -> Floats:
    """Return the inner products of the training rows, then the held-out rows, with the former."""

    def make() -> Floats:
        train = np.ascontiguousarray(fold.train[view])
        return np.concatenate([train @ train.T, fold.test[view] @ train.T])

    return fold.remember(("gram", view), make)


def squared_distances(fold: Fold, view: int) -> Floats:
    """Return the squared distances between rows, laid out as `gram`."""

    def make() -> Floats:
        norms = np.concatenate([squared_norms(fold.train[view]), squared_norms(fold.test[view])])
        return _to_distances(gram(fold, view), norms, norms[: len(fold.targets)])

    return fold.remember(("distances", view), make)


def new_distances(rows: Rows, train: Mapping[int, Floats]) -> Floats:
    """Return squared distances from new rows to the training rows of the views in `train`."""
    total = np.zeros(())
    for view, block in train.items():
        new = rows.views[view]
        total = total + _to_distances(new @ block.T, squared_norms(new), squared_norms(block))
    return total


def training_views(fold: Fold, subset: Subset) -> dict[int, Floats]:
    return {view: fold.train[view] for view in subset}


def _to_distances(products: Floats, row_norms: Floats, column_norms: Floats) -> Floats:
    distances = -2 * products
    distances += row_norms[:, None]
    distances += column_norms
    return distances


def squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def sum_over_views(
    matrix: Callable[[Fold, int], Floats], fold: Fold, subset: Subset, out: Floats
) -> Floats:
    """Write a subset's Gram or distance matrix, the sum of its views' own, into `out`."""
    if len(subset) == 1:
        np.copyto(out, matrix(fold, subset[0]))
    else:
        np.add(matrix(fold, subset[0]), matrix(fold, subset[1]), out=out)
        for view in subset[2:]:
            out += matrix(fold, view)
    return out


def solve(system: Floats, penalty: float, right: Floats) -> Floats:
    """Return `inverse(system + penalty * I) @ right`.

    The symmetric `system` is read only on and above its diagonal, and is overwritten.
    """
    system.reshape(-1)[:: len(system) + 1] += penalty
    _, solved, failed = dposv(system.T, right, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The ridge system is singular. Raise the penalty.")
    return np.asarray(solved)


def solve_between(left: Floats, system: Floats, penalty: float, right: Floats) -> Floats:
    """Return `left @ solve(system, penalty, right)`, solving for whichever side is smaller."""
    if right.shape[1] <= len(left):
        return left @ solve(system, penalty, right)
    return solve(system, penalty, left.T).T @ right


def dual_weights(fold: Fold, kernel: Floats, penalty: float) -> Floats:
    """Return each training row's weight, from a kernel laid out as `gram`, which is overwritten."""
    return solve(kernel[: kernel.shape[1]], penalty, fold.targets - fold.prior)


def solve_kernel(fold: Fold, kernel: Floats, penalty: float) -> Floats:
    """Predict by ridge regression on a kernel laid out as `gram`, which is overwritten."""
    rows, centred = kernel.shape[1], fold.targets - fold.prior
    return fold.prior + solve_between(kernel[rows:], kernel[:rows], penalty, centred)


def new_kernel(fold: Fold) -> Floats:
    return np.empty((len(fold.train[0]) + len(fold.test[0]), len(fold.train[0])))
