"""Means and standard deviations of columns that have gaps, or heavy tails."""

import numpy as np

from fusion.interfaces.entry import Floats, Mask

CLIPPED, ROUNDS = 1.5, 8
TO_SD = 1.134
"""Normal values that are clipped at 1.5 SDs keep 1 / 1.134 of their SD."""


def known_moments(values: Floats, known: Mask) -> tuple[Floats, Floats]:
    """Return each column's mean and SD over its `known` values, or 0 if it has none.

    Parameters
    ----------
    values : ndarray of shape (rows, columns)
        The numbers.
    known : ndarray of bool, of the same shape
        Which of them count.

    Returns
    -------
    tuple of two ndarrays of shape (columns,)
        The means and the SDs.

    Examples
    --------
    >>> values = np.array([[1.0], [3.0], [np.nan]])
    >>> fusion.known_moments(values, ~np.isnan(values))
    (array([2.]), array([1.]))
    """
    if known.all():
        count = np.int64(max(len(values), 1))
        mean = values.sum(axis=0) / count
        deviations = values - mean
    else:
        count = np.maximum(known.sum(axis=0), 1)
        mean = np.where(known, values, 0).sum(axis=0) / count
        deviations = np.where(known, values - mean, 0)
    return mean, np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / count)


def winsorised_moments(values: Floats, known: Mask) -> tuple[Floats, Floats]:
    """Return a mean and an SD of each column that outliers hardly move (Huber's proposal 2).

    Unlike a median or a quantile, neither is the value of any one row.

    Parameters
    ----------
    values : ndarray of shape (rows, columns)
        The numbers.
    known : ndarray of bool, of the same shape
        Which of them count.

    Returns
    -------
    tuple of two ndarrays of shape (columns,)
        The means and the SDs.

    Examples
    --------
    >>> values = np.array([*range(20), 1e4])[:, None]
    >>> np.round(fusion.winsorised_moments(values, values >= 0)).ravel()
    array([10.,  7.])
    """
    mean, spread = known_moments(values, known)
    for _ in range(ROUNDS):
        clipped = np.maximum(values, mean - CLIPPED * spread)
        np.minimum(clipped, mean + CLIPPED * spread, out=clipped)
        mean, spread = known_moments(clipped, known)
        spread *= TO_SD
    return mean, spread
