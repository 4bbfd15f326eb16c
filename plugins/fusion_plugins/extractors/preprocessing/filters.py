"""Makes wavelet and Laplacian-of-Gaussian images, under PyRadiomics' names."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fusion import Region
from fusion_plugins.imaging.masks import extent
from fusion_plugins.imaging.pixels import through, usable

SHORTEST_AXIS = 4
"""ITK's recursive Gaussian needs this many pixels."""


def log_name(sigma: float) -> str:
    return f"log-sigma-{sigma}-mm-3D".replace(".", "-")


def laplacian_of_gaussian(region: Region, sigma: float) -> Region | None:
    """Return the scale-normalised Laplacian of Gaussian, or None if the image is too small.

    `sigma` is in physical units.
    """
    import SimpleITK

    needed = np.maximum(np.ceil(sigma / np.array(region.spacing)) + 1, SHORTEST_AXIS)
    if (region.image.shape < needed).any():
        return None
    laplacian = SimpleITK.LaplacianRecursiveGaussianImageFilter()
    laplacian.SetNormalizeAcrossScale(True)
    laplacian.SetSigma(sigma)
    filtered = through(laplacian, usable(region.image, region.padded), region.spacing)
    return Region.of(filtered, region.mask, region.spacing)


def wavelet_names(axes: int) -> list[str]:
    """Return the bands' names, with L (low-pass) or H (high-pass) for each axis, x first."""
    smooth, *details = (f"wavelet-{''.join(band)}" for band in product("LH", repeat=axes))
    return [*details, smooth]


def wavelet_bands(region: Region, wavelet: str, axes: int) -> Iterator[Region]:
    """Yield the bands of one undecimated level over the last `axes` axes, as in `wavelet_names`.

    The image is periodic, and an axis of odd length first gains a copy of its first pixel.
    """
    import pywt

    reach = pywt.Wavelet(wavelet).dec_len
    window, inside = [], []
    for start, stop, length in zip(*extent(region.mask), region.mask.shape, strict=True):
        # Pixels out of the filter's reach change nothing, unless it wraps round the image.
        first, end = start - reach, stop + reach
        if first < 0 or end >= length:
            first, end = 0, length
        window.append(np.arange(first, end + (end - first) % 2) % length)
        inside.append((start, stop, first))
    box = tuple(slice(start - first, stop - first) for start, stop, first in inside)
    pixels = usable(region.image[np.ix_(*window)], region.padded)
    mask = region.mask[np.ix_(*window)][box]
    order = [pixels.ndim - 1 - axis for axis in range(axes)]
    (bands,) = pywt.swtn(pixels, wavelet, level=1, axes=order)
    for name in wavelet_names(axes):
        key = name.removeprefix("wavelet-").replace("L", "a").replace("H", "d")
        yield Region.of(bands[key][box], mask, region.spacing)
