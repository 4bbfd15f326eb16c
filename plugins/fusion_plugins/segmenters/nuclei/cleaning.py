"""Removes what the instrument added to an image: padding, hot pixels, scan lines and slopes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.distances import nearest_objects
from fusion_plugins.segmenters.nuclei.filters import Stack, blur, shrink
from fusion_plugins.segmenters.nuclei.lighting import remove_slope
from fusion_plugins.segmenters.nuclei.quantiles import quantile, robust_sd, sample

HOT = 6
"""A hot pixel exceeds its neighbours by this many SDs of the noise."""
SEGMENTS = 24
"""A line is compared with the next in this many parts."""
THIN = 8
"""A stripe of up to this many lines is replaced by its neighbours."""


def measured_pixels(stack: NDArray[Any]) -> Mask:
    """Return the pixels that are neither missing nor zeros that pad the field of view.

    Zeros may also be a background. Padding surrounds a single field that holds hardly any zeros,
    and that is a rectangle or reaches across the image.
    """
    from scipy.ndimage import binary_fill_holes, find_objects, label

    finite: Mask = np.isfinite(stack)
    field = (stack != 0).any(axis=0)
    if field[[0, 0, -1, -1], [0, -1, 0, -1]].all() or not 0.05 < field.mean() < 0.995:
        return finite
    parts, _ = label(field)
    sizes = np.bincount(parts.ravel())[1:]
    if sizes.max() < 0.99 * sizes.sum():
        return finite
    box = find_objects(parts)[sizes.argmax()]
    filled = binary_fill_holes(field)
    spans = np.equal(field[box].shape, field.shape).any()
    inner = stack[len(stack) // 2][filled]
    if (spans or filled[box].all()) and np.mean(inner == 0) < 0.02 and np.ptp(inner) != 0:
        finite &= filled
    return finite


def clean(pixels: NDArray[Any], measured: Mask) -> tuple[Stack, float]:
    """Return a stack as floats near 0, with its gaps filled and its artefacts removed.

    The second value is the intensity that 1 now stands for.
    """
    whole = measured.all()
    values = pixels if whole else pixels[measured]
    low, high = float(values.min()), float(values.max())
    origin = np.float64(quantile(sample(values), 0.5))
    with np.errstate(invalid="ignore", over="ignore"):
        stack = ((pixels - origin) / (high - low or 1)).astype(np.float32, order="C")
    if not whole:
        stack[~measured] = 0
    if min(stack.shape[1:]) > 2:
        twists = np.abs(sample(twists_of(stack[:: 1 + len(stack) // 4])))
        noise = robust_sd(twists) or (twists[twists > 0].min() if twists.any() else 0)
        _replace_hot_pixels(stack.copy(), HOT * float(noise), stack)
    if not whole:
        sigmas = np.array([0, 2.0, 2.0])
        near = blur(stack * measured, sigmas) / blur(measured.astype("f4"), sigmas).clip(1e-6)
        stack = np.where(measured, stack, nearest_objects(near, measured, (1, 1, 1)))
    _level_stripes(stack)
    _level_stripes(stack.swapaxes(1, 2))
    remove_slope(stack)
    return stack, high - low or 1


def noise_of(stack: Stack) -> float:
    """Return the SD of independent noise in a stack's noisier parts, however few its photons."""
    if min(stack.shape[1:]) < 2:
        return 0
    twists = twists_of(stack[:: 1 + len(stack) // 8])
    if twists.size < 2000:
        return robust_sd(twists)
    return float(np.sqrt(quantile(shrink(twists**2, (1, 8, 8)), 0.6)))


def twists_of(stack: Stack) -> Stack:
    """Return mixed differences over squares of 4 pixels, which cancel slopes and keep the noise."""
    rows, columns = (length // 2 * 2 for length in stack.shape[1:])
    down = stack[:, 1:rows:2] - stack[:, :rows:2]
    return np.asarray((down[..., 1:columns:2] - down[..., :columns:2]) / 2, np.float32)


@kernel
def _replace_hot_pixels(stack: Stack, excess: float, cleaned: Stack) -> None:
    """Lower each pixel that towers over all its neighbours but one, which may be hot too."""
    slices, rows, columns = stack.shape
    for z in range(slices):
        for y in range(rows):
            above, below = stack[z, abs(y - 1)], stack[z, y + 1 if y + 1 < rows else y - 1]
            for x in range(columns):
                value = stack[z, y, x]
                if value - min(above[x], below[x]) <= excess:
                    continue
                first, second, lowest = -np.inf, -np.inf, np.inf
                for v in range(max(y - 1, 0), min(y + 2, rows)):
                    for u in range(max(x - 1, 0), min(x + 2, columns)):
                        if v != y or u != x:
                            other = stack[z, v, u]
                            first, second = max(first, other), max(second, min(first, other))
                            lowest = min(lowest, other)
                if value - second > excess + second - lowest:
                    cleaned[z, y, x] = second


def _level_stripes(stack: Stack) -> None:
    """Remove, in place, the steps in brightness that a scanner leaves along whole rows.

    No row of round objects is brighter than the next row all along its length.
    """
    _, rows, columns = stack.shape
    if columns < 2 * SEGMENTS or rows < 2 * THIN:
        return
    starts = np.linspace(0, columns, SEGMENTS, endpoint=False).astype(int)
    parts = np.add.reduceat(stack.mean(axis=0), starts, axis=1) / np.diff(starts, append=columns)
    changes = np.sort(np.diff(parts, axis=0), axis=1)
    steps = changes[:, SEGMENTS // 2]
    # Seven eighths of the row must change by at least a quarter as much as its median does.
    weakest = np.where(steps > 0, changes[:, SEGMENTS // 8], -changes[:, -1 - SEGMENTS // 8])
    is_step = (weakest > np.abs(steps) / 4) & (np.abs(steps) > 4 * quantile(np.abs(changes), 0.5))
    if not is_step.any():
        return
    # Small nuclei in a regular row brighten every part of it, but not the pixels between them.
    by_pixel = np.diff(stack.mean(axis=0), axis=0) * np.sign(steps)[:, None]
    least = np.quantile(by_pixel, 1 / 8, axis=1)
    is_step &= least - min(np.median(least), 0) > np.abs(steps) / 4
    stack[:, 1:] -= np.cumsum(steps * is_step, dtype=np.float32)[:, None]
    bands = np.r_[0, np.cumsum(is_step)]
    wide = np.bincount(bands)[bands] > THIN
    if wide.mean() > 0.5:
        thin, nearest = np.flatnonzero(~wide), nearest_objects(np.arange(rows), wide, (1,))[~wide]
        mirrored = (2 * nearest - thin).clip(0, rows - 1)
        stack[:, thin] = stack[:, np.where(wide[mirrored], mirrored, nearest)]
