"""Tells uneven light from nuclei, by fitting smooth surfaces to a stack."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.segmenters.nuclei.ellipses import Labels
from fusion_plugins.segmenters.nuclei.filters import Stack
from fusion_plugins.segmenters.nuclei.quantiles import quantile

POINTS = 500
"""A surface is fitted to about this many pixels."""
STEEP = 20
"""A slope is removed if it rises by this many times the median pixel's distance from it."""


def remove_slope(stack: Stack) -> None:
    """Subtract, in place, the plane that half of the pixels lie closest to, if it is steep.

    A local mean cannot follow such a slope up to the border.
    """
    pixels = _spread(stack.size)
    terms, values = _linear_terms(pixels, stack.shape), stack.reshape(-1)[pixels]
    close = np.ones(len(pixels), bool)
    for _ in range(4):
        weights = _fit(terms[close], values[close])
        distances = np.abs(values - terms @ weights)
        middle = quantile(distances, 0.5)
        close = distances <= middle
    if np.abs(weights[1:]).sum() > STEEP * middle + 0.01:
        axes = np.ix_(*(np.arange(length) for length in stack.shape))
        for weight, places in zip(weights[1:], axes, strict=True):
            stack -= (weight * (places / places.size - 0.5)).astype(np.float32)
        if np.ptp(stack) < 1e-5:  # Only rounding errors are left.
            stack[:] = 0


def contrast_beyond_lighting(stack: Stack, labels: Labels, noise: float) -> float:
    """Return how much brighter the objects surely are than the rest, once a quadratic surface is
    taken off. `noise` is the SD of the pixels' independent noise.
    """
    anywhere, inside = _spread(stack.size), np.flatnonzero(labels > 0)
    pixels = np.r_[anywhere, inside[_spread(len(inside))]]
    linear, (first, second) = _linear_terms(pixels, stack.shape), np.triu_indices(4)
    terms, values = linear[:, first] * linear[:, second], stack.reshape(-1)[pixels]
    count = len(anywhere)
    residuals = values - terms @ _fit(terms[:count], values[:count])
    outside = residuals[labels.reshape(-1)[pixels] == 0]
    if not outside.size:
        return 0
    error = noise * np.sqrt(1 / outside.size + 1 / (len(pixels) - count))
    return float(residuals[count:].mean() - outside.mean() - 3 * error)


def _spread(size: int) -> NDArray[np.intp]:
    """Return places in a flat array that follow neither its rows nor its columns."""
    if size <= POINTS:
        return np.arange(size)
    return np.asarray(np.arange(POINTS) * (np.sqrt(5) - 1) / 2 % 1 * size, np.intp)


def _linear_terms(pixels: NDArray[np.intp], shape: tuple[int, ...]) -> Floats:
    places = np.transpose(np.unravel_index(pixels, shape)) / shape - 0.5
    return np.column_stack([np.ones(len(pixels)), places * np.greater(shape, 1)])


def _fit(terms: Floats, values: Stack) -> Floats:
    return np.asarray(np.linalg.lstsq(terms.T @ terms, terms.T @ values)[0], float)
