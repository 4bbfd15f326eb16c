"""Uses the neighbouring slices of a stack: to lower its noise, and to end vessels in depth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.segmenters.ridges.scales import Scale
from fusion_plugins.segmenters.ridges.sections import Sections

SMOOTHING = 0.6
"""The sigma along z, in pixel widths. Slices that lie much farther apart are not mixed."""
DEEP = 2
"""In radii. A section's peak is sought this far along z."""
LONGEST_GAP = 4
"""In slices."""
SHARP = 0.5
"""A wall is sharp if this share of its fall lies within 0.3 radii of it. A Gaussian has 0.4."""
SHADOW = 4
"""Blood shades its own lower side, so a section in focus counts down to a fifth of the peak."""


def smoothed_slice(stack: NDArray[Any], z: int, gap: float) -> Floats:
    """Return a slice, averaged with its neighbours, which are `gap` pixel widths apart."""
    sigma = SMOOTHING / gap
    if not (reach := min(int(2.5 * sigma), len(stack) - 1)):
        return np.array(stack[z], float)
    near = np.arange(max(z - reach, 0), min(z + reach + 1, len(stack)))
    weights = np.exp(-(((near - z) / sigma) ** 2) / 2)
    plane, change = stack[z].astype(float), np.zeros(stack.shape[1:])
    for other, weight in zip(near, weights / weights.sum(), strict=True):
        if other != z:
            change += weight * np.nan_to_num(stack[other] - plane, posinf=0, neginf=0)
    return np.asarray(plane + change)


def rises_of(stack: NDArray[Any], z: int, gap: float, sections: Sections, sign: int) -> Floats:
    """Return how much higher each section peaks in another slice, with no dip on the way there.

    This tells the blur above and beneath a vessel from a faint vessel. A vessel that is wider
    than the stack is deep has no known peak, and is taken as it is in each slice.
    """
    own, scatter = _heights(stack[z], sections, sign)
    dips = sections["contrast"] / 3 + 2 * np.fmax(scatter, np.median(scatter))
    rises = np.zeros(len(sections))
    within = np.flatnonzero(2 * sections["radius"] < gap * len(stack))
    for way in (-1, 1):
        going = within
        for other in range(z + way, len(stack) if way > 0 else -1, way):
            going = going[abs(other - z) * gap <= DEEP * sections["radius"][going]]
            if not len(going):
                break
            rise = _heights(stack[other], sections[going], sign)[0] - own[:, going]
            rises[going] = np.fmax(rises[going], rise.min(axis=0))
            going = going[rise.mean(axis=0) > -dips[going]]
    return rises


def is_in_focus(finest: Scale, sections: Sections, sign: int) -> Mask:
    """Tell which sections have sharp walls, which the blur from another slice does not have."""
    from scipy.ndimage import map_coordinates

    across = np.array([-0.7, 0.7, -1.3, 1.3])[:, None] * sections["radius"]
    places = [sections[axis] + across * sections[f"across_{axis}"] for axis in "yx"]
    values = map_coordinates(finest.image, places, order=1, mode="nearest")
    fall = sign * (values[:2].mean(axis=0) - values[2:].mean(axis=0))
    return np.asarray(fall > SHARP * sections["contrast"] + 2 * finest.grain)


def bridge_gaps(found: Mask, stack: NDArray[Any], contrasts: Floats, sign: int) -> None:
    """Join, in place, the vessels that a few slices missed although the image has no dip there.

    A vessel that runs along z is only a spot in each slice, which noise can hide. `contrasts`
    are those of each slice's vessels.
    """
    for first in range(len(stack) - 2):
        y, x = np.nonzero(found[first] & ~found[first + 1])
        for last in range(first + 2, min(first + 2 + LONGEST_GAP, len(stack))):
            ends = found[last, y, x]
            rows = (y[ends, None] + [0, 0, 0, -1, 1]).clip(0, stack.shape[1] - 1)
            columns = (x[ends, None] + [0, -1, 1, 0, 0]).clip(0, stack.shape[2] - 1)
            values = sign * stack[first : last + 1, rows, columns].mean(axis=2, dtype=float)
            dips = (values[0] + values[-1]) / 2 - values[1:-1].min(axis=0)
            is_even = dips < contrasts[[first, last]].min() / 4
            found[first:last, y[ends][is_even], x[ends][is_even]] = True
            y, x = y[~ends], x[~ends]


def _heights(plane: NDArray[Any], sections: Sections, sign: int) -> tuple[Floats, Floats]:
    """Return the mean in each section's middle with its excess over the sides, and the SD there."""
    across = np.repeat([-0.3, 0, 0.3, -5, 5], 3)[:, None] * sections["radius"]
    along = np.tile([-0.5, 0, 0.5], 5)[:, None] * sections["radius"]
    y = sections["y"] + across * sections["across_y"] + along * sections["across_x"]
    x = sections["x"] + across * sections["across_x"] - along * sections["across_y"]
    rows, columns = (
        np.rint(at).astype(int).clip(0, size - 1)
        for at, size in zip((y, x), plane.shape, strict=True)
    )
    values = plane[rows, columns].astype(float)
    middle = values[:9].mean(axis=0)
    return sign * np.array([middle, middle - values[9:].mean(axis=0)]), values[:9].std(axis=0)
