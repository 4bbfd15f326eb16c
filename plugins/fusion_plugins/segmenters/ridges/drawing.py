"""Draws the pixels around each cross-section that are above half its height."""

from collections.abc import Sequence

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.segmenters.ridges.scales import WHITE_NOISE, Plane, Scale
from fusion_plugins.segmenters.ridges.sections import Sections, interpolate

CORE, REACH = 0.6, 1.5
"""In radii. A vessel's core is drawn whole, and its other pixels are sought this far out."""
SOLID = 0.85
"""The share of a section's disc that must be above the level. A bundle of vessels has gaps."""
CLEAN = 9
"""A vessel is drawn from the finest scale at which its contrast is this many SDs of the noise,
or whose sigma is half its radius."""
GRAZING = 0.8
"""A section that another slice tops by this share of its contrast only grazes its vessel."""
SMOOTH = 6
"""That sigma is also at least the radius divided by this, or a wide vessel would fray."""


def draw(
    plane: Plane, scales: Sequence[Scale], sections: Sections, sign: int, rises: Floats
) -> Mask:
    """Return the mask of the sections. Each peaks higher by `rises` in another slice."""
    sources = [(each.image, each.step, each.sigma, each.noise.mean()) for each in scales]
    sources.insert(0, (plane, 1, 0.5, sources[0][3] / WHITE_NOISE))
    mask, radii = np.zeros(plane.shape, bool), sections["radius"]
    untested, solid = np.ones(len(sections), bool), np.zeros(len(sections), bool)
    for image, step, sigma, noise in sources:
        now = untested & ((sections["contrast"] > CLEAN * noise) | (radii < 2 * sigma))
        solid[now] = _shares_above(image, step, sections[now], sign) >= SOLID
        untested &= ~now
        now = solid & (radii < SMOOTH * sigma)
        _draw(mask, image, step, sections[now], sign, rises[now])
        solid &= ~now
    return mask


@kernel
def _draw(
    mask: Mask, image: Plane, step: int, sections: Sections, sign: int, rises: Floats
) -> None:
    for number in range(len(sections)):
        each, rise = sections[number], rises[number]
        if rise >= GRAZING * each.contrast:
            continue
        level = each.peak + (rise - each.contrast) / 2
        core, reach = CORE * each.radius * (1 - rise / each.contrast), REACH * each.radius
        for y in range(max(int(each.y - reach), 0), min(int(each.y + reach) + 1, mask.shape[0])):
            half = np.sqrt(max(reach**2 - (y - each.y) ** 2, 0.0))
            first = max(int(np.ceil(each.x - half)), 0)
            for x in range(first, min(int(each.x + half) + 1, mask.shape[1])):
                if not mask[y, x]:
                    is_core = (y - each.y) ** 2 + (x - each.x) ** 2 <= core**2
                    mask[y, x] = is_core or sign * interpolate(image, y / step, x / step) > level


@kernel
def _shares_above(image: Plane, step: int, sections: Sections, sign: int) -> Floats:
    """Return the share of a grid of points, over most of each disc, above half the height."""
    shares = np.empty(len(sections))
    for number in range(len(sections)):
        each, above, count = sections[number], 0, 0
        pitch, level = each.radius / 5, each.peak - each.contrast / 2
        for down in range(-4, 5):
            for right in range(-4, 5):
                if down**2 + right**2 <= 17:
                    y, x = each.y + down * pitch, each.x + right * pitch
                    above += sign * interpolate(image, y / step, x / step) > level
                    count += 1
        shares[number] = above / count
    return shares
