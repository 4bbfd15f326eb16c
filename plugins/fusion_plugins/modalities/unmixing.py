"""Unmixes bands linearly, to find how much of each component's spectrum is in every pixel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, InputError

WORST_CONDITION = 1e5
"""The highest condition number of the normalised spectra. Beyond it, amounts are mostly noise."""
VALUES_AT_ONCE = 2**18


def unmix(bands: Sequence[NDArray[Any]], matrix: ArrayLike, nonnegative: bool = True) -> Floats:
    """Return each component's amount in each pixel, as (components, ...), by least squares.

    `matrix` holds the spectra as (bands, components). A pixel that is not finite in some band is
    NaN.

    >>> unmix(np.array([[5.0], [3.0]]), [[1, 1], [0, 1]], nonnegative=False).round(9).tolist()
    [[2.0], [3.0]]
    """
    spectra = np.asarray(matrix, dtype=float)
    _check(spectra, len(bands))
    lengths = np.linalg.norm(spectra, axis=0)
    spectra = spectra / lengths
    projection = spectra.T if nonnegative else np.linalg.pinv(spectra)
    flat = [np.ravel(band) for band in bands]
    amounts = np.empty((len(lengths), flat[0].size))
    step = VALUES_AT_ONCE // len(flat) + 1
    with np.errstate(invalid="ignore"):
        for start in range(0, flat[0].size, step):
            part = slice(start, start + step)
            amounts[:, part] = projection @ np.array([band[part] for band in flat], dtype=float)
    amounts[:, ~np.isfinite(amounts).all(axis=0)] = np.nan
    if nonnegative:
        from fusion_plugins.modalities.nnls import solve_pixels

        solve_pixels(spectra.T @ spectra, amounts)
    amounts /= lengths[:, None]
    return amounts.reshape(-1, *np.shape(bands[0]))


def _check(spectra: Floats, bands: int) -> None:
    if spectra.ndim != 2 or len(spectra) != bands:
        raise InputError(
            f"The reference spectra have {len(spectra)} points, and there are {bands} bands. Give "
            "a point for each band, or give both the spectra and the bands their wavenumbers."
        )
    if spectra.shape[1] > bands:
        raise InputError(
            f"{bands} bands cannot separate {spectra.shape[1]} components. "
            "Add bands within the spectra's range, or remove spectra."
        )
    lengths = np.linalg.norm(spectra, axis=0)
    usable = np.isfinite(lengths).all() and lengths.all()
    if not usable or np.linalg.cond(spectra / lengths) > WORST_CONDITION:
        raise InputError(
            "The components cannot be told apart: at these bands, one's spectrum is blank or a "
            "mixture of the others'. Correct or remove it."
        )
