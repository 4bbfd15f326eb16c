"""Normalises the bands of a scan, and projects them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import MICROMETRES, InputError, Sample, Step, as_image, spacing_of
from fusion_plugins.imaging import contrast
from fusion_plugins.imaging.lengths import in_micrometres
from fusion_plugins.modalities.bands import check_grid

if TYPE_CHECKING:
    from xarray import DataArray

GREY, FLAT = "grey", "_2d"


class SkinProjection(Step):
    """Adds BAND_2d, each band's maximum along y as a share of its peak, and their mean, grey_2d.

    Depth, which is z in a volume, runs down their rows. A 2D band is a projection already.
    """

    threadsafe = True

    def apply(self, sample: Sample) -> Sample:
        if not sample.images:
            return sample
        check_grid(sample.images)
        flat = {name: _project(band) for name, band in sample.images.items()}
        first = next(iter(flat.values()))
        added = {name: first.copy(data=each) for name, each in normalise_bands(flat).items()}
        return replace(sample, images={**added, **sample.images})


def normalise_bands(bands: Mapping[str, DataArray]) -> dict[str, contrast.Unit]:
    """Scale each band to its peak and add their mean, under the names of their projections."""
    scaled = {name + FLAT: scaled_band(band.values) for name, band in bands.items()}
    return scaled | {GREY + FLAT: np.mean(list(scaled.values()), axis=0)}


def scaled_band(pixels: NDArray[Any]) -> contrast.Unit:
    """Scale a band from 0 to its peak. Negative and NaN pixels become 0."""
    return contrast.scaled(pixels, (0, float(pixels.max(where=np.isfinite(pixels), initial=0))))


def micrometres(image: DataArray) -> tuple[float, ...]:
    """Return the pixel size in micrometres, or refuse an image that states none."""
    if (unit := image.attrs.get("unit", "pixel")) not in MICROMETRES:
        raise InputError(
            "Skin is segmented in µm, and the file states no pixel size. Give `spacing`, as "
            "[z, y, x] or for a projection [depth, x], and its `unit`."
        )
    return in_micrometres(spacing_of(image), unit)


def _project(band: DataArray) -> DataArray:
    if band.ndim == 2:
        return band
    depth, _, width = spacing_of(band)
    pixels, unit = np.fmax.reduce(band.values, axis=1), band.attrs.get("unit", "pixel")
    return as_image(pixels, "yx", spacing={"y": depth, "x": width}, unit=unit)
