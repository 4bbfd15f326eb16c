"""The one plain feature that a modality names as the score to beat."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion.features.extraction.recipe import Recipe
from fusion.interfaces import Patch, Region, Sample, spacing_of

WHOLE = ""


def measure_baseline(
    recipe: Recipe, sample: Sample, sources: Mapping[str, str]
) -> dict[str, float]:
    """By patch, on the modality's first channel. `WHOLE` has the mean of the patches."""
    source = recipe.baseline
    channel = next((c for c in sample.images if source and sources.get(c) == source.name), None)
    if source is None or channel is None:
        return {}
    image = sample.images[channel]
    mask = sample.masks[channel].values if channel in sample.masks else None
    whole = Region.of(image.values, mask, spacing_of(image))
    patches = sample.patches.get(channel, ())
    pixels = {} if patches else {WHOLE: whole.values}
    for patch in patches:
        inside = whole.mask[patch.box] & (True if patch.mask is None else patch.mask)
        pixels[patch.name] = whole.image[patch.box][inside]
    found = {name: source.modality.baseline_of(each) for name, each in pixels.items() if each.size}
    return with_mean(found, patches)


def with_mean(found: dict[str, float], patches: Sequence[Patch]) -> dict[str, float]:
    scored = [found[p.name] for p in patches if p.name in found and not p.augmented]
    return {**found, WHOLE: float(np.mean(scored))} if scored else found


def baseline_of_row(found: Mapping[str, float], patch: str) -> float:
    """A row that is no patch of the baseline's channel takes the whole sample's value."""
    return found.get(patch, found.get(WHOLE, np.nan))
