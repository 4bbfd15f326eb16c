"""Fills in what has no two walls: patches where vessels merge, and vessels cut by the image's edge.

On an even background, these are the areas that join the vessels and are as bright as they are.
"""

import math
from collections.abc import Sequence

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.distances import grow, shrink
from fusion_plugins.segmenters.ridges.scales import Scale
from fusion_plugins.segmenters.ridges.sections import Sections

EVEN = 0.8
"""The background is even if this share of the vessels rise from about one level."""
CLEAN = 8
"""The vessels' contrast must be this many SDs of the noise that is left after smoothing."""
WIDEST = 5
"""In radii of the wide vessels. What a larger disc fits into is something else, such as tissue."""
PLATEAU = 0.5
"""At least this share of an area is above three quarters of the vessels' height, unlike a halo."""


def fill(mask: Mask, scales: Sequence[Scale], sections: Sections, sign: int, rises: Floats) -> Mask:
    """Return the mask that was drawn from the sections, with the areas that they missed."""
    from scipy.ndimage import label, maximum_filter

    drawn = rises < sections["contrast"]
    if not mask.any() or not drawn.any():
        return mask
    sections, rises = sections[drawn], rises[drawn]
    weights = sections["length"] * sections["radius"] * sections["contrast"]

    def quantile(values: Floats, share: float) -> float:
        return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))

    floors = sections["peak"] - sections["contrast"]
    floor, contrast = quantile(floors, 0.5), quantile(sections["contrast"] + rises, 0.5)
    scale = next((s for s in scales if contrast > CLEAN * s.grain and s.step == 1), None)
    if scale is None or quantile(abs(floors - floor), EVEN) > contrast / 3:
        return mask
    height, radius = sign * scale.image - floor, quantile(sections["radius"], 0.9)
    nearby = maximum_filter(height, 2 * math.ceil(2 * radius) + 1)
    bright = (height > np.maximum(nearby, contrast) / 2) & ~mask
    if np.count_nonzero(bright) > (WIDEST * radius) ** 2:
        bright &= ~grow(shrink(bright, (1, 1), WIDEST * radius), (1, 1), 2 * WIDEST * radius)
    parts, count = label(bright)
    sizes, high, joined = (
        np.bincount(parts[each & bright], minlength=count + 1)
        for each in (bright, height > 0.75 * contrast, maximum_filter(mask, 3))
    )
    return np.asarray(mask | ((high > PLATEAU * sizes) & (joined > 0))[parts])
