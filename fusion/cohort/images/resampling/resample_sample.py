"""Brings the channels and masks of a loaded sample to the cohort's pixel size."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.common_form import CommonForm, Forms
from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.loading.loaded import Loaded
from fusion.cohort.images.pixel_sizes import ROUNDING
from fusion.cohort.images.resampling.area_average import (
    Axis,
    axes_of,
    resample_image,
    resample_mask,
)
from fusion.interfaces import Sample, spacing_of

if TYPE_CHECKING:
    from xarray import DataArray

MOST_ENLARGEMENT = 10
"""A file whose pixels are more than this many times too large is not measured."""


def resample_sample(
    loaded: Loaded, common: CommonForm, margins: Mapping[str, int | None] | None = None
) -> Loaded:
    """Resample every channel whose pixel size is not the cohort's, together with its masks.

    `margins` says how many pixels around its masks are read in the channels of each source. No time
    is spent on averaging those further out. None, or no entry, stands for all of the image.
    """
    if not (scales := scales_of_channels(loaded, common)):
        return loaded
    images = {name: image for part in loaded.parts.values() for name, image in part.images.items()}
    axes = {name: axes_of(images[name].shape, each) for name, each in scales.items()}
    unfit = {name: why for name, each in axes.items() if (why := why_unfit(each))}
    axes = {name: each for name, each in axes.items() if name not in unfit}
    resampled = resample_channels(loaded, axes, margins or {})
    parts = {source: _emptied(part, unfit) for source, part in resampled.parts.items()}
    return replace(loaded, parts=parts)


def resample_channels(
    loaded: Loaded, axes: Mapping[str, Sequence[Axis]], margins: Mapping[str, int | None]
) -> Loaded:
    """Resample the channels that `axes` names, and the masks on their grids."""
    masks: dict[int, DataArray] = {}  # Channels often share one mask.
    parts = {}
    for source, part in loaded.parts.items():
        own = [name for name in part.images if name in axes]
        for name, mask in part.masks.items():
            alike = (c for c in own if same_grid(part.images[c], mask))
            channel = name if name in part.images else next(alike, "")
            if channel in own and id(mask) not in masks:
                masks[id(mask)] = resample_mask(mask, axes[channel])
        moved = {name: masks.get(id(mask), mask) for name, mask in part.masks.items()}
        images = dict(part.images)
        for name in own:
            box = _box(moved.get(name), margins.get(source))
            images[name] = resample_image(images[name], axes[name], box)
        parts[source] = replace(part, images=images, masks=moved)
    return replace(loaded, parts=parts)


def scales_of_channels(loaded: Loaded, common: CommonForm) -> dict[str, tuple[float, ...]]:
    """Return the new pixel size over the present one, for the channels in which they differ.

    An image that states no pixel size follows one that it matches pixel for pixel.
    """
    images = {name: image for part in loaded.parts.values() for name, image in part.images.items()}
    found = {name: _scales(image, loaded.forms[name], common) for name, image in images.items()}
    scales = {name: each for name, each in found.items() if any(scale != 1 for scale in each)}
    for name, image in images.items():
        if image.attrs.get("unit", "pixel") == "pixel":
            alike = (each for other, each in scales.items() if same_grid(images[other], image))
            if followed := next(alike, None):
                scales[name] = followed
    return scales


def why_unfit(axes: Sequence[Axis]) -> str:
    """Return why resampling cannot make an image comparable with the others, or else ""."""
    if (enlargement := 1 / min(axis.scale for axis in axes)) > MOST_ENLARGEMENT:
        return f"its pixels are {enlargement:.0f} times as large as those of the cohort"
    if all(len(axis.new) == 1 for axis in axes):
        return "it is no larger than one of the cohort's pixels"
    return ""


def _scales(channel: DataArray, forms: Forms, common: CommonForm) -> tuple[float, ...]:
    """Return the scales of the first file whose pixel size the channel has.

    A modality may have projected the file along an axis, or kept its voxels in another order than
    the column's plane, so the axes are matched by their sizes.
    """
    if not any(common.scales(column, form) for column, form in forms.items()):
        return ()
    spacing = spacing_of(channel)
    for column, form in forms.items():
        sizes = common.sizes(column, form)
        usual = tuple(range(len(sizes)))[-channel.ndim :]
        for axes in (usual, *permutations(range(len(sizes)), channel.ndim)):
            pairs = zip((sizes[axis] for axis in axes), spacing, strict=False)
            is_alike = all(not a or math.isclose(a, b, rel_tol=ROUNDING) for a, b in pairs)
            if is_alike and any(sizes) and len(axes) == channel.ndim:
                scales = common.scales(column, form)
                return tuple(scales[axis] for axis in axes) if scales else ()
    return ()


def _box(mask: DataArray | None, margin: int | None) -> tuple[slice, ...] | None:
    """Return the box around a region with its margin, or None for the whole image."""
    if mask is None or margin is None:
        return None
    inside, box = mask.values, []
    for axis in range(inside.ndim):
        filled = np.flatnonzero(inside.any(tuple(set(range(inside.ndim)) - {axis})))
        first, last = filled[[0, -1]].tolist() if len(filled) else (0, 0)
        box.append(slice(max(first - margin, 0), last + 1 + margin))
    return tuple(box)


def _emptied(part: Sample, reasons: Mapping[str, str]) -> Sample:
    own = {name: why for name, why in reasons.items() if name in part.images}
    blank = {n: part.images[n].copy(data=np.zeros(part.images[n].shape, bool)) for n in own}
    return replace(part, masks={**part.masks, **blank}, emptied={**part.emptied, **own})
