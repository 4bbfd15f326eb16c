"""Settles what the nuclei of an image are like: their size, and whether they are bright or dark."""

import numpy as np

from fusion import Floats
from fusion_plugins.segmenters.nuclei.cleaning import sample
from fusion_plugins.segmenters.nuclei.ellipses import Labels
from fusion_plugins.segmenters.nuclei.filters import Stack, shrink
from fusion_plugins.segmenters.nuclei.finding import Found, find_at_size
from fusion_plugins.segmenters.nuclei.size import Blobs, find_blobs

ROUND, PIXELATION = 0.03, 0.4
"""Objects whose misfit is below this are too much like ellipses to be the grain of an image.
Square pixels add to the misfit of small ones."""
SETTLED = 1.3
"""The search is repeated while the found and the assumed radius differ by more than this factor."""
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
        low, middle, high = np.quantile(sample(shrink(stack, (1, 3, 3))), (0.002, 0.5, 0.998))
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
    side = min(stack.shape[1:] / aspect[1:])
    if not radius and blobs.radius > max(side / 8, 16) and (not found or found.softness > 0.35):
        # So wide and soft a blob is the illumination.
        return _search(stack, aspect, radius, blobs.radius / 3)
    if found is None or found.radius < SMALLEST:
        return None
    if found.misfit > ROUND and _hug_the_border(found.labels):
        return None
    is_crowd = found.misfit < ROUND + PIXELATION / found.radius**2 and found.labels.max() >= 8
    return found if blobs.stand_out or is_crowd else None


def _hug_the_border(labels: Labels) -> bool:
    """Say whether there are several objects and all touch the border, as on a slope of light."""
    rim = np.r_[labels[:, [0, -1]].ravel(), labels[:, :, [0, -1]].ravel()]
    return bool(1 < len(np.unique(rim[rim > 0])) == labels.max())


def _refine(stack: Stack, aspect: Floats, blobs: Blobs) -> Found | None:
    """Search again at the radius of what was found, since blobs are only a rough guide to it."""
    radius, found = blobs.radius, find_at_size(stack, blobs.radius * aspect)
    for _ in range(2):
        if not found or found.radius < SMALLEST or 1 / SETTLED < found.radius / radius < SETTLED:
            break
        again = find_at_size(stack, found.radius * aspect)
        if again and again.radius > SETTLED**0.5 * found.radius and again.misfit > found.misfit:
            break  # Nuclei are running together into clumps.
        radius, found = found.radius, again
    return found
