"""The few pieces of linear algebra that the parts of the test share."""

import numpy as np
from scipy.special import betainc

from fusion.interfaces import Floats

TINY = 1e-9
SHORTEST = 1e-6
"""A column that is no longer than this holds nothing but rounding errors."""


def axes_of(columns: Floats) -> tuple[Floats, Floats]:
    """Return the principal axes of `columns`, and their sums of squares, from the largest."""
    rows, count = columns.shape
    wide = count >= rows
    squares, vectors = np.linalg.eigh(columns @ columns.T if wide else columns.T @ columns)
    kept = np.flatnonzero(squares > TINY * max(squares.max(initial=0), TINY))[::-1]
    squares, vectors = squares[kept], vectors[:, kept]
    return (vectors if wide else columns @ (vectors / np.sqrt(squares))), squares


def without(axes: Floats, columns: Floats) -> Floats:
    """Return what is left of `columns` beside the orthonormal `axes`."""
    along = np.dot(axes, axes.T @ columns)  # Unlike `@`, this uses BLAS for a single axis too.
    return np.asarray(np.subtract(columns, along, out=along))


def sums_of_squares(columns: Floats) -> Floats:
    """Return the squared length of each column."""
    return np.asarray(np.einsum("ij,ij->j", columns, columns))


def unit_length(columns: Floats) -> Floats:
    """Scale each column to length 1, or to 0 if it holds nothing but rounding errors."""
    lengths = np.sqrt(sums_of_squares(columns))
    return np.asarray(columns / np.where(lengths > SHORTEST, lengths, np.inf))


def chance_of_share(share: Floats | float, dimensions: int, freedom: float) -> Floats:
    """Return how often so many random `dimensions` explain this share of a sum of squares."""
    left = max(freedom - dimensions, TINY)
    return np.asarray(betainc(left / 2, dimensions / 2, np.clip(1 - share, 0, 1)))
