"""Measures the plain feature that a modality names as the score to beat."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion.features.extraction.recipe import Recipe
from fusion.interfaces import Patch, Region, Sample, spacing_of
from fusion.interfaces.optional import MeasuresBaseline

WHOLE = ""


def measure_baseline(
    recipe: Recipe, sample: Sample, sources: Mapping[str, str]
) -> dict[str, float]:
    """Measure each patch of the modality's first channel, and put their mean under `WHOLE`."""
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
    modality = source.modality
    measure = modality.baseline_of if isinstance(modality, MeasuresBaseline) else _mean
    found = {name: measure(each) for name, each in pixels.items() if each.size}
    return with_mean(found, patches)


def _mean(values: np.ndarray) -> float:
    return float(values.mean(dtype=float))


def with_mean(found: dict[str, float], patches: Sequence[Patch]) -> dict[str, float]:
    scored = [found[p.name] for p in patches if p.name in found and not p.augmented]
    return {**found, WHOLE: float(np.mean(scored))} if scored else found


def baseline_of_row(found: Mapping[str, float], patch: str) -> float:
    """Return a patch's value, or the whole sample's if the baseline has no such patch."""
    return found.get(patch, found.get(WHOLE, np.nan))
