"""Fits polynomial baselines under many spectra at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats

PEAK_WEIGHT = 0.002
"""The weight of a band that stands above the baseline. One that lies on it has the weight 1."""
ROUNDS = 25
ROWS_AT_ONCE = 512


def polynomials(axis: ArrayLike, degree: int) -> Floats:
    """Return an orthonormal basis of the polynomials up to a degree, as (bands, degree + 1)."""
    places = np.asarray(axis, dtype=float)
    if degree < 0:
        return np.empty((len(places), 0))
    scaled = 2 * (places - places.min()) / np.ptp(places) - 1
    return np.linalg.qr(np.polynomial.chebyshev.chebvander(scaled, degree))[0]


def without(spectra: NDArray[Any], basis: Floats) -> NDArray[Any]:
    """Take from each spectrum its projection on an orthonormal basis."""
    return np.asarray(spectra - (spectra @ basis) @ basis.T)


def noise_of_spectra(spectra: NDArray[Any]) -> Floats:
    """Estimate the SD of each spectrum's noise from its second differences, as (spectra, 1)."""
    steps = np.abs(np.diff(spectra, 2, axis=1))
    if not steps.size:
        return np.zeros((len(spectra), 1))
    middle = steps.shape[1] // 2
    return np.asarray(np.partition(steps, middle, axis=1)[:, [middle]] / (0.6745 * 6**0.5), float)


def baselines(spectra: ArrayLike, degree: int, axis: ArrayLike | None = None) -> Floats:
    """Return the polynomial that lies under the peaks of each spectrum, as (spectra, bands).

    It is an asymmetric least-squares fit, in which bands that stand more than twice the noise above
    the polynomial hardly count. So it runs through the middle of the noise.

    >>> float(baselines([[2, 2, 2, 9, 2, 2, 2, 2]], 0).round(1).max())
    2.0
    """
    rows = np.atleast_2d(np.asarray(spectra))
    basis = polynomials(np.arange(rows.shape[1]) if axis is None else axis, degree)
    return fit_under(rows, basis)


def fit_under(rows: NDArray[Any], basis: Floats) -> Floats:
    """Return the baselines that `baselines` would, from any orthonormal basis of curves."""
    found = np.zeros(rows.shape)
    for start in range(0, len(rows) if basis.size else 0, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        found[part] = _coefficients(rows[part].astype(float), basis) @ basis.T
    return found


def _coefficients(spectra: Floats, basis: Floats) -> Floats:
    size = basis.shape[1]
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    found, margins = spectra @ basis, 2 * noise_of_spectra(spectra)
    active, was_peak = np.arange(len(spectra)), np.zeros(spectra.shape, bool)
    for _ in range(ROUNDS):
        is_peak = spectra > found[active] @ basis.T + margins[active]
        changed = (is_peak != was_peak).any(axis=1)
        if not changed.any():
            break
        active, spectra, was_peak = active[changed], spectra[changed], is_peak[changed]
        weights = 1 - (1 - PEAK_WEIGHT) * was_peak
        normal = (weights @ products).reshape(-1, size, size)
        found[active] = np.linalg.solve(normal, ((weights * spectra) @ basis)[..., None])[..., 0]
    return found
