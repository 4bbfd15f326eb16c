"""Tells a wide vessel from a piece of tissue or a small field of view, which have two walls too."""

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.segmenters.ridges.sections import Sections

FINER = 7
"""The vessels in tissue are at least this many times narrower than the tissue is."""
CLEAR = 0.25
"""They have at least this share of its contrast, which the streaks in a vessel's blood lack."""
WITHIN = 0.7
"""In the tissue's radii. They lie this near its middle, unlike the stained wall of a vessel."""
LENGTH = 7
"""In the tissue's radii. They run this far there. A vessel is found at some three scales, so one
that only crosses runs for four."""
NEAR, SHARE = 3, 0.3
"""A section is tissue if, within so many radii, this share of those as wide hold such vessels."""


def without_tissue(sections: Sections, vessels: Sections) -> Sections:
    """Drop the sections that hold a network of much finer `vessels`, bright or dark."""
    is_wide, kept = sections["radius"] > 2 * FINER, np.ones(len(sections), bool)
    if is_wide.any():
        vessels = vessels[vessels["is_certain"]]
        vessels = vessels[vessels["y"].argsort()]
        kept[is_wide] = ~_is_tissue(sections[is_wide], vessels, vessels["y"].copy())
    return np.asarray(sections[kept])


@kernel
def _is_tissue(sections: Sections, vessels: Sections, rows: NDArray[np.float32]) -> Mask:
    """Judge each section. The `vessels` are in the order of their `rows`."""
    holds, is_tissue = np.zeros(len(sections), np.bool_), np.zeros(len(sections), np.bool_)
    for number, each in enumerate(sections):
        length, reach = 0.0, WITHIN * each.radius
        first, last = np.searchsorted(rows, each.y - reach), np.searchsorted(rows, each.y + reach)
        for other in vessels[first:last]:
            if (
                FINER * other.radius < each.radius
                and other.contrast > CLEAR * each.contrast
                and (other.y - each.y) ** 2 + (other.x - each.x) ** 2 < reach**2
            ):
                length += other.length
        holds[number] = length > LENGTH * each.radius
    for number, each in enumerate(sections):
        near = holding = 0
        for at, other in enumerate(sections):
            if (
                2 * other.radius > each.radius
                and (other.y - each.y) ** 2 + (other.x - each.x) ** 2 < (NEAR * each.radius) ** 2
            ):
                near, holding = near + 1, holding + holds[at]
        is_tissue[number] = holding > SHARE * near
    return is_tissue
