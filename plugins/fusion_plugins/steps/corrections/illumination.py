"""Estimates uneven illumination from many images, in which the specimen lies anywhere.

The mean of such images is the illumination times a constant. A polynomial of low degree is fitted
to that mean, which smooths away what is left of the specimens.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import legendre

from fusion import Floats
from fusion_plugins.steps.corrections.bands import real_values

if TYPE_CHECKING:
    from xarray import DataArray

BLOCKS = 16
"""An image is summarised by this many blocks along each side."""


def block_means(band: DataArray) -> Floats:
    """Return a band's mean in each block, over its mean. NaN stands for unknown."""
    pixels = real_values(band).reshape(-1, *band.shape[-2:])
    finite = np.isfinite(pixels)
    down, across = map(_members, band.shape[-2:])
    sums, counts = (
        down @ each.sum(axis=0, dtype=float) @ across.T
        for each in (np.where(finite, pixels, 0), finite)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = sums.sum() / counts.sum()
        return np.asarray(sums / counts / (mean if mean > 0 else np.nan))


def fit_field(blocks: Sequence[Floats], shape: Sequence[int], degree: int) -> list[float]:
    """Return the Legendre coefficients of the illumination, from the `block_means` of images."""
    counts = np.isfinite(blocks).sum(axis=0)
    mean = np.nansum(blocks, axis=0) / np.maximum(counts, 1)
    # Each polynomial is averaged over the blocks, just as the images were.
    down, across = (
        _members(n) @ _polynomials(n, degree) / np.maximum(_members(n).sum(1, keepdims=True), 1)
        for n in shape
    )
    terms = np.stack([np.outer(down[:, i], across[:, j]) for i, j in _powers(degree)], axis=-1)
    coefficients = np.linalg.lstsq(terms[counts > 0], mean[counts > 0])[0]
    return [round(each, 5) for each in coefficients.tolist()]


def field_of(coefficients: Sequence[float], shape: Sequence[int], degree: int) -> Floats:
    """Return the illumination in every pixel."""
    table = np.zeros((degree + 1, degree + 1))
    table[*np.transpose(_powers(degree))] = coefficients
    return np.asarray(_polynomials(shape[0], degree) @ table @ _polynomials(shape[1], degree).T)


def count_terms(degree: int) -> int:
    return len(_powers(degree))


def _powers(degree: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]


def _polynomials(length: int, degree: int) -> Floats:
    return np.asarray(legendre.legvander((2 * np.arange(length) + 1) / length - 1, degree))


def _members(length: int) -> Floats:
    """Return a (blocks, pixels) matrix that is 1 where a pixel lies in a block."""
    return np.asarray(np.arange(length) * BLOCKS // length == np.arange(BLOCKS)[:, None], float)
