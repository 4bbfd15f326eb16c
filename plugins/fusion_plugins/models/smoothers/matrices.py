"""The per-view matrices that the smoothers share, and the solve that ends them."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv

from fusion import Floats, Fold, Subset


def gram(fold: Fold, view: int) -> Floats:
    """Inner products of the training rows, then the held-out rows, with the training rows."""

    def make() -> Floats:
        train = np.ascontiguousarray(fold.train[view])
        return np.concatenate([train @ train.T, fold.test[view] @ train.T])

    return fold.remember(("gram", view), make)


def squared_distances(fold: Fold, view: int) -> Floats:
    """Laid out as `gram`."""

    def make() -> Floats:
        norms = np.concatenate([squared_norms(fold.train[view]), squared_norms(fold.test[view])])
        distances = -2 * gram(fold, view)
        distances += norms[:, None]
        distances += norms[: distances.shape[1]]
        return distances

    return fold.remember(("distances", view), make)


def squared_norms(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def summed(
    matrix: Callable[[Fold, int], Floats], fold: Fold, subset: Subset, out: Floats
) -> Floats:
    """A subset's Gram or distance matrix is the sum of its views' own."""
    if len(subset) == 1:
        np.copyto(out, matrix(fold, subset[0]))
    else:
        np.add(matrix(fold, subset[0]), matrix(fold, subset[1]), out=out)
        for view in subset[2:]:
            out += matrix(fold, view)
    return out


def width(fold: Fold, subset: Subset) -> int:
    return sum(fold.train[view].shape[1] for view in subset)


def solve(left: Floats, system: Floats, penalty: float, right: Floats) -> Floats:
    """`left @ inverse(system + penalty * I) @ right`. The symmetric `system` is overwritten."""
    system.reshape(-1)[:: len(system) + 1] += penalty
    few_columns = right.shape[1] <= len(left)
    _, solved, failed = dposv(system.T, right if few_columns else left.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The ridge system is singular. Raise the penalty.")
    return np.asarray(left @ solved if few_columns else solved.T @ right)


def solve_kernel(fold: Fold, kernel: Floats, penalty: float) -> Floats:
    """Ridge predictions from a kernel laid out as `gram`, which is overwritten."""
    rows = kernel.shape[1]
    return fold.prior + solve(kernel[rows:], kernel[:rows], penalty, fold.targets - fold.prior)


def new_kernel(fold: Fold) -> Floats:
    return np.empty((len(fold.train[0]) + len(fold.test[0]), len(fold.train[0])))
