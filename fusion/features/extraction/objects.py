"""Gives a whole sample to an extractor that measures all its objects at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xarray import DataArray

from fusion.cohort.masks.objects import labels_of
from fusion.errors import InputError
from fusion.features.extraction.regions import channels_of_views, named_masks, ranged_regions
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.extraction.simple_measures import draw_objects
from fusion.features.extraction.steps.apply_steps import PreparedSample
from fusion.interfaces import Floats, LabelledImage, MeasuresObjects, Patch, spacing_of


class ObjectView(NamedTuple):
    """One view's features, with a row for each patch, or one row of NaN if there is no object."""

    view: str
    channels: Sequence[str]
    patches: Sequence[Patch]
    names: list[str]
    values: Floats
    places: dict[str, list[float]]


def measure_objects(
    prepared: PreparedSample, wanted: ExtractorSpec, is_outline: bool
) -> Iterator[ObjectView]:
    """Yield each view. An outline has the features' names, but zeros for their values."""
    sample, extractor = prepared.sample, wanted.extractor
    assert isinstance(extractor, MeasuresObjects)
    views = {
        view: channels
        for view, channels in channels_of_views(prepared, wanted).items()
        if wanted.suits(prepared.sources.get(channels[0], ""))
    }
    seen = ranged_regions(prepared, wanted)
    channels = {name: seen[name][1] for each in views.values() for name in each}
    if not channels:
        return
    first = next(iter(channels))
    patches = sample.patches.get(first, ())
    is_numbered = all(patch.number and not patch.augmented for patch in patches)
    if not (is_numbered and prepared.facts.aligned and channels.keys() <= sample.patches.keys()):
        raise InputError(
            f"The extractor '{wanted.name}' measures the same objects in all channels. Let the "
            "step that makes the objects come last, without tiles or augmented copies, and apply "
            "it to all the channels that are measured."
        )
    labels = draw_objects(() if is_outline else patches, sample.images[first].shape)
    roles = extractor.masks_for(first, named_masks(sample, first)) or {}
    masks = {role: labels_of(sample.masks[name]) for role, name in roles.items()}
    mean_only = frozenset(name for name in channels if sample.images[name].attrs.get("mean_only"))
    image = LabelledImage(labels, channels, masks, sample.incomplete, mean_only)
    found = extractor.extract_objects(image)
    # An object that later ones cover entirely is not found, and gets the last row, which is NaN.
    row_of = {number: row for row, number in enumerate(found.numbers.tolist())}
    rows = [row_of.get(patch.number, -1) for patch in patches] or [-1]
    places = {"object": [float(patch.number or 0) for patch in patches] or [np.nan]}
    for axis, at in _in_file(found.centroids, sample.images[first]).items():
        places[axis] = np.append(at, np.nan)[rows].tolist()
    for view, own in views.items():
        if not (columns := found.views[view]):
            continue
        if is_outline:
            is_empty = not (patches and channels[own[0]].mask.any())
            values = np.broadcast_to(np.nan if is_empty else 0.0, (len(rows), len(columns)))
        else:
            values = np.array([np.append(each, np.nan)[rows] for each in columns.values()]).T
            values[np.isinf(values)] = np.nan
        yield ObjectView(view, own, patches, list(columns), values, places)
        places = {}  # The views share their rows, so the first keeps the places for all.


def _in_file(centroids: Mapping[str, Floats], grid: DataArray) -> dict[str, Floats]:
    """Count positions from the file's first pixel, even after a crop or a flip."""
    stored = grid.attrs.get("stored_index", np.eye(4))
    start = np.linalg.solve(stored[:3, :3], stored[:3, 3])[-grid.ndim :] * spacing_of(grid)
    offsets = dict(zip("xyz", start[::-1], strict=False))
    return {axis: np.abs(at + offsets[axis]) for axis, at in centroids.items()}
