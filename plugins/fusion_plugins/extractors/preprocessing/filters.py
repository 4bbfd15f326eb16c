"""Makes wavelet and Laplacian-of-Gaussian images, under PyRadiomics' names."""

import math
from collections.abc import Iterator
from itertools import chain, product

import numpy as np

from fusion import Region
from fusion_plugins.extractors.preprocessing import recursive_gaussian
from fusion_plugins.imaging.masks import extent
from fusion_plugins.imaging.pixels import usable
from fusion_plugins.steps.filters.base import window_around
from fusion_plugins.steps.filters.wavelet import Wavelet

SHORTEST_AXIS = 4
"""ITK's recursive Gaussian needs this many pixels."""


def log_name(sigma: float) -> str:
    return f"log-sigma-{sigma}-mm-3D".replace(".", "-")


def laplacian_of_gaussian(region: Region, sigma: float) -> Region | None:
    """Return the scale-normalised Laplacian of Gaussian, or None if the image is too small.

    `sigma` is in physical units.
    """
    needed = np.maximum(np.ceil(sigma / np.array(region.spacing)) + 1, SHORTEST_AXIS)
    if (region.image.shape < needed).any():
        return None
    reaches = [math.ceil(recursive_gaussian.REACH * sigma / size) + 4 for size in region.spacing]
    pixels, box, mask = window_around(region, reaches)
    filtered = recursive_gaussian.laplacian(pixels, region.spacing, sigma, box)
    return Region.of(filtered, mask, region.spacing)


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
    box, window, inside = [], [], []
    for start, stop, length in zip(*extent(region.mask), region.mask.shape, strict=True):
        # Pixels out of the filter's reach change nothing, unless it wraps round the image.
        first, end = start - reach, stop + reach
        if first < 0 or end >= length:
            first, end = 0, length
        box.append(slice(start, stop))
        window.append(slice(first, end + (end - first) % 2))
        inside.append(slice(start - first, stop - first))
    pixels = region.image[tuple(window)]
    missing = [(0, length % 2) for length in pixels.shape]
    pixels = usable(np.pad(pixels, missing, "wrap"), region.padded)
    # PyWavelets, which PyRadiomics calls, works in float32 only on images of that type.
    pixels = pixels.astype(pixels.dtype if pixels.dtype == np.float32 else float, copy=False)
    bands = Wavelet(wavelet=wavelet, padding="periodic", by_slice=axes < pixels.ndim)
    responses = bands.respond(pixels, region.spacing, tuple(inside))
    smooth = next(responses)
    mask = np.ascontiguousarray(region.mask[tuple(box)])
    for band in chain(responses, [smooth]):
        yield Region.of(band, mask, region.spacing)
