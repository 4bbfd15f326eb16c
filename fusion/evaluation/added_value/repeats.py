"""Takes out of each added feature what merely repeats the given views.

No model of the label is perfect, and a copy of a given feature would get the credit for whatever
the model misses. Once the copy is reduced to its own noise, it cannot.
"""

from collections.abc import Sequence

import numpy as np

from fusion.evaluation.added_value.algebra import (
    SHORTEST,
    TINY,
    chance_of_share,
    sums_of_squares,
    unit_length,
)
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.kernels import Kernel
from fusion.evaluation.added_value.terms import CLEAR
from fusion.interfaces import Floats

MOST_TWINS = 3
CLEAR_FIT = 3.0
"""The gain in log likelihood at which a kernel is taken to explain a feature."""
VALUES_AT_ONCE = 100_000
TERMS_AT_ONCE = 200_000
"""So many values of the twins' curves stay in the processor's cache."""


def beyond_given(
    values: Floats, known: Floats, curves: Floats, kernels: Sequence[Kernel], contrast: Contrast
) -> Floats:
    """Return the added `values`, each less what the given curves and kernels clearly explain.

    `known` is the share of each value that was measured.
    """
    values, step = values.copy(order="F"), max(1, VALUES_AT_ONCE // len(values))
    for start in range(0, values.shape[1], step):
        part = slice(start, start + step)
        left = _less_twins(values[:, part], known[:, part], curves, contrast)
        # What is left of an exact copy is rounding error.
        left *= sums_of_squares(left) > TINY * sums_of_squares(values[:, part])
        smoothed = _less_kernel(left, kernels, contrast.freedom)
        # A kernel would predict a value for a gap, and so put the given views into it.
        values[:, part] = np.where(known[:, part] > 0, smoothed, left)
    return contrast.settle(values)


def _less_twins(values: Floats, known: Floats, curves: Floats, contrast: Contrast) -> Floats:
    """Regress each column on the few given curves that follow it most closely."""
    left, (rows, features, size) = values.copy(order="F"), curves.shape
    by_feature = curves.transpose(1, 2, 0)
    probes = unit_length(by_feature[:, :2].reshape(2 * features, rows).T)
    active, twins = np.arange(values.shape[1]), np.empty((values.shape[1], 0), int)
    for _ in range(min(MOST_TWINS, features, max(1, contrast.freedom // (3 * size)))):
        shares = np.square(probes.T @ unit_length(left[:, active])).round(12)
        clear = chance_of_share(shares.max(axis=0), 1, contrast.freedom) * len(shares) < CLEAR
        twins = np.column_stack([twins, shares.argmax(axis=0) // 2])[clear]
        if not len(active := active[clear]):
            break
        step = max(1, TERMS_AT_ONCE // (twins.shape[1] * size * rows))
        for start in range(0, len(active), step):
            at = active[start : start + step]
            terms = by_feature[twins[start : start + step]].reshape(len(at), -1, rows)
            left[:, at] = _residuals(values[:, at], terms, known[:, at], contrast)
    return left


def _residuals(values: Floats, terms: Floats, known: Floats, contrast: Contrast) -> Floats:
    """Regress each column, where it was measured, on its own of (columns, terms, rows)."""
    if known.min() < 1 - TINY:
        terms = np.concatenate([terms, np.ones_like(terms[:, :1])], axis=1) * known.T[:, None]
        terms = contrast.settle(terms.reshape(-1, len(values)).T).T.reshape(terms.shape)
    terms, targets = np.ascontiguousarray(terms), np.ascontiguousarray(values.T)
    gram = terms @ terms.transpose(0, 2, 1) + TINY * len(values) * np.eye(terms.shape[1])
    slopes = np.linalg.solve(gram, terms @ targets[:, :, None])
    return np.asarray(values - (slopes.transpose(0, 2, 1) @ terms)[:, 0].T)


def _less_kernel(values: Floats, kernels: Sequence[Kernel], freedom: int) -> Floats:
    """Replace each column that a kernel explains by the residuals of its kernel regression."""
    squares = sums_of_squares(values)
    squares[squares <= SHORTEST**2] = np.inf
    products, gains = [kernel.axes.T @ values for kernel in kernels], []
    for kernel, along in zip(kernels, products, strict=True):
        noise = np.maximum(1 - (1 - kernel.noise_shares) @ np.square(along) / squares, TINY)
        gains.append(((kernel.log_volumes[:, None] - freedom * np.log(noise)) / 2).round(9))
    left, best = values.copy(order="F"), np.max(gains, axis=1)
    for at, kernel in enumerate(kernels):
        own = (best.argmax(axis=0) == at) & (best[at] > CLEAR_FIT)
        shares = kernel.noise_shares[gains[at][:, own].argmax(axis=0)].T
        left[:, own] = kernel.shrink(values[:, own], shares, products[at][:, own])
    return left
