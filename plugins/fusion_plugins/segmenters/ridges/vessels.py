"""Finds the vessels of an image or a stack, with one slice's scales in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.masks import without_islands
from fusion_plugins.segmenters.ridges.depth import (
    SHADOW,
    bridge_gaps,
    is_in_focus,
    rises_of,
    smoothed_slice,
)
from fusion_plugins.segmenters.ridges.drawing import draw
from fusion_plugins.segmenters.ridges.filling import fill
from fusion_plugins.segmenters.ridges.scales import Plane, Scale, scales_of
from fusion_plugins.segmenters.ridges.sections import SECTION, Sections, sections_at
from fusion_plugins.segmenters.ridges.tissue import without_tissue
from fusion_plugins.segmenters.threshold import SPECK

VOTING_SLICES = 3
"""So many slices decide whether a stack's vessels are bright or dark."""
GLOW = 0.25
"""Where most sections are other slices' glow, the rest need this share of the best contrast."""
SQUARE, MOST_STRETCH = 1.2, 4
"""Pixels whose sides differ by more than the first factor are made square, up to the second."""


@dataclass(frozen=True)
class _Survey:
    """A slice, its scales, and its sections for each sign that was tried."""

    plane: Plane
    scales: Sequence[Scale]
    sections: dict[int, Sections]


def find_vessels(
    image: NDArray[Any],
    spacing: Sequence[float],
    signs: Sequence[int],
    faintest: float,
    clearance: float,
) -> Mask:
    """Return the vessels of an image or a stack. Pixels that are not finite lie outside.

    `signs` has 1 for bright vessels, -1 for dark ones, or both to take the kind that prevails.
    With only a (y, x) `spacing`, the slices of a stack are independent.
    """
    stack = image.reshape(-1, *image.shape[-2:])
    if max(spacing[-2:]) > SQUARE * min(spacing[-2:]):
        return _with_square_pixels(stack, spacing, signs, faintest, clearance).reshape(image.shape)
    gap = spacing[0] / spacing[-1] if len(spacing) == 3 else np.inf
    sign, surveys = _vote(stack, gap, signs, clearance)
    found, strong = np.zeros(stack.shape, bool), np.zeros(len(stack))
    is_certain, least = False, np.full(len(stack), faintest)
    for z, mask in enumerate(found):
        survey = surveys.pop(z, None) or _survey(stack, z, gap, [sign], clearance)
        if len(sections := survey.sections[sign]):
            is_certain |= bool(sections["is_certain"].any())
            contrasts, lengths = sections["contrast"], sections["length"]
            strong[z] = np.quantile(contrasts, 0.9, weights=lengths, method="inverted_cdf")
            sections = sections[contrasts >= faintest * strong[z]]
            rises = rises_of(stack, z, gap, sections, sign)
            rises[is_in_focus(survey.scales[0], sections, sign)] /= SHADOW
            drawn = draw(survey.plane, survey.scales, sections, sign, rises)
            if np.mean(rises > sections["contrast"]) > 0.5:
                least[z] = max(faintest, GLOW)
            else:
                drawn = fill(drawn, survey.scales, sections, sign, rises)
            mask[...] = drawn & np.isfinite(stack[z])
    found[strong < least * strong.max()] = False  # Only the far glow of other slices is there.
    if np.isfinite(gap):
        bridge_gaps(found, stack, strong, sign)
    found &= is_certain
    return without_islands(found, SPECK).reshape(image.shape)


def prevailing_sign(image: NDArray[Any], clearance: float) -> int:
    """Return 1 if the vessels of an image or a stack are bright, and -1 if they are dark."""
    return _vote(image.reshape(-1, *image.shape[-2:]), np.inf, (1, -1), clearance)[0]


def _with_square_pixels(
    stack: NDArray[Any],
    spacing: Sequence[float],
    signs: Sequence[int],
    faintest: float,
    clearance: float,
) -> Mask:
    from scipy.ndimage import zoom

    if spacing[-2] > spacing[-1]:  # Stretched noise has streaks, which are allowed for along rows.
        turned = (*spacing[:-2], spacing[-1], spacing[-2])
        return _with_square_pixels(stack.mT, turned, signs, faintest, clearance).mT
    side = max(min(spacing[-2:]), max(spacing[-2:]) / MOST_STRETCH)
    factors = np.maximum(np.divide(spacing[-2:], side), 1 / np.array(stack.shape[1:]))
    stretch = partial(zoom, zoom=tuple(factors), order=1, mode="nearest", grid_mode=True)
    square = np.stack([stretch(each.astype(np.float32)) for each in stack])
    found = find_vessels(square, (*spacing[:-2], side, side), signs, faintest, clearance)
    rows, columns = (
        ((np.arange(old) + 0.5) * new / old).astype(int)
        for old, new in zip(stack.shape[1:], found.shape[1:], strict=True)
    )
    return np.asarray(found[:, rows[:, None], columns])


def _vote(
    stack: NDArray[Any], gap: float, signs: Sequence[int], clearance: float
) -> tuple[int, dict[int, _Survey]]:
    """Return the sign whose vessels are the longest and clearest, and the slices that told it."""
    if len(signs) == 1:
        return signs[0], {}
    voters = {len(stack) * (2 * n + 1) // (2 * VOTING_SLICES) for n in range(VOTING_SLICES)}
    surveys = {z: _survey(stack, z, gap, signs, clearance) for z in sorted(voters)}

    def votes(sign: int) -> float:
        found = (survey.sections[sign] for survey in surveys.values())
        return sum(float(np.sqrt(each["clarity"]) @ each["length"]) for each in found)

    return max(signs, key=votes), surveys


def _survey(
    stack: NDArray[Any], z: int, gap: float, signs: Sequence[int], clearance: float
) -> _Survey:
    plane, inside = _filled(smoothed_slice(stack, z, gap))
    scales = scales_of(plane, inside) if np.ptp(plane) else []
    sections = {}
    for sign in signs:
        parts = [sections_at(plane, scales, n, sign, clearance) for n in range(len(scales))]
        sections[sign] = np.concatenate([np.empty(0, SECTION), *parts])
    every = np.concatenate(list(sections.values()))
    return _Survey(plane, scales, {n: without_tissue(each, every) for n, each in sections.items()})


def _filled(pixels: Floats) -> tuple[Plane, Mask]:
    """Return a plane about its mean, each gap filled from its edge, and which pixels are real."""
    from scipy.ndimage import distance_transform_edt

    inside = np.isfinite(pixels)
    if not inside.any():
        return np.zeros(pixels.shape, np.float32), inside
    if not inside.all():
        nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
        pixels = pixels[tuple(nearest)]
    pixels -= pixels.mean()
    return pixels.astype(np.float32, order="C"), inside
