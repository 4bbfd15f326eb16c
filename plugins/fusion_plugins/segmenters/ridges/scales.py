"""Smooths a plane ever more, and measures the noise that is left at each scale."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.imaging.compiled import summing_kernel

Plane = NDArray[np.float32]

LARGEST = 1 / 8
"""The largest sigma, as a share of the plane's shorter side. It suits vessels thrice as wide."""
SMALL_PLANE = 16
"""In a narrow plane, sigma still goes up to this many pixels, or a quarter of the shorter side."""
MEDIAN_TO_SD = 3
"""In Gaussian noise, a second derivative's SD over the median size of the lesser curvature."""
STREAKS = 3
"""The most by which scan lines are taken to raise the noise."""
NEARBY = 15
"""The side of the square that gives the local noise, in every other sample: about 20 sigmas."""
LUMPY = 2
"""A texture curves this many times as much as the grain. In white noise the ratio is 0.87."""
ROUNDING = 1e-6
"""Curvatures under this share of the image's range are those of a blank area."""
WHITE_NOISE = math.sqrt(3 / (16 * math.pi))
"""The SD of a second derivative at a sigma of 1, in white noise whose own SD is 1."""
ROW_NOISE = math.sqrt(3 / (8 * math.sqrt(math.pi)))
"""The same, in noise that is constant along each row."""


@dataclass(frozen=True)
class Scale:
    """A plane after smoothing by `sigma` pixels, sampled at every `step`-th pixel."""

    sigma: float
    step: int
    image: Plane
    inside: Mask
    """Which samples lie in the image's region."""
    noise: Plane
    """At every other sample, the SD of the background's curvature, multiplied by sigma squared."""
    streaks: float
    """How many times larger that noise is across the rows, as scan lines make it."""
    bands: float
    """The noise that is added across the rows where each whole row has an offset of its own."""
    grain: float
    """The SD that the noise of independent pixels still has in `image`."""

    @property
    def is_lumpy(self) -> bool:
        """Whether the background has a texture at this scale, which outweighs the pixels' noise."""
        return bool(self.noise.mean() > LUMPY * self.grain)


def scales_of(plane: Plane, inside: Mask) -> list[Scale]:
    """Return the scales from a sigma of 1 upwards, with two for each doubling."""
    from scipy.ndimage import gaussian_filter

    side, least = min(plane.shape), ROUNDING * float(np.ptp(plane))
    largest = max(LARGEST * side, min(SMALL_PLANE, side / 4))
    white = _white_noise(plane, inside)
    bands = 2 * ROW_NOISE * _row_noise(plane)  # Twice, since a row is as long as any vessel.
    scales: list[Scale] = []
    image, step, last = plane, 1, 0.0
    while (sigma := 2 ** (len(scales) / 2)) <= largest:
        image = gaussian_filter(image, math.sqrt(sigma**2 - last**2) / step, mode="nearest")
        if sigma > 2 * step:
            image, step = image[::2, ::2].copy(), 2 * step
        real = inside[::step, ::step]
        noise = _noise(image, real[::2, ::2], least) * np.float32((sigma / step) ** 2)
        noise = np.maximum(noise, max(WHITE_NOISE * white / sigma, least))
        streaks = _streaks(image, least) if step == 1 else 1
        grain = white / (2 * math.sqrt(math.pi) * sigma)
        lines = bands / math.sqrt(sigma)
        scales.append(Scale(sigma, step, image, real, noise, streaks, lines, grain))
        last = sigma
    return scales


def _white_noise(plane: Plane, inside: Mask) -> float:
    """Return the SD of independent pixels. Unlike a median, it also holds for sparse photons."""
    twists = np.diff(np.diff(plane, axis=0), axis=1)[inside[1:, 1:]]
    return math.sqrt(np.square(twists).sum(dtype=float) / max(twists.size, 1)) / 2


def _row_noise(plane: Plane) -> float:
    """Return the SD of the rows' offsets, from the calmest quarter of their second differences."""
    bends = np.abs(np.diff(plane.mean(axis=1), 2))
    return float(np.quantile(bends, 0.25) / (0.32 * math.sqrt(6))) if bends.size else 0


def _streaks(image: Plane, least: float) -> float:
    """Compare the usual curvature down the columns with that along the rows."""
    down, across = (np.abs(np.diff(each[:, ::5], 2, axis=0)) for each in (image, image.T))
    varying = [each[each > least] for each in (down, across)]
    if not all(map(len, varying)):
        return 1
    return float(np.clip(np.median(varying[0]) / np.median(varying[1]), 1, STREAKS))


def _noise(image: Plane, inside: Mask, least: float) -> Plane:
    """Estimate the noise from the lesser curvature, to which neither a tube nor an edge adds.

    So a background's own texture counts as noise, and even crowded vessels hardly do. The estimate
    is the geometric mean of the whole plane's, which is precise, and the local one.
    """
    from scipy.ndimage import uniform_filter

    lesser = _lesser_curvature(image)
    varies = inside & (lesser > least)
    if not varies.any():
        return np.zeros_like(lesser)
    values = lesser[varies]
    usual = np.median(values[:: values.size // 50_000 | 1])
    lesser = np.where(varies, np.minimum(lesser, 4 * usual), usual)
    local = uniform_filter(lesser, NEARBY) / lesser.mean()
    return np.asarray(MEDIAN_TO_SD * usual * np.sqrt(local), np.float32)


@summing_kernel
def _lesser_curvature(image: Plane) -> Plane:
    height, width = image.shape
    lesser = np.zeros_like(image[::2, ::2])
    for y in range(2, height - 1, 2):
        for x in range(2, width - 1, 2):
            mean, spread, _, _ = curvatures(image, y - 1, y, y + 1, x - 1, x, x + 1)
            lesser[y // 2, x // 2] = abs(abs(mean) - spread)
    return lesser


@summing_kernel
def curvatures(
    image: Plane, up: int, y: int, down: int, left: int, x: int, right: int
) -> tuple[float, float, float, float]:
    """Return the mean of the Hessian's eigenvalues, half their distance, (yy - xx) / 2 and xy."""
    yy = image[up, x] + image[down, x] - 2.0 * image[y, x]
    xx = image[y, left] + image[y, right] - 2.0 * image[y, x]
    xy = (image[down, right] + image[up, left] - image[up, right] - image[down, left]) / 4
    return (yy + xx) / 2, math.sqrt(xy * xy + (yy - xx) ** 2 / 4), (yy - xx) / 2, xy
