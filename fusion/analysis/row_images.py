"""Opens the images behind one row of a feature table again, for an analysis to show."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from xarray import DataArray

from fusion.cohort.images.grids import same_grid
from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.open_sample import excerpt, shrunken
from fusion.features.extraction.regions import regions_of
from fusion.features.extraction.settings.recipe import ExtractorSpec, ImageSource, Recipe
from fusion.features.extraction.steps.apply_steps import PreparedSample
from fusion.features.table.schema import coordinate
from fusion.interfaces import Range, Region, spacing_of


@dataclass(frozen=True)
class RowImages:
    """The images from which one row of the feature table was measured.

    Attributes
    ----------
    name : str
        The name of the row's sample.
    channels : dict of str to (DataArray, Region)
        Each channel's image and region before any step, unless a step made the channel.
    made : frozenset of str
        The channels that a step made.
    """

    name: str
    channels: Mapping[str, tuple[DataArray, Region]]
    made: frozenset[str]
    _prepared: PreparedSample
    _patch: str
    _ranges: Mapping[str, Range]

    def regions(self, spec: ExtractorSpec) -> dict[str, Region]:
        """Return, by view, the region that this extractor measured for the row."""
        found = {}
        for view, _, patches, regions, _ in regions_of(self._prepared, spec, self._ranges):
            named = {p.name: r for p, r in zip(patches, regions, strict=False) if not p.augmented}
            if usable := [r for r in (named.values() if patches else regions) if r.mask.any()]:
                # A row that averages several patches is shown by the largest of them.
                region = named.get(self._patch)
                if region is None or not region.mask.any():
                    region = max(usable, key=lambda r: np.count_nonzero(r.mask))
                found[view] = region
        return found


def open_row(table: DataArray, row: int, images: ImageSource) -> RowImages:
    """Read the sample of the table's `row`, and take it through the study's steps."""
    subject, sample, label, patch = (
        str(coordinate(table, name)[row]) for name in ("subject", "sample", "label", "patch")
    )
    own = [r for r in images.records if (r.subject, r.sample) == (subject, sample)]
    # A row that pools several may have its label from another, and has no patch.
    own = [r for r in own if r.label == label] or own
    own = [r for r in own if patch.startswith(r.patch) and not r.augmented] or own
    record = max(own, key=lambda each: len(each.patch))
    patch = patch.removeprefix(record.patch)
    prepared = excerpt(images.recipe, record, patch)
    channels, made = _originals(images.recipe, record, prepared)
    return RowImages(prepared.sample.name, channels, made, prepared, patch, images.recipe.ranges)


def _originals(
    recipe: Recipe, record: ManifestRow, prepared: PreparedSample
) -> tuple[dict[str, tuple[DataArray, Region]], frozenset[str]]:
    if small := shrunken(recipe, record):
        images = small.sample.images
        return {name: (image, small.regions[name]) for name, image in images.items()}, frozenset()
    found = {
        name: (image, prepared.regions[name]) for name, image in prepared.sample.images.items()
    }
    made = frozenset(found)
    for part in recipe.loader.load(record).parts.values():
        made = made.difference(part.images)
        for name in found.keys() & part.images.keys():
            image, (after, region) = part.images[name], found[name]
            mask = region.mask if same_grid(image, after) else part.masks.get(name)
            found[name] = image, Region.of(image.values, mask, spacing_of(image))
    return found, made
