"""Makes wavelet and Laplacian-of-Gaussian images, under PyRadiomics' names."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain, product
from typing import Any

import numpy as np

from fusion import Region
from fusion_plugins.extractors.preprocessing import recursive_gaussian
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.masks import extent
from fusion_plugins.imaging.pixels import usable
from fusion_plugins.steps.filters.base import window_around
from fusion_plugins.steps.filters.convolution import Pixels, Taps, convolve
from fusion_plugins.steps.filters.rotations import separable_responses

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
    pixels = np.require(
        pixels, np.float32 if pixels.dtype == np.float32 else float, ["C", "A", "W"]
    )
    kernels = _wavelet_kernels(wavelet, pixels.dtype)

    def along(source: Pixels, axis: int, letter: str) -> Pixels:
        # The later passes run along other axes, so they need only the box's part of this one.
        out = convolve(source, axis, Taps.of(kernels[letter]), "periodic", inside[axis])
        blocks = math.prod(source.shape[:axis])
        lines, made = (each.reshape(blocks, each.shape[axis], -1) for each in (source, out))
        _redo_last_lines(lines, kernels[letter], int(inside[axis].start), made)
        return out

    mask = np.ascontiguousarray(region.mask[tuple(box)])
    slices = pixels[tuple(inside[:-axes])]  # By slice, those outside the box are not read.
    responses = separable_responses(slices, product("LH", repeat=axes), along)
    smooth = next(responses)
    for _, band in chain(responses, [smooth]):
        yield Region.of(band, mask, region.spacing)


@cache
def _wavelet_kernels(wavelet: str, dtype: np.dtype[Any]) -> dict[str, Pixels]:
    """Return the kernels L and H as PyWavelets rounds them for this type, from its impulse
    response.
    """
    import pywt

    length = pywt.Wavelet(wavelet).dec_len
    ((low, high),) = pywt.swt(np.eye(1, 2 * length, length // 2, dtype)[0], wavelet, level=1)
    return {"L": low[:length], "H": high[:length]}


@kernel
def _redo_last_lines(source: Pixels, weights: Pixels, start: int, out: Pixels) -> None:
    """Take the sums that wrap round the end of the middle axis again, in PyWavelets' order.

    It starts at the edge and works outwards. A last digit can move a pixel to another grey level.
    `out` has the lines from `start` on.
    """
    blocks, length, width = source.shape
    half = len(weights) // 2
    for line in range(max(length - half + 1, start), start + out.shape[1]):
        beyond, to = line + half - length, line - start
        for step in range(len(weights)):
            tap = beyond - step if step <= beyond else step
            weight, read = weights[tap], (line + half - tap) % length
            for block in range(blocks):
                for i in range(width):
                    term = weight * source[block, read, i]
                    out[block, to, i] = out[block, to, i] + term if step else term
