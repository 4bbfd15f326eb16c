"""Finds which of a manifest's image columns each channel is made from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np

from fusion.cohort.manifest.rows import ManifestRow
from fusion.features.extraction.open_sample import excerpt
from fusion.features.extraction.regions import regions_of
from fusion.features.extraction.settings.recipe import Recipe


def columns_of_channels(recipe: Recipe, records: Sequence[ManifestRow]) -> dict[str, list[str]]:
    """Return the image columns that each channel depends on.

    Modalities and steps may read any channel, so each column is left out in turn from the fullest
    sample, to see whose regions change. A channel that is not in the answer may need every column.
    """
    columns = recipe.loader.images
    if len(columns) < 2:
        return {}
    record = max(records, key=lambda each: len(each.images) + len(each.masks))
    whole = _checksums(recipe, record)
    needs: dict[str, list[str]] = {channel: [] for channel in whole}
    for column in columns:
        others = {name: file for name, file in record.images.items() if name != column}
        without = _checksums(recipe, replace(record, images=others))
        for channel in whole:
            if column not in record.images or without.get(channel) != whole[channel]:
                needs[channel].append(column)
    return needs


def _checksums(recipe: Recipe, record: ManifestRow) -> dict[str, list[object]]:
    """Return checksums of all that the extractors would be given, by channel."""
    sums: dict[str, list[object]] = defaultdict(list)
    try:
        prepared = excerpt(recipe, record)
        for cut in (cut for wanted in recipe.wanted for cut in regions_of(prepared, wanted)):
            for each in cut.regions:
                arrays = (each.image, each.mask, *each.channels.values(), *each.masks.values())
                sums[cut.view] += [each.spacing, *(crc32(np.asarray(a).tobytes()) for a in arrays)]
    except Exception:  # A step that cannot do without a channel may fail in any way.
        return {}
    return sums
