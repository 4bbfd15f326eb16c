"""Measures what the features of a channel should beat: its size, brightness and signal."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from fusion.features.extraction.recipe import Recipe
from fusion.interfaces import Modality, Patch, Region, Sample, spacing_of
from fusion.interfaces.optional import MeasuresBaseline

WHOLE = ""
"""Stands for the name of a patch where a channel has none."""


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
    peak: float | None
    means: dict[str, float]
    """The mean of each patch that is measured and is not augmented."""
    patch_pixels: dict[str, int]
    """The pixels of each of those patches that has an outline of its own, as a cell does."""
    baselines: dict[str, float]
    """What the modality's `baseline_of` gave for each of those patches."""


def measure_simply(
    recipe: Recipe, sample: Sample, rescaled: Sample, sources: Mapping[str, str]
) -> dict[str, ChannelMeasures]:
    """Measure each channel of a sample that has been through the steps.

    Intensities are those that the steps left, unless the modality's `rescale` gave them a unit of
    its own, as the normalisation of MRI does.
    """
    named = {each.name: each.modality for each in recipe.loader.sources if each.modality.baseline}
    found = {}
    for channel, image in sample.images.items():
        source = sources.get(channel, "")
        modality = named.pop(source, None)  # Only its first channel has the baseline.
        unit, intensities = image.attrs.get("value_unit", ""), image.values
        if rescaled.images[channel].attrs.get("value_unit", "") not in ("", unit) and not modality:
            normalised = rescaled.images[channel]
            unit, intensities = normalised.attrs["value_unit"], normalised.values
        mask = sample.masks[channel].values if channel in sample.masks else None
        region = Region.of(intensities, mask, spacing_of(image))
        found[channel] = ChannelMeasures(
            value_unit=unit,
            baseline_for=source if modality else "",
            pixel_size=math.prod(region.spacing),
            pixels=0,
            signal=0,
            peak=None,
            means={},
            patch_pixels={},
            baselines={},
        )
        signal = image.values != 0
        for patch, inside in _parts(region, sample.patches.get(channel, ())):
            found[channel]["pixels"] += int(np.count_nonzero(inside))
            found[channel]["signal"] += int(np.count_nonzero(signal[patch.box] & inside))
            _add_intensities(found[channel], patch, region.image[patch.box][inside], modality)
    return found


def _parts(region: Region, patches: Sequence[Patch]) -> Iterator[tuple[Patch, NDArray[np.bool_]]]:
    """Yield each patch that is not augmented, with the part of its box that lies in the region."""
    for patch in patches or [Patch(WHOLE, (slice(None),) * region.mask.ndim)]:
        if not patch.augmented:
            inside = region.mask[patch.box]
            yield patch, inside if patch.mask is None else inside & patch.mask


def _add_intensities(
    found: ChannelMeasures, patch: Patch, values: NDArray[Any], modality: Modality | None
) -> None:
    if not values.size:
        return
    mean, peak = float(values.sum(dtype=float)) / values.size, float(values.max())
    # The mean of a region that was normalised by itself is 0, and only rounding would vary.
    is_rounding = values.dtype.kind == "f" and abs(mean) < 1e-6 * peak
    found["means"][patch.name] = 0.0 if is_rounding else mean
    found["peak"] = peak if found["peak"] is None else max(peak, found["peak"])
    if patch.mask is not None:
        found["patch_pixels"][patch.name] = values.size
    if isinstance(modality, MeasuresBaseline):
        found["baselines"][patch.name] = float(modality.baseline_of(values))


def join_windows(windows: Sequence[Mapping[str, ChannelMeasures]]) -> dict[str, ChannelMeasures]:
    """Return the measures of a sample from those of its windows, which share no patch."""
    joined = {}
    for channel, first in windows[0].items():
        parts = [window[channel] for window in windows]
        joined[channel] = first | {
            "pixels": sum(part["pixels"] for part in parts),
            "signal": sum(part["signal"] for part in parts),
            "peak": max((part["peak"] for part in parts if part["peak"] is not None), default=None),
            "means": {name: x for part in parts for name, x in part["means"].items()},
            "patch_pixels": {name: x for part in parts for name, x in part["patch_pixels"].items()},
            "baselines": {name: x for part in parts for name, x in part["baselines"].items()},
        }
    return joined
