"""Convolves slices with complex kernels that each pass a narrow band, and pools the moduli.

Only the rows of a spectrum that a kernel passes are transformed back: along x by an FFT, and along
y by products with cosines and sines. The modulus ignores a shift of the spectrum, so the band may
be moved to frequency 0, where rows above and below it share those cosines and sines.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fusion import Integers
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.steps.filters.convolution import Pixels
from fusion_plugins.steps.filters.padding import Padding, padded_indices
from fusion_plugins.steps.filters.rotations import Pooling

_NEGLIGIBLE = 3e-6
"""Frequencies that a kernel passes more weakly than this, against its strongest, are dropped."""
_BATCH = 2**17
"""The number of pixels that are transformed together, so that they stay in the cache."""
_STRIP = 160
"""The most rows that are filtered together by a small kernel. The work for each grows with it."""


class _Band(NamedTuple):
    rows: Integers
    """The spectrum's rows from the band's centre upwards, and those from it downwards."""
    transfer: NDArray[Any]
    """The kernel's transfer function in those rows."""


def convolve_slices(
    slices: NDArray[Any],
    kernels: NDArray[np.complex128],
    padding: Padding,
    pooling: Pooling,
    box: tuple[slice, slice],
    out: Pixels,
) -> None:
    """Write to `out` the pooled modulus of each slice's responses within `box`."""
    reach_y, reach_x = (side // 2 for side in kernels.shape[1:])
    rows = padded_indices(slices.shape[1], reach_y, padding)[box[0].start :]
    columns = padded_indices(slices.shape[2], reach_x, padding)
    columns = columns[box[1].start : box[1].stop + 2 * reach_x]
    strip = math.ceil(out.shape[1] / math.ceil(out.shape[1] / max(_STRIP, 9 * reach_y)))
    shape = tuple(fft.next_fast_len(n, real=True) for n in (strip + 2 * reach_y, len(columns)))
    bands = _find_bands(kernels, shape, 2 * reach_y + (strip - 1) / 2, out.dtype)
    distances = np.arange((strip + 1) // 2) + (0 if strip % 2 else 0.5)
    phases = 2 * np.pi / shape[0] * np.outer(distances, np.arange(shape[0] // 2 + 1))
    waves = np.array([np.cos(phases), np.sin(phases)], out.dtype)
    flat_gain = getattr(np, pooling)(np.abs(kernels.sum(axis=(1, 2))))

    batch = max(_BATCH // math.prod(shape), 1)
    for top in range(0, out.shape[1], strip):
        top = min(top, out.shape[1] - strip)
        read = rows[top : top + strip + 2 * reach_y]
        for first in range(0, len(slices), batch):
            padded = _pad(slices[first : first + batch], read, columns, out.dtype)
            spectra = _transform(padded, shape)
            pooled = _pool_moduli(spectra, bands, waves, slice(2 * reach_x, len(columns)), pooling)
            target = out[first : first + batch, top : top + strip]
            target[:, : len(distances)] = pooled[:, 0, ::-1]
            target[:, -len(distances) :] = pooled[:, 1]
            # Rounding errors would give a flat slice a texture.
            for index in np.flatnonzero(np.ptp(padded[:, 0], axis=1) == 0):
                if not np.ptp(padded[index]):
                    target[index] = abs(padded[index, 0, 0]) * flat_gain


def _pad(part: NDArray[Any], rows: Integers, columns: Integers, dtype: np.dtype[Any]) -> Pixels:
    """Gather the pixels of some slices. The index -1 gives a 0."""
    first, end = max(rows.min(), 0), rows.max() + 1
    padded = part[:, first:end].astype(dtype, order="C").take(columns, axis=2)
    padded = padded.take((rows - first).clip(0), axis=1)
    padded[:, rows < 0] = padded[:, :, columns < 0] = 0
    return padded


def _transform(padded: Pixels, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return each slice's whole spectrum. Half of it is the mirror image of the other half."""
    half = fft.fft(fft.rfft(padded, shape[0], axis=1), shape[1], overwrite_x=True)
    spectra = np.empty((len(padded), *shape), half.dtype)
    spectra[:, : half.shape[1]] = half
    mirrored, rest = half[:, (shape[0] - 1) // 2 : 0 : -1], spectra[:, half.shape[1] :]
    rest[:, :, 0], rest[:, :, 1:] = mirrored[:, :, 0], mirrored[:, :, :0:-1]
    np.conjugate(rest, out=rest)
    return spectra


def _find_bands(
    kernels: NDArray[np.complex128], shape: tuple[int, ...], middle: float, dtype: np.dtype[Any]
) -> list[_Band]:
    """Return each kernel's band. Its response is shifted so that the row `middle` comes to 0."""
    height, width = shape
    bands = []
    for halfway in fft.fft(kernels, height, axis=1):
        strength = np.abs(halfway).max(axis=1)
        centre = strength.argmax()
        passed = np.flatnonzero(strength >= _NEGLIGIBLE * strength[centre])
        reach = np.abs((passed - centre + height // 2) % height - height // 2).max()
        offsets = np.outer([1, -1], np.arange(reach + 1))
        factors = np.exp(2j * np.pi / height * middle * offsets) / height
        factors[1, 2 * offsets[0] % height == 0] = 0  # These rows are in both halves.
        rows = (centre + offsets) % height
        shifted = (halfway[rows] * factors[..., None]).astype(np.result_type(dtype, np.complex64))
        bands.append(_Band(rows, fft.fft(shifted, width)))
    return bands


def _pool_moduli(
    spectra: NDArray[Any], bands: list[_Band], waves: Pixels, kept: slice, pooling: Pooling
) -> Pixels:
    """Return the pooled moduli below and above the middle row, as (slice, 2, distance, x)."""
    pooled = np.zeros((len(spectra), 2, waves.shape[1], kept.stop - kept.start), waves.dtype)
    for rows, transfer in bands:
        folded = np.empty((len(spectra), *transfer.shape), spectra.dtype)
        _fold_band(spectra, rows, transfer, folded)
        halfway = fft.ifft(folded, overwrite_x=True)[..., kept].view(waves.dtype)
        sums = waves[:, :, : rows.shape[1]] @ halfway
        flat = len(spectra), 2, -1
        _add_moduli(sums.reshape(flat), pooling == "max", pooled.reshape(flat))
    if pooling == "mean":
        pooled /= len(bands)
    return pooled


@kernel
def _fold_band(
    spectra: NDArray[Any], rows: Integers, transfer: NDArray[Any], out: NDArray[Any]
) -> None:
    """Write the sums and the differences of the filtered rows above and below a band's centre."""
    for index in range(len(spectra)):
        for offset in range(rows.shape[1]):
            upper, lower = spectra[index, rows[0, offset]], spectra[index, rows[1, offset]]
            for x in range(len(upper)):
                up, down = upper[x] * transfer[0, offset, x], lower[x] * transfer[1, offset, x]
                out[index, 0, offset, x], out[index, 1, offset, x] = up + down, up - down


@kernel
def _add_moduli(sums: Pixels, largest: bool, pooled: Pixels) -> None:
    """Pool |c - i s| and |c + i s|, where c and s are the sums over the cosines and the sines.

    `sums` holds real and imaginary parts by turns.
    """
    for index in range(len(pooled)):
        cosines, sines = sums[index, 0], sums[index, 1]
        below, above = pooled[index, 0], pooled[index, 1]
        for at in range(len(below)):
            real, imaginary = cosines[2 * at], cosines[2 * at + 1]
            turned_real, turned_imaginary = -sines[2 * at + 1], sines[2 * at]
            low = np.sqrt((real - turned_real) ** 2 + (imaginary - turned_imaginary) ** 2)
            high = np.sqrt((real + turned_real) ** 2 + (imaginary + turned_imaginary) ** 2)
            below[at] = max(below[at], low) if largest else below[at] + low
            above[at] = max(above[at], high) if largest else above[at] + high
