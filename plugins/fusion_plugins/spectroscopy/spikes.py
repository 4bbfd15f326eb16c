"""Removes cosmic rays. What tells one from a narrow peak is that other spectra do not share it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.spectroscopy.subspace import Noise, Subspace, moments_of

FEWEST_BANDS = 20
"""With fewer bands, a spike cannot be told from a difference in composition."""
WIDEST = 4
"""The most bands that a spike is taken to cover."""
HEIGHT = 6
"""A spike's least height, in SDs of the noise."""
SUSPECT = 4.5
"""A spectrum is looked at closely if a residual is this many times their mean size."""
MOST_REPAIRS = 6
LONE = 0.2
"""A spectrum of more than this leverage has no say in what counts as a real peak."""


def without_spikes(spectra: NDArray[Any]) -> NDArray[np.float32]:
    """Return finite spectra without their spikes, with no components known beforehand."""
    cleaned = np.array(spectra, dtype=np.float32)
    if min(cleaned.shape) < FEWEST_BANDS:
        return cleaned
    bands = cleaned.shape[1]
    rough = _clip_lone_peaks(cleaned)
    moments, count = moments_of(rough), len(rough)
    for turn in range(3):
        signal = Subspace.of(moments, Noise(np.ones(bands)), np.empty((bands, 0)))
        shapes = signal.shapes[:, : signal.above_noise]
        # A spike that was missed gives a direction in which its spectrum stands nearly alone.
        squares = np.square(rough @ shapes.astype(np.float32))
        is_lone = squares @ (1 / np.maximum(squares.sum(axis=0), 1e-30)) > max(LONE, 30 / count)
        if turn == 2 or not is_lone.any():
            break
        moments -= moments_of(rough[is_lone]) * is_lone.sum() / count
        rough[is_lone] = 0
    repair_spikes(cleaned, shapes)
    return cleaned


def repair_spikes(spectra: NDArray[np.float32], basis: Floats) -> None:
    """Replace in place each value that stands far above what an orthonormal basis explains.

    A peak that the basis has is never clipped, however narrow it is.
    """
    if spectra.shape[1] < max(FEWEST_BANDS, 2 * basis.shape[1] + WIDEST):
        return
    shapes = basis.astype(np.float32)
    rows, suspected = np.arange(len(spectra)), spectra
    for _ in range(MOST_REPAIRS):
        residuals = suspected - (suspected @ shapes) @ shapes.T
        is_suspect = residuals.max(axis=1) > SUSPECT * np.abs(residuals).mean(axis=1)
        rows, residuals = rows[is_suspect], residuals[is_suspect]
        windows, excess = _tallest_spikes(residuals, basis)
        spectra[rows[:, None], windows] -= excess
        rows = rows[excess.any(axis=1)]
        if not len(suspected := spectra[rows]):
            break


def _tallest_spikes(residuals: NDArray[Any], basis: Floats) -> tuple[Integers, Floats]:
    """Return the bands around each row's highest residual, and the height of a spike in each.

    The fit is repeated without those bands, since a spike pulls it up and would pass for noise.
    """
    size, own = 2 * WIDEST - 1, np.arange(len(residuals))[:, None]
    first = np.clip(residuals.argmax(axis=1) - WIDEST + 1, 0, len(basis) - size)
    windows = first[:, None] + np.arange(size)
    starts, which = np.unique(first, return_inverse=True)
    near = basis[starts[:, None] + np.arange(size)]
    inverse = np.linalg.inv(1.001 * np.eye(size) - near @ near.transpose(0, 2, 1))[which]
    excess = np.einsum("rij,rj->ri", inverse, residuals[own, windows])
    left = residuals + np.einsum("ri,rik->rk", excess, near[which]) @ basis.T
    left[own, windows] = 0
    noise = 1.25 * np.abs(left).sum(axis=1, keepdims=True) / (len(basis) - size - basis.shape[1])
    errors = noise * np.sqrt(np.diagonal(inverse, axis1=1, axis2=2))
    is_spike = (excess > HEIGHT / 2 * errors) & (excess > HEIGHT * errors).any(axis=1)[:, None]
    return windows, np.where(is_spike, excess, 0)


def _clip_lone_peaks(spectra: NDArray[np.float32]) -> NDArray[np.float32]:
    """Flatten narrow peaks that are far taller than any which several spectra have in that band."""
    from scipy.ndimage import grey_opening

    under = grey_opening(spectra, size=(1, WIDEST + 1), mode="constant", cval=-np.inf)
    heights = spectra - under
    usual = np.median(heights[:: len(heights) // 500 + 1].max(axis=0))
    typical = np.quantile(heights[:: len(heights) // 500 + 1], 0.9, axis=0)
    # Spikes fall on all bands alike, so the usual band shows how many to expect in each.
    expected = np.median((heights > 4 * np.maximum(typical, 1e-6 * usual)).sum(axis=0))
    several = int(min(expected + 4 * expected**0.5 + 3, 0.05 * len(spectra) + 3))
    shared = np.partition(heights, -several, axis=0)[-several]
    return np.where(heights > 2.5 * shared, under + typical / 2, spectra).astype(np.float32)
