"""Leaves out the channels and the tiles of a sample that show nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fusion.cohort.images.foreground.padding import BLANK, NO_SIGNAL, is_blank
from fusion.cohort.images.grids import same_grid
from fusion.features.extraction.settings.recipe import ExtractorSpec, Recipe
from fusion.interfaces import Patch, Sample
from fusion.registry import defaults

SMALLEST_TILE = 16
"""A tile of fewer pixels may have one value by chance."""


def leave_out_empty(
    recipe: Recipe, sample: Sample, stepped: Sample, blank: Collection[str]
) -> Sample:
    """Empty the regions of the `blank` channels, and drop the tiles that are empty in all channels.

    A tile that is empty in only some channels stays: the tissue is there, and lacks their signal.
    `stepped` is the sample before its modalities rescaled it, which may have flattened a tile.
    """
    if recipe.loader.choices.conventions == 1 or not _reads_intensities(recipe):
        return sample
    reasons = {name: BLANK for name in blank if name in sample.images}
    patches = dict(sample.patches)
    for channels in _share_patches(sample):
        shown = [name for name in channels if name not in reasons]
        laid = patches[channels[0]]
        kept = tuple(p for p in laid if not all(_is_empty(stepped, name, p) for name in shown))
        if not kept:
            reasons |= {name: NO_SIGNAL for name in shown if name not in sample.emptied}
        if len(kept) < len(laid):  # A sample always has a row, even if all of it is missing.
            patches.update(dict.fromkeys(channels, kept or laid[:1]))
    masks = dict(sample.masks)
    for name in reasons:
        image = sample.images[name]
        masks[name] = image.copy(deep=False, data=np.zeros(image.shape, bool))
    ratios = [name for name, image in sample.images.items() if image.attrs.get("is_ratio")]
    undefined = {name: NO_SIGNAL for name in ratios if _has_region(sample, name)}
    emptied = {**undefined, **sample.emptied, **reasons}
    return replace(sample, masks=masks, patches=patches, emptied=emptied)


def shows_nothing(sample: Sample, missing: Mapping[str, str]) -> bool:
    """Tell whether all the tiles of a sample, or of a window of it, were empty."""
    return NO_SIGNAL in missing.values() and missing.keys() >= sample.images.keys()


def _reads_intensities(recipe: Recipe) -> bool:
    """Tell whether the images may be more than masks, in which an empty one is a count of zero."""
    return bool(recipe.loader.sources) or not all(map(_reads_masks, recipe.wanted))


def _reads_masks(wanted: ExtractorSpec) -> bool:
    return wanted.extractor.reads_masks or wanted.name in defaults("mask_extractors")


def _share_patches(sample: Sample) -> list[Sequence[str]]:
    """Group the channels that have the same patches on one grid."""
    groups: dict[str, list[str]] = {}
    for name in (name for name in sample.images if sample.patches.get(name)):
        boxes = [patch.box for patch in sample.patches[name]]
        alike = (
            other
            for other in groups
            if same_grid(sample.images[other], sample.images[name])
            and [patch.box for patch in sample.patches[other]] == boxes
        )
        groups.setdefault(next(alike, name), []).append(name)
    return list(groups.values())


def _is_empty(sample: Sample, channel: str, patch: Patch) -> bool:
    """Tell whether a tile has one value or no region. An object is never empty: it has a shape."""
    pixels = sample.images[channel].values[patch.box]
    if patch.mask is not None or pixels.size < SMALLEST_TILE:
        return False
    return is_blank(pixels) or not _has_region(sample, channel, patch.box)


def _has_region(sample: Sample, channel: str, box: tuple[slice, ...] = ()) -> bool:
    return channel not in sample.masks or bool(sample.masks[channel].values[box].any())
