"""Normalises an image, and narrows a mask to the intensities that are wanted."""

from dataclasses import replace

import numpy as np

from fusion import Region
from fusion_plugins.imaging.pixels import through, usable


def normalise(region: Region, scale: float) -> Region:
    """Give the whole image's finite pixels a mean of 0 and a standard deviation of `scale`.

    A constant image has no such form, so its region becomes empty.
    """
    import SimpleITK

    finite = np.isfinite(region.image)
    values = usable(region.image[finite])
    image = np.full(finite.shape, np.nan)
    if values.min() < values.max():
        image[finite] = through(SimpleITK.NormalizeImageFilter(), values[None], (1, 1))[0] * scale
    return replace(Region.of(image, region.mask, region.spacing), padded=region.padded)


def resegment(region: Region, limits: tuple[float, float] | None, sigmas: float | None) -> Region:
    """Keep the pixels within `limits`, then those of them within `sigmas` of their mean."""
    values = region.values
    kept = np.ones(len(values), bool)
    if limits:
        kept = (values >= limits[0]) & (values <= limits[1])
    if sigmas and kept.any():
        mean, deviation = values[kept].mean(dtype=float), values[kept].std(dtype=float)
        kept &= np.abs(values - mean) <= sigmas * deviation if deviation else True
    mask = region.mask.copy()
    mask[region.mask] = kept
    return replace(region, mask=mask)
