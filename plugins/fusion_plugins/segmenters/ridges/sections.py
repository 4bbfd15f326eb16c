"""Finds the cross-sections of vessels at one scale, and keeps the chains that noise cannot explain.

Centres are Steger's ridge points (doi:10.1109/34.659930). A section also needs a wall on both
sides, which an edge, such as the rim of the field of view, does not have.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.segmenters.ridges.scales import Plane, Scale, curvatures

Sections = NDArray[Any]
SECTION = np.dtype(
    [
        *[(name, np.int32) for name in ("row", "column")],  # On the grid of its scale.
        *[(name, np.float32) for name in ("y", "x", "radius")],  # In pixels.
        *[(name, np.float32) for name in ("across_y", "across_x")],  # A unit vector.
        *[(name, np.float32) for name in ("peak", "contrast")],  # With the vessel made bright.
        ("clarity", np.float32),  # In SDs of the noise.
        ("length", np.float32),  # Of the vessel that it stands for, in pixels.
        ("is_certain", np.bool_),  # Whether its chain alone proves that the image has vessels.
    ]
)

FINER = 4
"""Profiles are read this many scales lower, at a quarter of the sigma."""
FAINT = 2.0
"""In SDs of the noise. Only what a section has above this counts as evidence."""
CERTAIN = 4
"""A texture, such as speckle, has more outliers than noise. It makes chains with up to this many
times the evidence that is needed."""
SHARP_WALLS = 0.8
"""The weight of the walls' steepness, which tells a wide vessel from the background's shading."""
LEAST_RADIUS, MOST_RADIUS = 0.7, 2.0
"""In sigmas. Other vessels belong to another scale."""
LEVEL = 0.8
"""A crest that slopes as it does this many sigmas from the top of a round spot is a halo."""
LOPSIDED = 0.4
"""The lower wall is at least this share of the higher one."""
SAMPLES = 6
"""For each sigma of a profile, which reaches three sigmas to either side."""
MIDDLE = 3 * SAMPLES


def sections_at(
    plane: Plane, scales: Sequence[Scale], number: int, sign: int, clearance: float
) -> Sections:
    """Return the sections of the bright (`sign` 1) or dark (-1) vessels at one of the scales.

    A chain's evidence is summed over its length in sigmas. What it needs grows with the logarithm
    of the number of places where noise could have made one.
    """
    from scipy.ndimage import label

    scale = scales[number]
    fine, fine_step, wall_weight = plane, 1, 0.0
    if number >= FINER:
        finer = scales[number - FINER]
        fine, fine_step = finer.image, finer.step
        wall_weight = SHARP_WALLS * float(scale.noise.mean() / finer.noise.mean())
    ridges = _ridges(scale.image, scale.noise, scale.sigma, scale.step, sign, number >= FINER)
    walled = _measure(ridges, fine, fine_step, scale.noise, scale.sigma, sign, wall_weight)
    found = ridges[walled & scale.inside[ridges["row"], ridges["column"]]]
    bands = scale.bands / scale.noise[found["row"] // 2, found["column"] // 2]
    bands *= found["across_y"] ** 8  # They make ridges only within some 20 degrees of the rows.
    streaks = np.hypot(scale.streaks * found["across_y"], found["across_x"])
    found["clarity"] /= np.hypot(streaks, bands)
    found = found[found["clarity"] > FAINT]
    marks = np.zeros(scale.image.shape, bool)
    marks[found["row"], found["column"]] = True
    chains = label(marks, np.ones((3, 3), bool))[0][found["row"], found["column"]]
    evidence = np.bincount(chains, found["clarity"] - FAINT) * scale.step / scale.sigma
    needed = clearance * math.log10(plane.size / scale.sigma**2)
    found["is_certain"] = evidence[chains] > needed * (CERTAIN if scale.is_lumpy else 1)
    fits = found["radius"] < MOST_RADIUS * scale.sigma
    return np.asarray(found[(evidence[chains] > needed) & fits])


@kernel
def _ridges(
    image: Plane, noise: Plane, sigma: float, step: int, sign: int, even_faint: bool
) -> Sections:
    """Return the samples on a crest. A faint one may yet prove to have sharp walls."""
    height, width = image.shape
    found, count = np.empty(image.size // 16 + 1, SECTION), 0
    for y in range(height):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            mean, spread, half, xy = curvatures(image, up, y, down, left, x, right)
            bend = spread - sign * mean
            clarity = bend * (sigma / step) ** 2 / noise[y // 2, x // 2]
            if sign * mean >= 0 or clarity < (FAINT / 6 if even_faint else FAINT):
                continue
            angle = math.atan2(-sign * xy, -sign * half) / 2
            across_y, across_x = math.cos(angle), math.sin(angle)
            slope_y = sign * (image[down, x] - image[up, x]) / (2 * bend)
            slope_x = sign * (image[y, right] - image[y, left]) / (2 * bend)
            shift = slope_y * across_y + slope_x * across_x
            along = slope_y * across_x - slope_x * across_y
            if abs(shift) > math.sqrt(0.5) or abs(along) > LEVEL * sigma / step:
                continue
            if count == len(found):
                found = np.concatenate((found, found))
            new, count = found[count], count + 1
            new.row, new.column, new.clarity, new.length = y, x, clarity, step
            new.y, new.x = (y + shift * across_y) * step, (x + shift * across_x) * step
            new.across_y, new.across_x = across_y, across_x
    return found[:count]


@kernel
def _measure(
    sections: Sections,
    image: Plane,
    step: int,
    noise: Plane,
    sigma: float,
    sign: int,
    wall_weight: float,
) -> NDArray[np.bool_]:
    """Centre each section between its walls, and fill in its size. Tell which are a vessel's."""
    kept, profile = np.zeros(len(sections), np.bool_), np.empty(2 * MIDDLE + 1)
    bottom, last = image.shape[0] * step, image.shape[1] * step
    for number in range(len(sections)):
        each = sections[number]
        dy, dx = each.across_y * sigma, each.across_x * sigma
        for at in range(len(profile)):
            across, total = (at - MIDDLE) / SAMPLES, 0.0
            for along in (-0.6, 0.0, 0.6):
                y, x = each.y + across * dy + along * dx, each.x + across * dx - along * dy
                total += interpolate(image, y / step, x / step)
            profile[at] = sign * total / 3
        peak = -np.inf
        for at in range(MIDDLE - 4, MIDDLE + 5):
            peak = max(peak, (profile[at - 1] + 2 * profile[at] + profile[at + 1]) / 4)
        for along in (-0.6, 0.0, 0.6):  # On a round spot, the mean of the lines misses the top.
            y, x, total = each.y + along * dx, each.x - along * dy, 0.0
            for across in (-0.25, 0.0, 0.25):
                total += interpolate(image, (y + across * dy) / step, (x + across * dx) / step)
            peak = max(peak, sign * total / 3)
        before, height, steepness = _wall(profile, peak, -1)
        after, other_height, other_steepness = _wall(profile, peak, 1)
        each.peak, each.contrast = peak, min(height, other_height)
        walls = (
            wall_weight * min(steepness, other_steepness) / noise[each.row // 2, each.column // 2]
        )
        each.clarity = max(each.clarity, walls)
        each.y, each.x = each.y + (after - before) / 2 * dy, each.x + (after - before) / 2 * dx
        radius = (before + after) / 2
        each.radius = radius * sigma
        kept[number] = (
            each.clarity > FAINT
            and radius > LEAST_RADIUS
            and each.contrast > LOPSIDED * max(height, other_height)
            and radius * abs(dy) - 1 <= each.y <= bottom - radius * abs(dy)
            and radius * abs(dx) - 1 <= each.x <= last - radius * abs(dx)
        )
    return kept


@kernel
def _wall(profile: NDArray[np.float64], peak: float, way: int) -> tuple[float, float, float]:
    """Return how many sigmas away a profile falls to half, its whole fall, and its fall there."""
    floor = peak
    for out in range(SAMPLES - 1, MIDDLE - 1):
        at = MIDDLE + way * out
        mean = profile[at - 2] + profile[at - 1] + profile[at] + profile[at + 1] + profile[at + 2]
        floor = min(floor, mean / 5)
    level, total, most, wall = (peak + floor) / 2, 0.0, -np.inf, MIDDLE
    for out in range(MIDDLE - 1):
        # The best split passes over a dip, such as noise or the light's reflex on an artery.
        total += profile[MIDDLE + way * out] - level
        if total > most:
            most, wall = total, MIDDLE + way * out
        elif total < 0 < most:
            break
    inner, outer = profile[wall], profile[wall + way]
    part = (inner - level) / (inner - outer) if inner > level > outer else 0.0
    # A smooth slope falls as much before and after the wall as across it, and so has none.
    far = profile[wall - 4 * way] - profile[min(max(wall + 5 * way, 0), 2 * MIDDLE)]
    steepness = profile[wall - way] - profile[wall + 2 * way] - far / 3
    return (abs(wall - MIDDLE) + part) / SAMPLES, peak - floor, steepness


@kernel
def interpolate(image: Plane, y: float, x: float) -> float:
    """Return the bilinear value. Beyond its edges, the image goes on as it ends."""
    y, x = min(max(y, 0.0), image.shape[0] - 1.001), min(max(x, 0.0), image.shape[1] - 1.001)
    row, column = int(y), int(x)
    down, right = y - row, x - column
    upper = image[row, column] * (1 - right) + image[row, column + 1] * right
    lower = image[row + 1, column] * (1 - right) + image[row + 1, column + 1] * right
    return float(upper * (1 - down) + lower * down)
