"""Opens a sample's files: whole, or for reading by windows where they are large."""

from dataclasses import replace
from functools import partial

from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.masks.of_sample import region_columns
from fusion.features.extraction.apply_steps import PreparedSample, Watch, prepare_loaded
from fusion.features.extraction.by_window import WindowedSample, as_large
from fusion.features.extraction.recipe import Recipe
from fusion.features.inspection.stored_bands import Stored, describe_loaded, describe_slide


def open_sample(
    recipe: Recipe, record: ManifestRow, described: bool = False, watch: Watch | None = None
) -> tuple[PreparedSample | WindowedSample, Stored]:
    """Return the sample after its steps and, if `described`, how its files were stored."""
    loader = recipe.loader
    images = loader.open(record)
    forms = {column: image.attrs["file_form"] for column, image in images.items()}
    saved = partial(replace, forms=forms, conversions=loader.common.conversions(forms))
    large = as_large(recipe, record, images)
    if isinstance(large, WindowedSample):
        return large, saved(describe_slide(large.slide) if described else Stored())
    images = loader.in_memory(record, images)
    loaded = loader.assemble(record, images)
    stored = describe_loaded(images, loaded) if described else Stored()
    stored = saved(stored, large=bool(large), read_whole=large)
    return prepare_loaded(recipe, record, loaded, watch), stored


def screen_sample(recipe: Recipe, record: ManifestRow) -> dict[str, str]:
    """Read every file without running a modality or a step, and return `Stored.pixels`."""
    loader = recipe.loader
    images = loader.open(record)
    if isinstance(large := as_large(recipe, record, images), WindowedSample):
        return describe_slide(large.slide).pixels
    # A mask may be named for a channel that only a modality makes, so it has to wait for that.
    placed = {*loader.reserved_masks, *region_columns(loader.images, loader.masks)}
    later = [name for name in loader.masks if name not in placed]
    loader, record = loader.without(later), record.without(later)
    plain = [replace(source, modality=loader.fallback.modality) for source in loader.sources]
    images = loader.in_memory(record, images)
    return describe_loaded(images, replace(loader, sources=plain).assemble(record, images)).pixels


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
