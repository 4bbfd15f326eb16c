"""Sorts pixels into populations whose decays differ clearly, such as cells and red blood cells."""

import numpy as np
from numpy.typing import NDArray

from fusion import Integers, Mask

MOST_POPULATIONS = 4
LEAST_SHARE, FEWEST_PHOTONS = 0.01, 5000
"""A population has at least this share of the photons, and this many."""
APART = 0.2
"""The least distance between the phasors of two populations."""
STEPS = 40


def find_populations(
    sums: NDArray[np.float32], photons: NDArray[np.float32], inside: Mask
) -> Integers:
    """Return each pixel's population, from 0.

    `sums` is (..., 3): each pixel's binned photons, and their sums of the cosine and the sine.
    Populations are the peaks in the phasor plot of the pixels `inside`, weighted by `photons`.
    """
    pooled = np.maximum(sums[..., 0], 1)
    phasors = (sums[..., 1] + 1j * sums[..., 2]) / pooled
    points, weights = phasors[inside], np.maximum(photons[inside], 0).astype(float)
    # Noise alone must not split a population, or each half would have a distorted decay.
    reaches = np.maximum(APART, 4 / np.sqrt(pooled[inside]))
    least = max(LEAST_SHARE * weights.sum(), FEWEST_PHOTONS)
    centres: list[complex] = []
    while len(centres) < MOST_POPULATIONS and weights.sum() >= least:
        counts, g, s = np.histogram2d(
            points.real, points.imag, STEPS, [[-1, 1], [-1, 1]], weights=weights
        )
        row, column = np.unravel_index(counts.argmax(), counts.shape)
        peak = complex(g[row] + 1 / STEPS, s[column] + 1 / STEPS)
        near = weights * (abs(points - peak) < APART / 2)
        if near.sum() < least:
            break
        centres.append(complex(np.average(points, weights=near)))
        weights = weights * (abs(points - centres[-1]) > reaches)
    return np.argmin([abs(phasors - centre) for centre in centres or [0]], axis=0)  # type: ignore[no-any-return]
