"""Finds the distinct masks of a sample, for the extractors that measure each mask once."""

from collections.abc import Iterable, Mapping

import numpy as np
from xarray import DataArray

from fusion.features.table.schema import coordinate
from fusion.interfaces import Sample


def name_drawn_regions(before: Sample, after: Sample) -> dict[str, str]:
    """Name each channel's drawn region after the first channel that has the same one."""
    drawn = {
        channel: after.masks[channel].values
        for channel in before.images
        if channel in after.masks and after.masks[channel] is not before.masks.get(channel)
    }
    names: dict[str, str] = {}
    for channel, mask in drawn.items():
        sharing = (other for other in names if mask.any() and np.array_equal(drawn[other], mask))
        names[channel] = f"{next(sharing, channel)}_region"
    return names


def first_channel_of_masks(
    sample: Sample, outlines: Mapping[str, str], channels: Iterable[str]
) -> dict[str, list[str]]:
    """Return, for each named mask, the first of `channels` that is measured inside it.

    A channel that is cut into tiles is passed over. Its tiles are equally large whatever the size
    of the mask, and a large image is never in memory whole.
    """
    first: dict[str, list[str]] = {}
    for channel in channels:
        is_tiled = any(patch.mask is None for patch in sample.patches.get(channel, ()))
        if channel in outlines and channel in sample.masks and not is_tiled:
            first.setdefault(outlines[channel], [channel])
    return first


def views_of_masks(table: DataArray) -> set[str]:
    """Return the views that measure masks. Each has its extractor's name, also as its modality."""
    about = (coordinate(table, name).tolist() for name in ("extractor", "channel", "modality"))
    return {name for name, *others in zip(*about, strict=True) if name and others == [name, name]}
