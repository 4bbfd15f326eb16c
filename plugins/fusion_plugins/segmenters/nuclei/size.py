"""Estimates the size of the nuclei from blobs in scale space.

A blob's strength is the weaker of its two curvatures, which is zero along an edge or a fibre.
Noise and chromatin give as many dark blobs as bright ones, so the radius is that at which the
bright blobs most outweigh the dark. See Lindeberg 1998, doi:10.1023/A:1008045108935.
"""

from dataclasses import dataclass

import numpy as np

from fusion import Floats
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.segmenters.nuclei.cleaning import noise_of
from fusion_plugins.segmenters.nuclei.filters import Stack, blur, shrink
from fusion_plugins.segmenters.nuclei.quantiles import quantile, robust_sd, sample

FINEST, STEP = 1.6, 2 ** (1 / 2)
"""The first Gaussian's sigma in pixels, and the ratio of each to the one before."""
CLEAR, CERTAIN = 3, 6
"""A blob counts if it exceeds this many SDs of the curvature that independent noise gives.
A scale counts if one of its blobs exceeds the second number."""
STRIKING = 10
"""A blob this many times stronger than the image's usual curvature is no part of its grain."""


@dataclass(frozen=True)
class Blobs:
    """The bright blobs that dominate an image."""

    radius: float
    """Their radius, in pixels along x."""
    stand_out: bool
    """Whether they outweigh the dark blobs by more than the grain of an empty image could."""


def find_blobs(stack: Stack, aspect: Floats, largest: float) -> Blobs | None:
    """Return the bright blobs that dominate, up to the scale `largest`, if there are any.

    `aspect` holds the pixels along each axis that are as long as one along x.
    """
    values = sample(blur(stack, aspect))
    low, high = quantile(values, 0.05), quantile(values, 0.999)
    # The root keeps a few brilliant specks from outweighing the nuclei. It is straight within the
    # noise, which would otherwise turn lopsided.
    knee = np.float32(max(0.05 * (high - low), 2 * noise_of(stack), 1e-6))
    height = (stack - np.float32(low)) / knee
    return _dominant(np.minimum(height, 2 * np.sqrt(np.maximum(height, 1)) - 1), aspect, largest)


def _dominant(stack: Stack, aspect: Floats, largest: float) -> Blobs | None:
    noise, sigma = noise_of(stack), FINEST
    sizes, blurred = 1 / aspect, np.zeros(3)
    levels, smoothed = [], []
    while min(stack.shape[1:]) >= 4 and sigma < min(largest, *stack.shape[1:] * sizes[1:] / 2):
        stack = blur(stack, np.sqrt(sigma**2 - blurred**2) / sizes)
        blurred[:] = sigma
        averaged = np.clip(2 * np.sqrt(np.pi) * sigma * aspect, 1, None)
        averaged[0] = min(averaged[0], len(stack) * sizes[0] * aspect[0])
        floor = CLEAR * noise * np.sqrt(0.75 / averaged.prod())
        down, across = np.sqrt((sigma / sizes[1:]) ** 2 + 1 / 3)  # Differences blur a little.
        bright, dark, strongest = _weigh_blobs(stack, down, across, floor)
        bright *= strongest > CERTAIN * floor / CLEAR
        weight = sigma * sizes[0]
        levels.append((sigma, bright * weight, dark * weight, strongest / down / across))
        smoothed.append(stack[:: 1 + len(stack) // 4].copy())
        sigma *= STEP
        factors = np.where((sigma / sizes > 3) & (np.array(stack.shape) >= 8), 2, 1)
        blurred = np.hypot(blurred, (factors - 1) * sizes / 2)
        stack, sizes = shrink(stack, factors.tolist()), sizes * factors
    if not levels:
        return None
    sigmas, bright, dark, curvatures = np.array(levels).T
    # The gaps of a crowd are dark blobs too, so they count only in part.
    excess = bright - 0.3 * dark
    best = int(excess.argmax())
    if excess[best] <= 0:
        return None
    near = slice(max(best - 1, 0), best + 2)
    centre = np.exp(np.average(np.log(sigmas[near]), weights=excess[near].clip(0) ** 2))
    grain = robust_sd(sample(np.diff(np.diff(smoothed[best], axis=1), axis=2)))
    is_striking = curvatures[best] > STRIKING * grain
    lead = bright[best] - dark[best]
    return Blobs(float(np.sqrt(2) * centre), bool(lead > (0 if is_striking else dark.max() / 2)))


@kernel
def _weigh_blobs(
    stack: Stack, down: float, across: float, floor: float
) -> tuple[float, float, float]:
    """Return the summed squared strengths of the bright and the dark blobs, and the brightest's.

    `down` and `across` are the Gaussian's sigma in pixels, which make scales comparable.
    """
    slices, rows, columns = stack.shape
    bright = dark = strongest = 0.0
    strength = np.zeros((rows, columns), np.float32)
    a, b, c = np.float32(down**2 / 2), np.float32(across**2 / 2), np.float32(down * across / 4)
    for z in range(slices):
        for y in range(1, rows - 1):
            above, row, below, out = stack[z, y - 1], stack[z, y], stack[z, y + 1], strength[y, 1:]
            for x in range(columns - 2):
                twice = row[x + 1] + row[x + 1]
                yy, xx = (
                    a * (twice - above[x + 1] - below[x + 1]),
                    b * (twice - row[x] - row[x + 2]),
                )
                xy = c * (above[x] + below[x + 2] - above[x + 2] - below[x])
                # A little of the stronger curvature is taken off, which silences curved edges.
                weaker = abs(yy + xx) - np.float32(1.25) * np.sqrt((yy - xx) * (yy - xx) + xy * xy)
                out[x] = np.copysign(weaker, yy + xx) if weaker > floor else np.float32(0)
        for y in range(1, rows - 1):
            for x in range(1, columns - 1):
                value = abs(strength[y, x])
                if value == 0:
                    continue
                is_peak = True
                for v, u in ((0, 1), (1, -1), (1, 0), (1, 1)):
                    is_peak &= abs(strength[y - v, x - u]) < value >= abs(strength[y + v, x + u])
                if is_peak and strength[y, x] > 0:
                    bright, strongest = bright + value**2, max(strongest, value)
                elif is_peak:
                    dark += value**2
    return bright, dark, strongest
