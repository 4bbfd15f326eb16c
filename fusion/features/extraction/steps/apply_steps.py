"""Loads a sample, and takes it through the steps to the regions that extractors measure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.loading.loaded import Loaded
from fusion.cohort.images.pixel_coords import with_pixel_facts
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, listed
from fusion.features.extraction.empty_parts import leave_out_empty
from fusion.features.extraction.outlines import name_drawn_regions
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.settings.scopes import apply_within, made_from
from fusion.features.extraction.simple_measures import ChannelMeasures, measure_simply
from fusion.features.extraction.steps.shared_regions import share_regions
from fusion.features.inspection.stored_bands import Stored
from fusion.features.table.schema import check_table
from fusion.interfaces import Region, Sample, Step, spacing_of
from fusion.interfaces.optional import Rescales, SharesRegions, stage_of

Watch = Callable[[Step, Sample, Sample], None]
"""Called with each step, and the sample before and after it."""


@dataclass(frozen=True)
class SampleInfo(Stored):
    """What loading a sample showed, whatever the extractors."""

    missing: dict[str, str]
    """Why a column or a channel has no features."""
    not_finite: dict[str, int]
    aligned: bool
    """Whether all channels that have patches have the same ones."""
    simple: dict[str, ChannelMeasures]
    """The simple measures of each channel."""
    findings: dict[str, float]
    train_only: bool
    masks: dict[str, bool]
    """The masks that are not a channel's region, and whether a segmenter drew each."""
    origins: dict[str, str] = field(default_factory=dict)
    """Each channel's modality or manifest column."""
    offered: dict[str, list[str]] = field(default_factory=dict)
    """For each name under a step's `for`, the names that the step could have matched."""
    layout: str = field(default="", repr=False)
    """Where its patches lie, as a packed `PatchLayout`, if that was noted."""
    filtered: list[str] = field(default_factory=list)
    """The origins of the channels that hold a filter's response."""


@dataclass(frozen=True)
class PreparedSample:
    sample: Sample
    sources: Mapping[str, str]
    """Each channel's source. A channel that a step made has that of its `made_from`, or none.
    A filter's response has none."""
    origins: Mapping[str, str]
    """Each channel's modality or manifest column, as `Extractor.views` takes them."""
    regions: Mapping[str, Region]
    facts: SampleInfo
    unscaled: Mapping[str, Region] = field(default_factory=dict)
    """The region of each channel that a modality rescaled, with the values from before that."""
    outlines: Mapping[str, str] = field(default_factory=dict)
    """The name of each channel's region, if that is a mask of the manifest or of a segmenter."""


def through_steps(
    recipe: Recipe, record: ManifestRow, loaded: Loaded, watch: Watch | None = None
) -> tuple[Sample, dict[str, str]]:
    """Apply the steps. Return the sample, and the modality that each channel comes from."""
    sample = Sample(record.sample, {}, cells=record.cells, known=record.known)
    sources: dict[str, str] = {}
    for source, part in loaded.parts.items():
        part = _apply(recipe, source, part, loaded.origins, watch)
        if twice := sample.images.keys() & part.images.keys():
            raise InputError(f"Two modalities give the channel {listed(twice)}. Rename a column.")
        sources.update(dict.fromkeys(part.images, source))
        sample = Sample(
            sample.name,
            {**sample.images, **part.images},
            {**sample.masks, **part.masks},
            {**sample.patches, **part.patches},
            record.cells,
            {**sample.findings, **part.findings},
            sample.train_only or part.train_only,
            {**sample.emptied, **part.emptied},
            record.known,
        )
    sample = replace(sample, incomplete=bool(loaded.missing), lacks_first=loaded.lacks_first)
    sample = _apply(recipe, "", sample, loaded.origins, watch)
    made = {name: made_from(image) for name, image in sample.images.items()}
    sources |= {name: sources[of] for name, of in made.items() if of in sources}
    responses = _responses(sample)
    return sample, {name: source for name, source in sources.items() if name not in responses}


def _responses(sample: Sample) -> list[str]:
    """Return the channels that a filter has taken off their modality's scale."""
    return [name for name, image in sample.images.items() if image.attrs.get("is_response")]


def prepare_loaded(
    recipe: Recipe,
    record: ManifestRow,
    loaded: Loaded,
    watch: Watch | None = None,
    then: Callable[[Sample], Sample] = lambda sample: sample,
) -> PreparedSample:
    """Prepare a loaded sample for the extractors. `then` is applied after the last step."""
    drawn: set[str] = set()
    outlines = dict(loaded.mask_columns)
    offered = {name: list(present) for name, present in loaded.offered.items()}
    scoped = [each for source in (*recipe.own_steps, "") for each in recipe.scoped_steps(source)]
    scopes = {id(step): scope for step, scope in scoped}

    def watched(step: Step, before: Sample, after: Sample) -> None:
        drawn.update(after.masks.keys() - before.masks.keys() if step.segments else ())
        if step.segments:
            outlines.update(name_drawn_regions(before, after))
        for name in scopes[id(step)].names:
            present = [each for c in before.images for each in (c, loaded.origins.get(c, c))]
            offered.setdefault(name, []).extend(present)
        if watch:
            watch(step, before, after)

    sample, sources = through_steps(recipe, record, loaded, watched)
    sample = then(sample)
    stepped, sample = sample, _rescaled(recipe, sample, sources)
    simple = measure_simply(recipe, stepped, sources, loaded.blank)
    sample = leave_out_empty(recipe, sample, stepped, loaded.blank)

    regions, unscaled, missing, not_finite = {}, {}, dict(loaded.missing), {}
    for channel, image in sample.images.items():
        mask = sample.masks[channel].values if channel in sample.masks else None
        unit = image.attrs.get("unit", "pixel")
        region = Region.of(image.values, mask, spacing_of(image), unit)
        regions[channel] = with_pixel_facts(region, image)
        if image is not (earlier := stepped.images[channel]):
            finite = Region.of(earlier.values, region.mask).mask
            unscaled[channel] = replace(regions[channel], image=earlier.values, mask=finite)
        inside = int(np.count_nonzero(regions[channel].mask))
        lost = (image.size if mask is None else int(np.count_nonzero(mask))) - inside
        if lost and not image.attrs.get("is_ratio"):  # A ratio is undefined without signal.
            not_finite[channel] = lost
        if not inside:
            missing[channel] = sample.emptied.get(channel, "its region is empty")
    tiled = [channel for channel in sample.images if sample.patches.get(channel)]
    check_table(max((len(sample.patches[each]) for each in tiled), default=1), 1)
    layouts = [[(patch.name, patch.box) for patch in sample.patches[each]] for each in tiled]
    aligned = all(layout == layouts[0] for layout in layouts) and all(
        same_grid(sample.images[tiled[0]], sample.images[other]) for other in tiled[1:]
    )
    findings = {name: float(value) for name, value in sample.findings.items()}
    masks = {name: name in drawn for name in sample.masks if name not in sample.images}
    origins = {name: _origin(name, made_from(a), loaded) for name, a in sample.images.items()}
    facts = SampleInfo(missing, not_finite, aligned, simple, findings, sample.train_only, masks)
    filtered = [origins[name] for name in _responses(sample)]
    facts = replace(facts, origins=origins, offered=offered, filtered=filtered)
    return PreparedSample(sample, sources, origins, regions, facts, unscaled, outlines)


def _origin(channel: str, parent: str, loaded: Loaded) -> str:
    """Channels that a step made alike from one modality belong together, as `he_rim` does."""
    if not parent:
        return loaded.origins.get(channel, channel)
    added = [word for word in channel.split("_") if word not in parent.split("_")]
    return "_".join([loaded.origins.get(parent, parent), *added])


def _rescaled(recipe: Recipe, sample: Sample, sources: Mapping[str, str]) -> Sample:
    modalities = {source.name: source.modality for source in recipe.loader.sources}
    images = dict(sample.images)
    for channel, image in sample.images.items():
        source = sources.get(channel, "")
        if isinstance(modality := modalities.get(source), Rescales) and recipe.rescales(source):
            inside = sample.masks[channel].values if channel in sample.masks else None
            images[channel] = modality.rescale(image, inside)
    return replace(sample, images=images)


def _apply_one(step: Step, origins: Mapping[str, str], sample: Sample) -> Sample:
    after = step.apply(sample)
    if isinstance(step, SharesRegions) and step.shares_regions():
        return share_regions(sample, after, origins)
    return after


def _apply(
    recipe: Recipe, source: str, sample: Sample, origins: Mapping[str, str], watch: Watch | None
) -> Sample:
    """Apply the steps of the modality `source`, or with "" those of the study."""
    # By the first conventions, a region held only for the channel that it was drawn on.
    shared = origins if recipe.loader.choices.conventions > 1 else {}
    for step, scope in recipe.scoped_steps(source):
        if stage_of(step):  # It has been applied already, by `EarlySteps`.
            continue
        before = sample
        sample = apply_within(partial(_apply_one, step, shared), scope, sample, origins)
        if watch:
            watch(step, before, sample)
        for channel, patches in before.patches.items():
            old, new = before.images.get(channel), sample.images.get(channel)
            resized = old is not None and new is not None and old.shape != new.shape
            if resized and sample.patches.get(channel) is patches:
                raise InputError(
                    f"The step {type(step).__name__} resizes images that are already cut into "
                    "patches. Put it before the step that makes the patches."
                )
    return sample
