"""Multiplies an image's spectrum by transfer functions, and transforms it back.

A periodic filter must take the image at its own size, and an FFT is slow for lengths with a large
prime factor. For a volume of such lengths, products with matrices of cosines and sines are faster.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.steps.filters.convolution import Pixels

_LONGEST = 256
"""The longest axis for which the matrices are used. Their cost for each voxel grows with it."""
_ROW = _LONGEST // 2 + 1


def apply_transfers(
    pixels: Pixels, axes: int, transfers: Iterable[NDArray[Any]], highest: float = 1
) -> Iterator[Pixels]:
    """Yield the periodic response to each transfer function over the last `axes` axes.

    The functions are laid out as `rfftn` does it. They pass no frequency above `highest`, which is
    a share of the highest that the pixels can hold.
    """
    shape, along = pixels.shape[-axes:], range(-axes, 0)
    is_smooth = all(fft.next_fast_len(length, real=True) == length for length in shape)
    if axes < 3 or is_smooth or max(shape) > _LONGEST:
        spectrum = fft.rfftn(pixels, axes=along)
        for transfer in transfers:
            yield fft.irfftn(spectrum * transfer, shape, along, overwrite_x=True)
        return
    counts = [min(length // 2, math.ceil(highest * length / 2)) + 1 for length in shape]
    parts = pixels
    for length, count in zip(shape, counts, strict=True):
        parts = _analyse(parts.reshape(length, -1), count)
    parts = parts.reshape(2, counts[0], 2, counts[1], 2, counts[2])
    for transfer in transfers:
        response = np.empty_like(parts)
        _multiply(parts, transfer, response)
        for length, count in zip(shape[::-1], counts[::-1], strict=True):
            response = _synthesise(response.reshape(-1, 2, count), length)
        yield response.reshape(shape)


@lru_cache(maxsize=32)
def _waves(length: int, dtype: np.dtype[Any]) -> tuple[Pixels, Pixels]:
    """Return the matrices that give the cosines' and the sines' shares, and those that undo that.

    Their rows are the first half of an axis, and their columns the frequencies from 0 up.
    """
    half = np.arange(length // 2 + 1)
    turn = 2 * np.pi / length * np.arange(length)
    waves = np.array([np.cos(turn), np.sin(turn)]).take(np.outer(half, half) % length, axis=1)
    twins = np.where(2 * half % length, 2, 1)  # Place 0 and the middle are their own mirror images.
    return (waves * (twins[:, None] / 2)).astype(dtype), (waves * (twins / length)).astype(dtype)


def _analyse(lines: Pixels, count: int) -> Pixels:
    """Transform along the first axis, which comes last as `count` cosines and `count` sines.

    Cosines see only the sum of a place and its mirror image, and sines only their difference.
    That halves the work.
    """
    half = len(lines) // 2 + 1
    folded = np.empty((half, lines.shape[1]), lines.dtype)
    out = np.empty((lines.shape[1], 2, count), lines.dtype)
    for part, fold in enumerate((np.add, np.subtract)):
        fold(lines[0], lines[0], out=folded[0])
        fold(lines[1:half], lines[:-half:-1], out=folded[1:])
        np.matmul(folded.T, _waves(len(lines), lines.dtype)[0][part, :, :count], out=out[:, part])
    return out


def _synthesise(parts: Pixels, length: int) -> Pixels:
    """Undo `_analyse`."""
    half, waves = length // 2 + 1, _waves(length, parts.dtype)[1][:, :, : parts.shape[2]]
    out, paired = np.empty((length, len(parts)), parts.dtype), slice(1, (length + 1) // 2)
    np.matmul(waves[0], parts[:, 0].T, out=out[:half])
    odd = waves[1, paired] @ parts[:, 1].T
    np.subtract(out[paired], odd, out=out[: half - 1 : -1])
    out[paired] += odd
    return out


@kernel
def _multiply(parts: Pixels, transfer: NDArray[Any], out: Pixels) -> None:
    """Multiply a spectrum of cosines and sines along z, y and x by a transfer function.

    The eight shares of a triple of frequencies make four complex numbers: those of the waves that
    run up or down along z, and up or down along y.
    """
    # Writing the eight shares straight to `out` would prevent vector instructions.
    rows, quarter = np.empty(8 * _ROW, parts.dtype), parts.dtype.type(0.25)
    for z in range(parts.shape[1]):
        for y in range(parts.shape[3]):
            for x in range(parts.shape[5]):
                cos_cos = complex(parts[0, z, 0, y, 0, x], -parts[0, z, 0, y, 1, x])
                cos_sin = complex(parts[0, z, 1, y, 1, x], parts[0, z, 1, y, 0, x])
                sin_cos = complex(parts[1, z, 0, y, 1, x], parts[1, z, 0, y, 0, x])
                sin_sin = complex(-parts[1, z, 1, y, 0, x], parts[1, z, 1, y, 1, x])
                up_up = (cos_cos + sin_sin - (cos_sin + sin_cos)) * transfer[z, y, x]
                down_down = (cos_cos + sin_sin + (cos_sin + sin_cos)) * transfer[-z, -y, x]
                up_down = (cos_cos - sin_sin + (cos_sin - sin_cos)) * transfer[z, -y, x]
                down_up = (cos_cos - sin_sin - (cos_sin - sin_cos)) * transfer[-z, y, x]
                cos_cos = down_down + up_up + (up_down + down_up)
                sin_sin = down_down + up_up - (up_down + down_up)
                cos_sin = down_down - up_up + (up_down - down_up)
                sin_cos = down_down - up_up - (up_down - down_up)
                rows[x], rows[_ROW + x] = cos_cos.real, -cos_cos.imag
                rows[2 * _ROW + x], rows[3 * _ROW + x] = cos_sin.imag, cos_sin.real
                rows[4 * _ROW + x], rows[5 * _ROW + x] = sin_cos.imag, sin_cos.real
                rows[6 * _ROW + x], rows[7 * _ROW + x] = -sin_sin.real, sin_sin.imag
            for share in range(8):
                for x in range(parts.shape[5]):
                    out[share // 4, z, share // 2 % 2, y, share % 2, x] = (
                        rows[share * _ROW + x] * quarter
                    )
