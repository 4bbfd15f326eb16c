"""Measures what the features of a channel should beat: its size, brightness and signal."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TypedDict

import numpy as np
import pandas as pd

from fusion.features.extraction.empty_parts import SMALLEST_TILE
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.signal_share import Probes, count_signal, place_probes
from fusion.interfaces import Integers, Modality, Patch, Region, Sample, spacing_of
from fusion.interfaces.optional import MeasuresBaseline

WHOLE = ""
"""Stands for the name of a patch where a channel has none."""
PROBES_OF_WHOLE, PROBES_OF_PATCH = 4096, 64


class ChannelMeasures(TypedDict):
    """One channel's simple measures, in a form that the cache can hold and windows can add up."""

    value_unit: str
    """What the values mean, such as "HU", or "" if that is unknown."""
    baseline_for: str
    """The modality whose `baseline` is measured in this channel, or ""."""
    pixel_size: float
    """The area of a pixel, or the volume of a voxel."""
    pixels: int
    """The pixels of the region, or of its patches if it has any. Padding is not among them."""
    signal: int
    """How many of those pixels hold signal."""
    probes: list[Probes]
    """The probes of the patches whose signal is yet to be counted."""
    peak: float | None
    means: dict[str, float]
    """The mean of each patch that is measured and is not augmented."""
    patch_pixels: dict[str, int]
    """The pixels of each of those patches that has an outline of its own, as a cell does."""
    baselines: dict[str, float]
    """What the modality's `baseline_of` gave for each of those patches."""


def measure_simply(
    recipe: Recipe, sample: Sample, sources: Mapping[str, str], blank: Collection[str]
) -> dict[str, ChannelMeasures]:
    """Measure each channel that is not `blank`, as the steps left it and with its empty tiles.

    `sample` may be one window of a sample. Either way, `complete_measures` has the last word.
    """
    named = {each.name: each.modality for each in recipe.loader.sources if each.modality.baseline}
    found, drawn = {}, {}
    for channel, image in sample.images.items():
        source = sources.get(channel, "")
        modality = named.pop(source, None)  # Only its first channel has the baseline.
        if channel in blank:
            continue
        mask = sample.masks[channel].values if channel in sample.masks else None
        region = Region.of(image.values, mask, spacing_of(image))
        measures = found[channel] = ChannelMeasures(
            value_unit=image.attrs.get("value_unit", ""),
            baseline_for=source if modality else "",
            pixel_size=math.prod(region.spacing),
            pixels=0,
            signal=0,
            probes=[],
            peak=None,
            means={},
            patch_pixels={},
            baselines={},
        )
        # Hounsfield units and ratios have no dark background: every value that is there counts.
        has_background = measures["value_unit"] != "HU" and not image.attrs.get("is_ratio")
        patches = sample.patches.get(channel) or [Patch(WHOLE, (slice(None),) * image.ndim)]
        if all(p.number and not p.augmented for p in patches) and not isinstance(
            modality, MeasuresBaseline
        ):
            if id(patches) not in drawn:  # Channels mostly share their objects.
                drawn[id(patches)] = draw_objects(patches, image.shape)
            _add_objects(measures, region, patches, drawn[id(patches)], has_background)
        else:
            for patch in (patch for patch in patches if not patch.augmented):
                _add_patch(measures, region, patch, modality, has_background)
        if image.attrs.get("mean_only"):  # The peak of a lifetime map is the noise of a dim pixel.
            measures["peak"] = None
    return found


def draw_objects(patches: Sequence[Patch], shape: tuple[int, ...]) -> Integers:
    """Return the label image of patches that are numbered objects."""
    labels = np.zeros(shape, np.int64)
    for patch in patches:
        labels[patch.box][patch.mask] = patch.number or 0
    return labels


def _add_objects(
    measures: ChannelMeasures,
    region: Region,
    patches: Sequence[Patch],
    labels: Integers,
    has_background: bool,
) -> None:
    """Add all the objects at once, since there may be many thousands."""
    inside = region.mask & (labels > 0)
    _add_patch(measures, region, Patch(WHOLE, (), inside), None, has_background)
    owners, numbers = pd.factorize(labels[inside])
    names = {patch.number: patch.name for patch in patches}
    present = [names[number] for number in numbers.tolist()]
    sizes = np.bincount(owners)
    means = np.bincount(owners, region.image[inside]) / sizes
    measures["means"] = dict(zip(present, means.tolist(), strict=True))
    measures["patch_pixels"] = dict(zip(present, sizes.tolist(), strict=True))


def _add_patch(
    measures: ChannelMeasures,
    region: Region,
    patch: Patch,
    modality: Modality | None,
    has_background: bool,
) -> None:
    pixels, inside = region.image[patch.box], region.mask[patch.box]
    inside = inside if patch.mask is None else inside & patch.mask
    values = pixels.ravel() if np.count_nonzero(inside) == inside.size else pixels[inside]
    if not values.size:
        return
    mean, peak = float(values.sum(dtype=float)) / values.size, float(values.max())
    # The mean of a region that was normalised by itself is 0, and only rounding would vary.
    is_rounding = values.dtype.kind == "f" and abs(mean) < 1e-6 * peak
    measures["means"][patch.name] = 0.0 if is_rounding else mean
    measures["peak"] = peak if measures["peak"] is None else max(peak, measures["peak"])
    measures["pixels"] += values.size
    if patch.mask is not None:
        measures["patch_pixels"][patch.name] = values.size
    if isinstance(modality, MeasuresBaseline):
        measures["baselines"][patch.name] = float(modality.baseline_of(values))

    if values.dtype == bool:
        measures["signal"] += int(np.count_nonzero(values))
    elif values[0] == peak == values.min() and patch.mask is None and values.size >= SMALLEST_TILE:
        return  # An empty tile holds no signal, even if it is white.
    elif has_background:
        most = PROBES_OF_WHOLE if patch.name == WHOLE else PROBES_OF_PATCH
        measures["probes"].append(place_probes(pixels, inside, values, most))
    else:
        measures["signal"] += values.size


def complete_measures(
    windows: Sequence[Mapping[str, ChannelMeasures]],
) -> dict[str, ChannelMeasures]:
    """Join the measures of a sample's windows, or its only one, and count their signal."""
    joined = {}
    for channel, first in windows[0].items():
        parts = [window[channel] for window in windows]
        probed = count_signal([each for part in parts for each in part["probes"]])
        joined[channel] = first | {
            "pixels": sum(part["pixels"] for part in parts),
            "signal": sum(part["signal"] for part in parts) + probed,
            "probes": [],
            "peak": max((part["peak"] for part in parts if part["peak"] is not None), default=None),
            "means": {name: x for part in parts for name, x in part["means"].items()},
            "patch_pixels": {name: x for part in parts for name, x in part["patch_pixels"].items()},
            "baselines": {name: x for part in parts for name, x in part["baselines"].items()},
        }
    return joined
