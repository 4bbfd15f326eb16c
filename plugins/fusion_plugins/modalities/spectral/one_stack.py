"""Unmixes one spectral stack from Python."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, InputError, Modality, as_image, create, read_image
from fusion_plugins.modalities.spectral.entry import Spectral

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class Components:
    """What `find_components` found."""

    axis: Floats
    """The rising wavenumbers of the spectra, or else the bands' positions from 1."""
    spectra: Floats
    """Each component's spectrum with its peak at 1, as (components, bands)."""
    maps: NDArray[np.float32]
    """Each component's amount in each pixel, as (components, ...)."""
    modality: Spectral
    """The modality with these components, whose `channels` unmixes further stacks alike."""


def find_components(
    stack: str | os.PathLike[str] | ArrayLike,
    components: int | None = None,
    *,
    wavenumbers: ArrayLike | None = None,
    band_axis: int | None = None,
    **settings: Any,
) -> Components:
    """Unmix one stack without references, as the modality `spectral` does a cohort.

    Parameters
    ----------
    stack : path, DataArray or array-like
        A file or a folder, an image from `read_image`, or an array of spectra.
    components : int, optional
        How many to find. By default, those that stand out from the noise.
    wavenumbers : array-like, optional
        Each band's wavenumber or wavelength, or those of the first and the last.
    band_axis : int, optional
        Where an array has its bands. By default it is the one axis that is as long as
        `wavenumbers`, or else the last of two axes and the first of more.
    **settings
        Further settings of `spectral`.
    """
    axis = None if wavenumbers is None else tuple(np.ravel(wavenumbers).tolist())
    modality = create(Modality, "spectral", components=components, wavenumbers=axis, **settings)
    assert isinstance(modality, Spectral)
    given: Any = read_image(stack, stack=True) if isinstance(stack, str | os.PathLike) else stack
    if "channel" in getattr(given, "dims", ()):
        image: DataArray = given.transpose("channel", ...)
        shape = image.shape[1:]
    else:
        values = np.asarray(given)
        if values.ndim < 2 or values.dtype.kind not in "iuf":
            raise InputError("Pass the spectra as an array of real numbers with two or more axes.")
        if band_axis is None and values.shape.count(len(axis or ())) == 1:
            band_axis = values.shape.index(len(axis or ()))
        values = np.moveaxis(values, int(values.ndim == 2) if band_axis is None else band_axis, 0)
        image = as_image(values.reshape(len(values), -1, values.shape[-1]), ["channel", "y", "x"])
        shape = values.shape[1:]
    fitted = modality.fitted_to({"stack": image})
    plain = fitted.model_copy(update={"method": "nmf", "phasor": False})
    maps = np.array([each.values for each in plain.channels({"stack": image}).values()])
    spectra = np.array(fitted.spectra)
    places = np.array(fitted.axis or range(1, spectra.shape[1] + 1), dtype=float)
    return Components(places, spectra, maps.reshape(-1, *shape), fitted)
