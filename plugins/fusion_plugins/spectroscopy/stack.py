"""One sample's spectra, in the order of their axis, worked on a few thousand at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat

from fusion import Floats, InputError, Integers, axis_in_names
from fusion_plugins.modalities.bands import check_grid
from fusion_plugins.spectroscopy.axis import describe, given_axis

if TYPE_CHECKING:
    from xarray import DataArray

Wavenumbers = tuple[FiniteFloat, ...] | Path | None
Spectra = NDArray[np.float32]
VALUES_AT_ONCE = 2**19
FEWEST_AT_ONCE = 1024


@dataclass(frozen=True)
class Stack:
    pixels: NDArray[Any]
    """The values as they were stored, as (bands, pixels)."""
    order: Integers
    """The stored bands that are used, by rising `axis`."""
    axis: Floats
    """Their wavenumbers or wavelengths, or else their positions from 1."""
    has_axis: bool
    names: list[str]
    grid: DataArray

    @classmethod
    def of(cls, bands: Mapping[str, DataArray], wavenumbers: Wavenumbers = None) -> Stack:
        """Take one image that has the dimension `channel`, or an image for each band."""
        (column, grid), *others = bands.items()
        if "channel" in grid.dims and not others:
            image = grid.transpose("channel", ...)
            values, grid = image.values, image.isel(channel=0, drop=True)
            has_names = "channel" in image.coords
            own = list(map(str, image["channel"].values if has_names else range(1, len(image) + 1)))
            axis = axis_in_names(own)
            names = [f"{column}_{name}" for name in own]
        else:
            check_grid(bands)
            values, names = np.stack([band.values for band in bands.values()]), list(bands)
            axis = axis_in_names(names)
        if len(values) < 2:
            raise InputError(
                f"{column} is one image, and no spectral stack. Give a file or a folder of bands, "
                "or list the columns that hold them in `bands`."
            )
        if wavenumbers:
            axis = given_axis(wavenumbers, len(values), axis)
        pixels = values.reshape(len(values), -1)
        places = np.arange(1.0, len(values) + 1) if axis is None else axis
        order = np.argsort(places)
        if pixels.dtype.kind == "f":  # A band that was never recorded must not spoil every pixel.
            is_empty = [np.isnan(band[0]) and np.isnan(band).all() for band in pixels]
            order = order[~np.array(is_empty)[order]] if len(order) - sum(is_empty) > 1 else order
        return cls(pixels, order, places[order], axis is not None, [names[n] for n in order], grid)

    def part(self, bands: slice) -> Stack:
        """Return the stack with only some of its bands."""
        return replace(
            self, order=self.order[bands], axis=self.axis[bands], names=self.names[bands]
        )

    def nearest_band(self, wavenumber: float) -> int:
        gaps = np.abs(self.axis - wavenumber)
        if gaps.min() > np.median(np.diff(self.axis)):
            raise InputError(
                f"None of the {describe(self.axis)} lies at {wavenumber:g}. Choose another, or "
                "give the bands their `wavenumbers`."
            )
        return int(gaps.argmin())

    def sample(self, count: int) -> Spectra:
        """Return up to `count` spectra from all over the image, always the same ones.

        Those that are incomplete, flat or saturated are passed over.
        """
        total = self.pixels.shape[1]
        tried = np.random.default_rng(0).choice(total, min(total, 3 * count), replace=False)
        found: list[Spectra] = []
        for part in np.array_split(tried, 3):
            stored = self.pixels[:, np.sort(part)][self.order]
            top = np.iinfo(stored.dtype).max if stored.dtype.kind in "iu" else np.inf
            lowest, highest = stored.min(axis=0), stored.max(axis=0)
            is_usable = (-np.inf < lowest) & (lowest < highest) & ((stored == top).sum(axis=0) < 2)
            found.append(stored.T[is_usable & (highest < np.inf)].astype(np.float32))
            if sum(map(len, found)) >= count:
                break
        spectra = np.concatenate(found)
        chosen = np.linspace(0, len(spectra) - 1, min(count, len(spectra))).astype(int)
        return np.asarray(spectra[chosen])

    def map_spectra(self, compute: Callable[[Spectra], NDArray[Any]], count: int) -> Spectra:
        """Return `count` images, which `compute` gives as (count, spectra) for any spectra.

        It may change the spectra that it is given. A pixel that is not finite in some band is NaN.
        """
        total = self.pixels.shape[1]
        images = np.full((count, total), np.nan, np.float32)
        parts = max(total // max(VALUES_AT_ONCE // len(self.order), FEWEST_AT_ONCE), 1)
        ends = np.linspace(0, total, parts + 1).astype(int)
        for part in map(slice, ends, ends[1:]):
            spectra = self.pixels[self.order, part].astype(np.float32, copy=False).T
            is_finite = np.isfinite(spectra.sum(axis=1))
            if is_finite.all():
                images[:, part] = compute(spectra)
            elif is_finite.any():
                images[:, part][:, is_finite] = compute(spectra[is_finite])
        return images.reshape(count, *self.grid.shape)
