"""Computes the phasors of decays or spectra."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

VALUES_AT_ONCE = 2**16
"""How many values are converted to floats at a time, so that they stay in the processor's cache."""


def weighted_sums(stack: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float32]:
    """Sum a stack over its first axis, once for each row of weights.

    The stack may have any numeric type and any layout in memory. It is never copied as a whole.

    Parameters
    ----------
    stack : ndarray of shape (bins, ...)
    weights : ndarray of shape (sums, bins)

    Returns
    -------
    ndarray of shape (sums, ...)
    """
    sums = np.empty((*stack.shape[1:], len(weights)), np.float32)
    pixels = np.moveaxis(stack, 0, -1)
    if len(weights) == 3 and pixels.flags.c_contiguous and pixels.dtype in (np.uint8, np.uint16):
        from fusion_plugins.imaging.count_sums import sum_counts

        rows = np.ascontiguousarray(weights, np.float32)
        sum_counts(sums.reshape(-1, 3), pixels.reshape(-1, len(stack)), rows)
    else:
        _fill(sums, pixels, np.ascontiguousarray(weights.T, np.float32))
    return np.moveaxis(sums, -1, 0)


def phasors(
    stack: NDArray[Any], angles: NDArray[Any] | None = None
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
    """Return the total, and the phasor coordinates g and s, of each pixel's decay or spectrum.

    The method is that of Digman et al. 2008, https://doi.org/10.1529/biophysj.107.120154.

    Parameters
    ----------
    stack : ndarray of shape (bins, ...)
    angles : ndarray of shape (bins,), optional
        Each bin's angle in radians. By default the bins lie evenly on one turn, from 0.

    Returns
    -------
    total, g, s : ndarray of shape (...)
        g and s are the weighted means of the angles' cosine and sine, and NaN where the total is 0.

    Examples
    --------
    >>> [float(each[0]) for each in phasors(np.array([[3], [1], [0], [0]]))]
    [4.0, 0.75, 0.25]
    """
    if angles is None:
        angles = np.linspace(0, 2 * np.pi, len(stack), endpoint=False)
    weights = np.array([np.ones(len(stack)), np.cos(angles), np.sin(angles)])
    total, cosines, sines = weighted_sums(stack, weights)
    divisor = np.where(total == 0, np.float32(np.nan), total)
    return total, cosines / divisor, sines / divisor


def _fill(sums: NDArray[np.float32], stack: NDArray[Any], weights: NDArray[np.float32]) -> None:
    """Multiply a (..., bins) stack by the weights, a few rows at a time."""
    if stack.ndim > 2 and stack[:1].size >= VALUES_AT_ONCE:
        for part, rows in zip(sums, stack, strict=True):
            _fill(part, rows, weights)
    elif stack.ndim == 1:
        sums[:] = stack.astype(np.float32) @ weights
    else:
        step = max(1, VALUES_AT_ONCE // max(1, stack[:1].size))
        for start in range(0, len(stack), step):
            rows = slice(start, start + step)
            np.matmul(stack[rows].astype(np.float32, copy=False), weights, out=sums[rows])
