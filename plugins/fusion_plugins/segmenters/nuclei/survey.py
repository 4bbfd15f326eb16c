"""Settles what the nuclei of an image are like: their size, and whether they are bright or dark."""

import numpy as np

from fusion import Floats
from fusion_plugins.segmenters.nuclei.cleaning import noise_of
from fusion_plugins.segmenters.nuclei.filters import Stack, shrink
from fusion_plugins.segmenters.nuclei.finding import Found, find_at_size
from fusion_plugins.segmenters.nuclei.lighting import contrast_beyond_lighting
from fusion_plugins.segmenters.nuclei.quantiles import quantile, sample
from fusion_plugins.segmenters.nuclei.size import Blobs, find_blobs

ROUND, PIXELATION = 0.03, 0.4
"""Objects whose misfit is below this are too much like ellipses to be the grain of an image.
Square pixels add to the misfit of small ones."""
SOFT, CROWD = 0.35, 8
"""Round objects are no such grain either if their softness is below this, or they are this many."""
DISTINCT, ALONE = 0.15, 0.6
"""The least share of the nuclei's height that smooth lighting cannot explain: in general, and for
a wide, soft blob."""
SETTLED = 1.3
"""The search is repeated while the found and the assumed radius differ by more than this factor."""
WHOLE = 2.5
"""A cell is looked for at this many times the radius of its organelles."""
SMALLEST = 2
"""The least radius, in pixels."""


def survey(
    stack: Stack, aspect: Floats, signs: tuple[int, ...], radius: float | None
) -> tuple[int, Found] | None:
    """Return 1 for bright nuclei or -1 for dark ones, and the nuclei. None if there are none.

    `aspect` holds the pixels along each axis that are as long as one along x. `signs` are those to
    consider, and `radius` is in pixels along x, or None to find it.

    The gaps between crowded bright nuclei are dark blobs too, but they are not ellipses.
    """
    if len(signs) > 1:
        values = sample(shrink(stack, (1, 3, 3)))
        low, middle, high = (quantile(values, share) for share in (0.002, 0.5, 0.998))
        signs = signs if middle - low > 0.8 * (high - middle) else (1,)
    results = []
    for sign in signs:
        signed = stack if sign > 0 else -stack
        if found := _search(signed, aspect, radius, np.inf):
            results.append((sign, found))
    return min(results, key=lambda result: result[1].misfit, default=None)


def _search(stack: Stack, aspect: Floats, radius: float | None, largest: float) -> Found | None:
    blobs = find_blobs(stack, aspect, largest)
    if blobs is None:
        return None
    found = find_at_size(stack, radius * aspect) if radius else _refine(stack, aspect, blobs)
    widest = max(blobs.radius, found.radius if found else 0)
    is_wide = widest > max(min(stack.shape[1:] / aspect[1:]) / 8, 16)
    least = DISTINCT
    if not radius and is_wide and (not found or found.softness > SOFT):
        # So wide and soft a blob is the illumination, if it holds nuclei or fills the field.
        smaller = _search(stack, aspect, radius, min(blobs.radius, largest) / 3)
        if smaller and smaller.softness < 1:
            return smaller
        least = ALONE
    if found is None or found.radius < SMALLEST:
        return None
    if contrast_beyond_lighting(stack, found.labels, noise_of(stack)) < least * found.height:
        return None
    is_round = found.misfit < ROUND + PIXELATION / found.radius**2
    is_plain = found.softness < (1 if found.labels.max() >= CROWD else SOFT)
    return found if blobs.stand_out or (is_round and is_plain) else None


def _refine(stack: Stack, aspect: Floats, blobs: Blobs) -> Found | None:
    """Search again at the radius of what was found, since blobs are only a rough guide to it."""
    radius, found = blobs.radius, find_at_size(stack, blobs.radius * aspect)
    for _ in range(2):
        if not found or found.radius < SMALLEST or 1 / SETTLED < found.radius / radius < SETTLED:
            break
        again = find_at_size(stack, found.radius * aspect)
        is_rounder = again and again.misfit < 0.8 * found.misfit
        if again and again.radius > SETTLED**0.5 * found.radius and not is_rounder:
            break  # Nuclei are running together into clumps.
        radius, found = found.radius, again
    return found and _cells_around(found, stack, aspect)


def _cells_around(parts: Found, stack: Stack, aspect: Floats) -> Found:
    """Return the round cells in which ragged `parts` are only bright organelles, or else the parts.

    A clump of nuclei may be round too, but most of it is nuclei.
    """
    if parts.misfit < ROUND:
        return parts
    is_part = parts.labels > 0
    dimmed = np.minimum(stack, np.float32(quantile(sample(stack[is_part]), 0.1)))
    cells = find_at_size(dimmed, WHOLE * parts.radius * aspect)
    if not cells or cells.radius < SETTLED**2 * parts.radius or cells.misfit > parts.misfit / 2:
        return parts
    return cells if is_part[cells.labels > 0].mean() < 0.55 else parts
