"""Compares each pixel with the background below it and with the nuclei around it."""

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.thresholds import signal_of
from fusion_plugins.segmenters.nuclei.filters import Stack, blur, dilate, enlarge, shrink
from fusion_plugins.segmenters.nuclei.quantiles import quantile, robust_sd, sample

OUTLINE = 0.4
"""A nucleus ends where it has fallen to this share of its height."""
FAINTEST = 0.25
"""Anything fainter than this share of the typical height is compared with that share instead."""
FINE, COARSE, MOST = 0.1, 0.2, 0.35
"""Sigmas in radii: for the outlines in images, for those in stacks and for the heights, and for all
in the noisiest images."""
SPECK = 0.25
"""A bright spot of up to this many radii does not set the local height of the nuclei."""
REACH = 0.9
"""The height of a nucleus holds for this many radii around it."""


def find_foreground(
    stack: Stack, radii: Floats, noise: float, typical: float | None
) -> tuple[Stack, Stack]:
    """Return a stack's smoothed height above the background, and its share of the nuclei nearby.

    `radii` are the nuclei's, in pixels. `typical` is their height, if it is known.
    """
    factors = np.maximum(radii // 3, 1).astype(int).tolist()
    coarse_radii = radii / factors
    coarse = blur(shrink(stack, factors), COARSE * coarse_radii)
    left = noise / np.sqrt(_averaged(np.array([COARSE]), radii, stack.shape)[0])
    background, typical, least = _background(coarse, coarse_radii, typical, left)

    sigma = _smoothing(radii, stack.shape, noise / typical)
    if sigma > COARSE:
        coarse = blur(coarse, np.sqrt(sigma**2 - COARSE**2) * coarse_radii)
    peaks = _peaks(coarse - background, coarse_radii, least)
    height = blur(stack, sigma * radii) - enlarge(background, factors, stack.shape)
    return height, np.minimum(height / enlarge(peaks, factors, stack.shape), np.float32(1))


def _background(
    stack: Stack, radii: Floats, typical: float | None, noise: float
) -> tuple[Stack, float, float]:
    """Return the mean between the nuclei, their typical height, and the least height of one.

    `noise` is the SD that smoothing has left of the pixels' independent noise.
    """
    factors = np.maximum(radii // 1.5, 1).astype(int).tolist()

    def local_mean(free: Mask, reach: float) -> Stack:
        weights = free + np.float32(1e-4)
        total, weight = (
            blur(shrink(each, factors), reach * radii / factors)
            for each in (stack * weights, weights)
        )
        return enlarge(total / weight, factors, stack.shape)

    height = stack - local_mean(np.ones(stack.shape, bool), 3)
    free, values = height <= 0, sample(height)
    # Sparse nuclei skew the heights upward. The less they do, the less of the image is background.
    skew = np.mean(values * values * values) / max(np.mean(values**2) ** 1.5, 1e-30)
    is_more_than_noise = values.std() > 1.5 * noise
    for _ in range(is_more_than_noise * (int(skew < 0.6) + int(skew < 0))):
        free &= stack <= local_mean(free, 3)
    for _ in range(2):
        background = local_mean(free, 1.5)
        height = stack - background
        # Nuclei only add, so what lies below the background shows its grain.
        values = sample(height)
        grain = robust_sd(values[sample(free)])
        clear = sample(height[height > min(max(3 * grain, 5 * noise), height.max() / 2)])
        if typical or not clear.size:
            usual = typical or 1
        else:
            usual = quantile(clear[signal_of(np.sqrt(clear), "otsu")], 0.5)
        least = max(FAINTEST * usual, min(5 * grain if is_more_than_noise else 10 * noise, usual))
        taken = height > 0.9 * OUTLINE * _peaks(height, radii, least)
        free = dilate(taken, FINE * radii) == 0
        if free.mean() < 0.05:
            free = ~taken
    return local_mean(free, 1.5), usual, least


def _peaks(height: Stack, radii: Floats, least: float) -> Stack:
    """Return the height of the brightest nucleus near each pixel, and at least `least`."""
    speck = np.round(SPECK * radii)
    opened = np.maximum(-dilate(-height, speck), 0.4 * height)
    return blur(dilate(opened, REACH * radii + speck), radii / 4).clip(least)


def _smoothing(radii: Floats, shape: tuple[int, ...], noise: float) -> float:
    """Return the least sigma, in radii, that brings the noise well below the nuclei's height."""
    sigmas = np.linspace(FINE if shape[0] == 1 else COARSE, MOST, 12)
    averaged = _averaged(sigmas, radii, shape)
    return float(sigmas[min(int(np.sum(noise / np.sqrt(averaged) > 0.1)), 11)])


def _averaged(sigmas: Floats, radii: Floats, shape: tuple[int, ...]) -> Floats:
    """Return how many independent pixels each Gaussian averages. The sigmas are in `radii`."""
    return np.asarray(np.clip(2 * np.sqrt(np.pi) * sigmas[:, None] * radii, 1, shape).prod(axis=1))


def fill_holes(mask: Mask, largest: float, bare: Mask | None = None) -> Mask:
    """Fill the holes of each slice that have at most `largest` pixels.

    A small hole that holds `bare` background is a gap between nuclei that touch, and stays.
    """
    from scipy.ndimage import label

    within_slices = np.zeros((3, 3, 3), bool)
    within_slices[1, 1, :] = within_slices[1, :, 1] = True
    holes = np.empty(mask.shape, np.intp)
    count = label(~mask, within_slices, output=holes)
    sizes = np.bincount(holes.ravel(), minlength=count + 1)
    filled = sizes <= largest
    if bare is not None:
        filled &= (sizes > largest / 2) | (np.bincount(holes[bare], minlength=count + 1) == 0)
    filled[holes[:, [0, -1]]] = filled[holes[:, :, [0, -1]]] = False
    filled[0] = True
    return np.asarray(filled[holes])
