"""Opens a sample's files: whole, or for reading by windows where they are large."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fusion.cohort.images.common_form import FileForm, Forms
from fusion.cohort.images.resampling.resample_sample import resample_sample
from fusion.cohort.images.resampling.resample_window import resample_slide
from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.masks.of_sample import region_columns
from fusion.features.extraction.by_window import WindowedSample, as_large
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.apply_steps import PreparedSample, Watch, prepare_loaded
from fusion.features.extraction.steps.early_steps import EarlySteps
from fusion.features.inspection.stored_bands import (
    Stored,
    describe_loaded,
    describe_slide,
    digest_images,
)
from fusion.interfaces.optional import NeedsMasks, halo_of, stage_of

if TYPE_CHECKING:
    from xarray import DataArray

MARGIN = 8
"""The pixels around a mask that are resampled in full, even if nothing says that it reads them."""


def open_sample(
    recipe: Recipe,
    record: ManifestRow,
    described: bool = False,
    watch: Watch | None = None,
    images: Mapping[str, DataArray] | None = None,
) -> tuple[PreparedSample | WindowedSample, Stored]:
    """Return the sample after its steps and, if `described`, how its files were stored.

    `images` are its files, if the loader has opened them already.
    """
    loader = recipe.loader
    images = loader.open(record) if images is None else images
    forms = forms_of(images)
    saved = partial(replace, forms=forms, conversions=loader.common.conversions(forms))
    large, early = as_large(recipe, record, images), EarlySteps(recipe, watch)
    if isinstance(large, WindowedSample):
        stored = describe_slide(large.slide) if described else Stored()
        halo = sum(halo_of(step) or 0 for step in recipe.all_steps)
        slide = replace(large.slide, correct=early.correction)
        return replace(large, slide=resample_slide(slide, halo)), saved(stored)
    images = loader.in_memory(record, images)
    loaded = loader.assemble(record, images, correct=early.correction)
    stored = describe_loaded(images, loaded) if described else Stored()
    stored = saved(stored, large=bool(large), read_whole=large)
    loaded = resample_sample(early.on_stored_grid(loaded), loader.common, _margins(recipe))
    return prepare_loaded(recipe, record, loaded, watch), stored


def forms_of(images: Mapping[str, DataArray]) -> dict[str, FileForm]:
    return {column: image.attrs["file_form"] for column, image in images.items()}


def _margins(recipe: Recipe) -> dict[str, int | None]:
    """Return how far beyond their masks each source's channels are read, or None for anywhere."""
    margins: dict[str, int | None] = {}
    for source in (*recipe.loader.sources, recipe.loader.fallback):
        steps = (*recipe.own_steps.get(source.name, ()), *recipe.steps)
        halos = [halo_of(step) for step in steps if not (step.lays_out or stage_of(step))]
        is_local = None not in halos and not any(w.extractor.reads_context for w in recipe.wanted)
        margins[source.name] = MARGIN + sum(filter(None, halos)) if is_local else None
    return margins


def screen_sample(recipe: Recipe, record: ManifestRow) -> tuple[dict[str, str], Forms]:
    """Read every file without running a modality or a step. Return its digests and its forms."""
    loader = recipe.loader
    images = loader.open(record)
    if isinstance(large := as_large(recipe, record, images), WindowedSample):
        return describe_slide(large.slide).pixels, forms_of(images)
    # A mask may be named for a channel that only a modality makes, so it has to wait for that.
    placed = {*loader.reserved_masks, *region_columns(loader.images, loader.masks)}
    needing = (each.modality for each in loader.sources if isinstance(each.modality, NeedsMasks))
    placed -= {name for modality in needing for name in modality.needs_masks()}
    later = [name for name in loader.masks if name not in placed]
    loader, record = loader.without(later), record.without(later)
    plain = [replace(source, modality=loader.fallback.modality) for source in loader.sources]
    images = loader.in_memory(record, images)
    # This refuses unusable masks.
    replace(loader, sources=plain, keeps_padding=True).assemble(record, images)
    return digest_images(images), forms_of(images)


def excerpt(
    recipe: Recipe, record: ManifestRow, patch: str = "", watch: Watch | None = None
) -> PreparedSample:
    """Return the sample after its steps or, if it is large, the window that holds `patch`."""
    sample, _ = open_sample(recipe, record, watch=watch)
    return sample.around(patch, watch) if isinstance(sample, WindowedSample) else sample


def shrunken(recipe: Recipe, record: ManifestRow) -> PreparedSample | None:
    """Return a small picture of a sample that is read by windows, or None for any other."""
    large = as_large(recipe, record, recipe.loader.open(record))
    return large.overview() if isinstance(large, WindowedSample) else None


def picture(recipe: Recipe, record: ManifestRow) -> PreparedSample:
    """Return the sample after its steps or, if it is large, a small picture of it."""
    sample, _ = open_sample(recipe, record)
    return sample.overview() if isinstance(sample, WindowedSample) else sample
