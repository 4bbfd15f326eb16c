"""Finds the nuclei of one stack, at a known size."""

from dataclasses import dataclass

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.segmenters.nuclei.cleaning import noise_of, twists_of
from fusion_plugins.segmenters.nuclei.ellipses import Labels, half_axes, misfits, moments_of
from fusion_plugins.segmenters.nuclei.filters import (
    Stack,
    blur,
    depth,
    dilate,
    enlarge,
    repeat,
    shrink,
)
from fusion_plugins.segmenters.nuclei.foreground import OUTLINE, fill_holes, find_foreground
from fusion_plugins.segmenters.nuclei.quantiles import quantile, sample
from fusion_plugins.segmenters.nuclei.splitting import split

PIXELS = 7
"""Large nuclei are found on a coarser grid, on which their radius is at least this many pixels."""
CLEARANCE = 6
"""The mean height of a nucleus exceeds this many of its standard errors."""
CORE = 0.55
"""The share of its height above which a nucleus has its core."""
SEAM = 0.5
"""The least curvature across a dark seam, in heights per squared radius."""
LINE = 15
"""What is this many times longer than wide is no row of nuclei."""
DEBRIS = 0.05
"""The least product of relative height and squared relative thickness: an object may be faint or
small, but not both."""
RAGGED = 2.5
"""The least ratio of relative height to misfit: nor may it be both faint and ragged."""
DEEPEST = 1.5
"""More than this many radii inside a clump, its outline says nothing of where the nuclei lie."""


@dataclass(frozen=True)
class Found:
    """The nuclei of a stack, with medians in which each counts by its size."""

    labels: Labels
    radius: float
    """The radius of a nucleus, in pixels along x."""
    height: float
    """The brightness of a nucleus above the background."""
    misfit: float
    """By how much the ellipse with a nucleus's moments is larger than the nucleus, as a share."""
    softness: float
    """The area of the slopes around the nuclei, as a share of their own."""


def find_at_size(stack: Stack, radii: Floats, height: float | None = None) -> Found | None:
    """Find nuclei of about these `radii`, in pixels along each axis, if there are any.

    `height` is that of a typical nucleus above the background, if it is known from elsewhere.
    """
    shape, radius = stack.shape, radii[2]
    factors = np.clip(radii // PIXELS, 1, shape).astype(int).tolist()
    stack, radii = shrink(stack, factors), radii / factors
    noise = noise_of(stack)
    above, share = find_foreground(stack, radii, noise, height)
    mask = fill_holes(share > OUTLINE, np.pi * radii[1] * radii[2], bare=share < 0.1)
    mask = _without_lines(mask, radii)
    if not mask.any():
        return None
    depths = depth(mask, radii, DEEPEST)
    labels = split(mask, _relief(mask, depths, share, radii), radii)

    moments = moments_of(labels, labels.max() + 1)[1:]
    sizes, numbers = moments[:, 0], labels[mask] - 1
    heights = np.bincount(numbers, above[mask]) / sizes
    long, short = half_axes(moments, radii)
    kept = heights * np.sqrt(sizes) > CLEARANCE * np.maximum(noise, _noise_within(labels, stack))
    # Fibres and slanting stripes are long and thin.
    kept &= (long < 4) | (long < 5 * short)
    if not kept.any():
        return None

    def median(values: Floats) -> float:
        order = np.argsort(values)
        below = np.cumsum((sizes * kept)[order])
        return float(values[order[np.searchsorted(below, below[-1] / 2)]])

    height = height or median(heights)
    deepest = np.zeros(len(sizes), np.float32)
    np.maximum.at(deepest, numbers, depths[mask])
    kept &= np.minimum(heights / height, 1) * (deepest - 0.5 / radii.max()) ** 2 > DEBRIS
    misfit = misfits(moments, 2 if len(mask) == 1 else 3)
    kept &= heights / height > RAGGED * np.minimum(misfit, 0.3)
    if not kept.any():
        return None
    labels = np.r_[0, np.cumsum(kept) * kept].astype(np.int32)[labels]
    slopes = np.count_nonzero(np.abs(share - OUTLINE) < 0.15)
    # Nuclei that are still joined must not pass for large ones, so their thickness caps the radius.
    widest = np.where(deepest < 0.99 * DEEPEST, 1.2 * deepest, np.inf)
    return Found(
        _at_full_size(labels, mask, share, factors, shape),
        radius * median(np.minimum(np.sqrt(long * short), widest)),
        height,
        median(misfit),
        slopes / len(numbers),
    )


def _without_lines(mask: Mask, radii: Floats) -> Mask:
    """Remove straight bands, such as scan lines, before their noise can split them into pieces."""
    from scipy.ndimage import label

    parts = np.empty(mask.shape, np.int32)
    count = label(mask, output=parts)
    long, short = half_axes(moments_of(parts, count + 1)[1:], radii)
    lines = (long > LINE * short) & (long > 4)
    return np.asarray(np.r_[False, ~lines][parts]) if lines.any() else mask


def _relief(mask: Mask, depths: Stack, share: Stack, radii: Floats) -> Stack:
    """Return a landscape with a hill for each nucleus, and a pass at each neck or dark seam."""
    valleys = _valleys(blur(share, 0.12 * radii), radii)
    # Chromatin and noise make valleys too, so a seam must be deeper than most.
    seams = valleys > max(SEAM, 2.5 * quantile(np.abs(sample(valleys[mask])), 0.5))
    cores = mask & fill_holes(mask & ~seams & (share > CORE), np.pi * radii[1] * radii[2])
    both = 0.8 * depths + 1.2 * depth(cores, radii, DEEPEST)
    shape = blur(both, max(0.1, 0.7 / radii.max()) * radii)
    return shape + blur(share, 0.18 * radii)


def _valleys(stack: Stack, radii: Floats) -> Stack:
    """Return the strongest upward curvature within each slice, with lengths in `radii`."""
    s = np.pad(stack, ((0, 0), (1, 1), (1, 1)), "edge")
    down, across = float(radii[1]), float(radii[2])
    yy = (s[:, 2:, 1:-1] + s[:, :-2, 1:-1] - 2 * stack) * (down**2 / 2)
    xx = (s[:, 1:-1, 2:] + s[:, 1:-1, :-2] - 2 * stack) * (across**2 / 2)
    xy = (s[:, 2:, 2:] + s[:, :-2, :-2] - s[:, 2:, :-2] - s[:, :-2, 2:]) * (down * across / 4)
    return np.asarray(yy + xx + np.sqrt((yy - xx) ** 2 + xy**2))


def _noise_within(labels: Labels, stack: Stack) -> Floats:
    """Return the SD of the noise in each object. A few photons are then no object."""
    twists = twists_of(stack)
    owners = labels[:, : 2 * twists.shape[1] : 2, : 2 * twists.shape[2] : 2]
    inside, count = owners > 0, labels.max()
    numbers = owners[inside] - 1
    pixels = np.bincount(numbers, minlength=count)
    squares = np.bincount(numbers, twists[inside] ** 2, count)
    return np.where(pixels > 1, np.sqrt(squares / pixels.clip(1)), np.inf)


def _at_full_size(
    labels: Labels, mask: Mask, share: Stack, factors: list[int], shape: tuple[int, ...]
) -> Labels:
    """Return labels that were found on a coarser grid, with smooth outlines."""
    if max(factors) == 1:
        return labels
    wider = np.where(mask, labels, dilate(labels, np.greater(factors, 1).astype(float)))
    filled = np.where(mask & (share <= OUTLINE), np.float32(1), share)
    inside = enlarge(filled, factors, shape) > OUTLINE
    return np.asarray(repeat(wider, factors, shape) * inside)
