"""Smooths and ranks pictures, several times as fast as SciPy does.

Sums are taken in double precision and rounded once, so that their order does not show in the
result. A fit would magnify such a difference to a tenth of a pixel.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel, summing_kernel


def smooth(pixels: NDArray[Any], sigma: float | Floats, truncate: float = 4) -> NDArray[Any]:
    """Return what `scipy.ndimage.gaussian_filter` does, as float32."""
    out = np.ascontiguousarray(pixels, np.float32)
    for axis, spread in enumerate(np.broadcast_to(sigma, out.ndim)):
        radius, size = int(truncate * spread + 0.5), out.shape[axis]
        weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / spread) ** 2)
        weights = weights[radius:] / weights.sum()
        around = np.arange(-radius, size + radius) % (2 * size)
        reflected = np.minimum(around, 2 * size - 1 - around)
        if axis == out.ndim - 1:
            mixed = _along_rows(out.reshape(-1, size), reflected, weights)
        else:
            lines = out.reshape(-1, size, int(np.prod(out.shape[axis + 1 :])))
            mixed = _across_rows(lines, reflected, weights)
        out = mixed.reshape(out.shape)
    return out


@summing_kernel
def _along_rows(rows: NDArray[Any], source: NDArray[Any], weights: Floats) -> NDArray[Any]:
    """Filter each row, padded as `source` says, with symmetric weights given from the middle on."""
    out, padded, total = np.empty_like(rows), np.empty(len(source)), np.empty(rows.shape[1])
    radius = len(weights) - 1
    for y in range(len(rows)):
        for x in range(len(source)):
            padded[x] = rows[y, source[x]]
        total[:] = 0
        for tap in range(radius + 1):
            weight = weights[tap] if tap else weights[0] / 2
            before, after = padded[radius - tap :], padded[radius + tap :]
            for x in range(len(total)):
                total[x] += weight * (before[x] + after[x])
        for x in range(len(total)):
            out[y, x] = total[x]
    return out


@summing_kernel
def _across_rows(rows: NDArray[Any], source: NDArray[Any], weights: Floats) -> NDArray[Any]:
    """Filter along the middle one of three axes, as `_along_rows` does along the last."""
    out, total, radius = np.empty_like(rows), np.empty(rows.shape[2]), len(weights) - 1
    for z in range(rows.shape[0]):
        for y in range(rows.shape[1]):
            total[:] = 0
            for tap in range(radius + 1):
                weight = weights[tap] if tap else weights[0] / 2
                before, after = rows[z, source[y + radius - tap]], rows[z, source[y + radius + tap]]
                for x in range(len(total)):
                    total[x] += weight * (np.float64(before[x]) + np.float64(after[x]))
            for x in range(len(total)):
                out[z, y, x] = total[x]
    return out


def rank_shares(values: NDArray[Any]) -> NDArray[Any]:
    """Return the share of the values that lie below each, counting half of the equal ones."""
    keys = _sort_keys(np.add(values, 0, dtype=np.float32).view(np.int32))  # Adding makes -0 into 0.
    keys.sort()  # Sorting numbers is much faster than finding their order.
    return _shares(keys)


@kernel
def _sort_keys(bits: NDArray[Any]) -> NDArray[Any]:
    """Return integers that sort as the floats with these bits do, and end in their index."""
    keys = np.empty(len(bits), np.int64)
    for at in range(len(bits)):
        keys[at] = (np.int64(bits[at] ^ 0x7FFFFFFF if bits[at] < 0 else bits[at]) << 32) | at
    return keys


@kernel
def _shares(keys: NDArray[Any]) -> NDArray[Any]:
    out, first = np.empty(len(keys), np.float32), 0
    for end in range(1, len(keys) + 1):
        if end == len(keys) or keys[end] >> 32 != keys[first] >> 32:
            share = (first + end) / 2 / len(keys)
            for at in range(first, end):
                out[keys[at] & 0xFFFFFFFF] = share
            first = end
    return out


@summing_kernel
def moments(values: NDArray[Any], valid: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return the means and the covariances of (channel, pixel) values over the valid pixels."""
    count, channels = max(int(np.count_nonzero(valid)), 1), len(values)
    means, covariances = np.zeros(channels), np.zeros((channels, channels))
    for a in range(channels):
        total = 0.0
        for at in range(len(valid)):
            total += values[a, at] if valid[at] else 0.0
        means[a] = total / count
        for b in range(a + 1):
            total, ours, theirs = 0.0, means[a], means[b]
            for at in range(len(valid)):
                total += (values[a, at] - ours) * (values[b, at] - theirs) if valid[at] else 0.0
            covariances[a, b] = covariances[b, a] = total / count
    return means, covariances


@summing_kernel
def mix_channels(values: NDArray[Any], valid: Mask, means: Floats, weights: Floats) -> NDArray[Any]:
    """Return `weights` times the centred (channel, pixel) values, with zero where not valid."""
    out = np.empty((len(weights), len(valid)), np.float32)
    for start in range(0, len(valid), 1024):
        inside = valid[start : start + 1024]
        for a in range(len(weights)):
            total, mixed = np.zeros(len(inside)), out[a, start:]
            for b in range(len(values)):
                weight, mean, channel = weights[a, b], means[b], values[b, start:]
                for at in range(len(inside)):
                    total[at] += weight * (channel[at] - mean)
            for at in range(len(inside)):
                mixed[at] = total[at] if inside[at] else 0.0
    return out
