"""Cuts a prepared sample into the regions that one extractor is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.images.grids import same_grid
from fusion.cohort.masks.objects import OF_OBJECTS, number_objects
from fusion.errors import InputError
from fusion.features.extraction.outlines import first_channel_of_masks
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.extraction.settings.scopes import CHANNEL, made_from
from fusion.features.extraction.steps.apply_steps import PreparedSample
from fusion.features.extraction.steps.intensity_ranges import extent, spanning
from fusion.interfaces import Patch, Range, Region, Sample, TakesObjects
from fusion.interfaces.optional import JoinsGrids
from fusion.registry import defaults
from fusion.spelling import normalise_name


class Cut(NamedTuple):
    view: str
    source: str
    patches: Sequence[Patch]
    """Each region's patch. There are none if the only region is that of the whole sample."""
    regions: list[Region]
    channels: Sequence[str]


UNSCALED = " unscaled"
"""Ends the name of the intensity range that a channel has before its modality rescales it."""


def ranged_regions(
    prepared: PreparedSample, wanted: ExtractorSpec
) -> dict[str, tuple[str, Region]]:
    """Return the name of each channel's intensity range, and its region for this extractor."""
    return {
        channel: (channel + UNSCALED, prepared.unscaled.get(channel, region))
        if prepared.sources.get(channel) in wanted.unscaled
        else (channel, region)
        for channel, region in prepared.regions.items()
    }


def regions_of(
    prepared: PreparedSample, wanted: ExtractorSpec, ranges: Mapping[str, Range] | None = None
) -> Iterator[Cut]:
    """Yield the regions of each view that the extractor measures.

    Where `ranges` has no intensity range for a channel, the sample's own is used.
    """
    extractor, seen = wanted.extractor, ranged_regions(prepared, wanted)
    known = {normalise_name(name): each for name, each in (ranges or {}).items()}
    for view, source, _, (whole,), channels in whole_regions_of(prepared, wanted):
        patches = prepared.sample.patches.get(channels[0], ())
        objects = extractor.level == "object" and all(p.mask is not None for p in patches)
        lesions = all(patch.size is not None for patch in patches)
        patches = patches if objects or lesions or extractor.level == "patch" else ()
        cut = _in_context if lesions and extractor.reads_context else _cut
        regions = [cut(whole, patch) for patch in patches] or [whole]
        if extractor.needs_range:
            spans = tuple(
                known.get(normalise_name(name)) or spanning([extent(region)])
                for name, region in map(seen.__getitem__, channels)
            )
            regions = [replace(region, ranges=spans) for region in regions]
        yield Cut(view, source, patches, regions, channels)


def whole_regions_of(prepared: PreparedSample, wanted: ExtractorSpec) -> Iterator[Cut]:
    """Yield the one region of each view that the extractor measures, before it is cut up."""
    sample, extractor = prepared.sample, wanted.extractor
    if not set(extractor.needs_masks) <= sample.masks.keys():
        return
    seen = ranged_regions(prepared, wanted)
    prepared = replace(prepared, regions={name: region for name, (_, region) in seen.items()})
    for view, channels in channels_of_views(prepared, wanted).items():
        source = prepared.sources.get(channels[0], "")
        if not wanted.suits(source):
            continue
        optional = extractor.masks_for(view, named_masks(sample, channels[0]))
        if optional is None:
            continue
        if isinstance(extractor, JoinsGrids):
            whole = extractor.join_channels(_only(prepared, channels))
            if any(prepared.sources.get(name, "") != source for name in channels):
                source = ""  # A view of several modalities belongs to none of them.
        else:
            whole = _with_needs(prepared, channels, wanted, optional)
        yield Cut(view or wanted.name, source, (), [whole], channels)


def _only(prepared: PreparedSample, channels: Sequence[str]) -> Sample:
    """Return a sample of these channels, with the values and the regions that are measured."""
    images, masks = {}, {}
    for name in channels:
        grid, region = prepared.sample.images[name], prepared.regions[name]
        images[name] = grid.copy(deep=False, data=region.image)
        masks[name] = grid.copy(deep=False, data=region.mask)
    return Sample(prepared.sample.name, images, masks)


def channels_of_views(
    prepared: PreparedSample, wanted: ExtractorSpec
) -> Mapping[str, Sequence[str]]:
    """Return the channels of each view, or of each mask if the extractor is for masks."""
    origins = {n: each for n, each in prepared.origins.items() if _measures(prepared, wanted, n)}
    if wanted.of_masks:
        channels = (name for name in origins if wanted.suits(prepared.sources.get(name, "")))
        return first_channel_of_masks(prepared.sample, prepared.outlines, channels)
    if isinstance(wanted.extractor, JoinsGrids):
        sources = prepared.sources
        origins = {n: each for n, each in origins.items() if wanted.suits(sources.get(n, ""))}
    return wanted.extractor.views(origins) if origins else {}


def _measures(prepared: PreparedSample, wanted: ExtractorSpec, channel: str) -> bool:
    """Return whether an extractor measures a channel.

    A rim is measured like its channel unless `for` names it, but its shape is not measured.
    """
    parent = made_from(prepared.sample.images[channel])
    is_named = any(each.fit(channel, "") == CHANNEL for each in (wanted.scope, *wanted.rivals))
    if is_named or parent not in prepared.origins:
        return wanted.measures(channel, prepared.origins[channel])
    is_of_shape = wanted.extractor.is_additive or wanted.name in defaults("mask_extractors")
    return not is_of_shape and wanted.measures(parent, prepared.origins[parent])


def named_masks(sample: Sample, channel: str) -> list[str]:
    """Return the masks on a channel's grid, other than the channels' regions."""
    names = (name for name in sample.masks if name not in sample.images)
    return [name for name in names if same_grid(sample.masks[name], sample.images[channel])]


def _with_needs(
    prepared: PreparedSample,
    channels: Sequence[str],
    wanted: ExtractorSpec,
    optional: Mapping[str, str],
) -> Region:
    sample, extractor, channel = prepared.sample, wanted.extractor, channels[0]
    region, together = prepared.regions[channel], len(channels) > 1 or extractor.needs_channels
    others = {name: sample.images[name] for name in channels if together}
    masks = {name: sample.masks[name] for name in extractor.needs_masks}
    for name, other in (*others.items(), *masks.items()):
        if not same_grid(other, sample.images[channel]):
            raise InputError(
                f"The extractor '{wanted.name}' needs {name} on the grid of {channel}. "
                "Resample or register one onto the other first."
            )
    masks |= {role: sample.masks[name] for role, name in optional.items()}
    inside = region.mask
    for name in others:
        inside = inside & prepared.regions[name].mask
    return replace(
        region,
        mask=inside,
        channel=channel,
        channels={name: prepared.regions[name].image for name in others},
        masks={name: mask.values for name, mask in masks.items()},
        objects=_objects(sample, channel, masks) if isinstance(extractor, TakesObjects) else {},
    )


def _objects(
    sample: Sample, channel: str, masks: Mapping[str, DataArray]
) -> dict[str, NDArray[Any]]:
    """Return the value of `Region.objects`."""
    found = {role: number_objects(mask) for role, mask in masks.items() if "object" in mask.coords}
    for own in (sample.images[channel], sample.masks.get(channel)):
        if own is not None and own.attrs.get(OF_OBJECTS):
            return found | {"": number_objects(own)}
    return found


def _in_context(whole: Region, patch: Patch) -> Region:
    """Return a patch within the whole image, for filters and resampling to see."""
    inside = np.zeros(whole.mask.shape, bool)
    inside[patch.box] = _cut(whole, patch).mask
    return replace(whole, mask=inside)


def _cut(whole: Region, patch: Patch) -> Region:
    inside = whole.mask[patch.box]
    region = Region(
        whole.image[patch.box],
        inside if patch.mask is None else inside & patch.mask,
        whole.spacing,
        {name: image[patch.box] for name, image in whole.channels.items()},
        {name: mask[patch.box] for name, mask in whole.masks.items()},
        unit=whole.unit,
        padded=whole.padded,
        channel=whole.channel,
        objects={name: labels[patch.box] for name, labels in whole.objects.items()},
        intensities=None if whole.intensities is None else whole.intensities[patch.box],
    )
    return patch.transform(region) if patch.transform else region
