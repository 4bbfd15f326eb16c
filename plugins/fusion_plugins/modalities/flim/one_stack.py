"""The Python call for one stack of decays."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fusion import InputError, Modality, as_image, create, read_image

if TYPE_CHECKING:
    from xarray import Dataset


def lifetime_maps(
    decays: str | os.PathLike[str] | ArrayLike, *, axis: int = 0, **settings: Any
) -> Dataset:
    """Return the channels that the modality `flim` makes of one stack of decays.

    Parameters
    ----------
    decays : str, path-like or array-like
        A file, an image from `fusion.read_image`, or an array of photon counts with 3 or 4 axes.
    axis : int
        The axis of the time bins, for an array that does not name one `decay`.
    **settings
        Those of the modality, such as `period` in ns, `irf` and `threshold`.

    Returns
    -------
    xarray.Dataset
        `lifetime` in ns, `bound_fraction`, `phasor_g`, `phasor_s` and `photons`. If the file has
        several detectors, the names begin with `ch1_`, `ch2_` and so on.
    """
    from xarray import DataArray, Dataset

    if isinstance(decays, str | os.PathLike):
        image = read_image(decays, decays=True)
    elif isinstance(decays, DataArray) and "decay" in decays.dims:
        image = decays
    elif (counts := np.asarray(decays)).ndim in (3, 4):
        image = as_image(np.moveaxis(counts, axis, 0), ["decay", *"zyx"[1 - counts.ndim :]])
    else:
        raise InputError(f"The decays have the shape {counts.shape}. Give them as (bins, y, x).")
    bands = {"decays": image}
    if "channel" in image.dims:
        numbers = image.coords.get("channel", np.arange(image.sizes["channel"]) + 1)
        names = (f"ch{number}" for number in np.asarray(numbers))
        bands = {name: image.isel(channel=at, drop=True) for at, name in enumerate(names)}
    channels = create(Modality, "flim", **settings).channels(bands)
    if not any(
        name.endswith("lifetime") and each.notnull().any() for name, each in channels.items()
    ):
        raise InputError(
            "No pixel has a lifetime, because the counts do not decay or are too few. Check "
            "`axis`, the axis of the time bins, and `threshold`."
        )
    for each in channels.values():
        each.attrs.pop("ratio_everywhere", None)
    return Dataset(dict(channels))
