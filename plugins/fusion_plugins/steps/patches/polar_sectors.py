"""Unwraps rings about their centre, and cuts them into sectors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import (
    Floats,
    InputError,
    Integers,
    Mask,
    Patch,
    Sample,
    Step,
    as_image,
    check_size,
    same_grid,
    spacing_of,
)
from fusion_plugins.imaging.grids import channels_by_grid, named_mask, region_of
from fusion_plugins.steps.masks.canal import centre_of, footprint


class PolarSectors(Step):
    """Unwrap each ring, and make a patch of each sector, as in section 4.7 of Zhang et al. 2026.

    The radius grows along y, and the angle along x, clockwise from three o'clock. Channels on one
    grid share the centre and the sectors. A patch is named as in `sector1`, and spans only the
    radii at which it has pixels.
    """

    threadsafe = True

    count: int = Field(default=8, ge=1, le=360)
    """The number of sectors. Those with no pixel are dropped."""
    canal: str | None = None
    """A mask column whose centroid is the centre. By default the region's largest hole."""

    def apply(self, sample: Sample) -> Sample:
        if sample.images and not sample.masks.keys() & sample.images.keys():
            raise InputError(
                f"The step polar_sectors needs a mask, and sample '{sample.name}' has none. Add a "
                "column called 'mask', or put the step ring or kmeans_region first."
            )
        images, masks, patches = dict(sample.images), dict(sample.masks), dict(sample.patches)
        for channels, region, centre in self._rings(sample):
            first = sample.images[channels[0]]
            spacing = spacing_of(first)
            polar = _polar(region, centre, spacing, self.count)
            dims = tuple(map(str, first.dims))
            # No affine map leads from polar indices to the scanner's space, so none is stated.
            wrap = partial(
                as_image,
                dims=dims,
                spacing=dict(zip(dims, (*spacing[:-2], *polar.spacing), strict=True)),
                unit=first.attrs.get("unit", "pixel"),
            )
            others = [name for name in sample.masks if name not in sample.images]
            for name in channels + [n for n in others if same_grid(sample.masks[n], first)]:
                masks[name] = wrap(polar.mask(region_of(sample, name)))
            for name in channels:
                images[name] = wrap(polar.image(images[name].values, region_of(sample, name)))
            patches.update(dict.fromkeys(channels, self._sectors(polar.mask(region))))
        return replace(sample, images=images, masks=masks, patches=patches)

    def locate_patches(self, sample: Sample) -> Mapping[str, Sequence[Patch]]:
        from scipy.ndimage import find_objects

        located: dict[str, Sequence[Patch]] = {}
        for channels, region, centre in self._rings(sample):
            dy, dx = spacing_of(sample.images[channels[0]])[-2:]
            y, x = np.ogrid[: region.shape[-2], : region.shape[-1]]
            turns = np.arctan2((y - centre[0]) * dy, (x - centre[1]) * dx) / (2 * np.pi)
            numbers = (np.floor(turns * self.count).astype(np.int16) % self.count + 1) * region
            sectors = [
                Patch(f"sector{number}", box, numbers[box] == number)
                for number, box in enumerate(find_objects(numbers), 1)
                if box
            ]
            located.update(dict.fromkeys(channels, sectors))
        return located

    def _rings(self, sample: Sample) -> Iterator[tuple[list[str], Mask, Floats]]:
        """Yield the channels of each grid that has a region, with that region and its centre."""
        for channels in channels_by_grid(sample):
            regions = [region_of(sample, name) for name in channels if name in sample.masks]
            if regions and (region := reduce(np.logical_or, regions)).any():
                canal = named_mask(sample, self.canal, channels[0]) if self.canal else None
                yield channels, region, centre_of(region, canal, sample.name)

    def _sectors(self, region: Mask) -> tuple[Patch, ...]:
        depth = tuple(slice(0, size) for size in region.shape[:-2])
        width, sectors = region.shape[-1] // self.count, []
        for number, sector in enumerate(np.split(footprint(region), self.count, axis=1)):
            if (rows := np.flatnonzero(sector.any(axis=1))).size:
                radii = slice(int(rows[0]), int(rows[-1]) + 1)
                angles = slice(number * width, (number + 1) * width)
                sectors.append(Patch(f"sector{number + 1}", (*depth, radii, angles)))
        return tuple(sectors)


@dataclass(frozen=True)
class _Polar:
    """Where each polar pixel comes from, as indices into a flattened slice."""

    spacing: tuple[float, float]
    within: Mask
    """Whether each polar pixel falls on the image, as (radii, angles)."""
    nearest: Integers
    corners: list[tuple[Integers, Floats]]
    """The four image pixels around each polar pixel, with their bilinear weights."""

    def mask(self, region: Mask) -> Mask:
        return np.asarray(self.within & _take(region, self.nearest))

    def image(self, pixels: NDArray[Any], region: Mask) -> NDArray[Any]:
        """Unwrap an image, bilinearly among the region's finite pixels. The rest gets their
        mean.
        """
        usable = region & np.isfinite(pixels)
        known = np.where(usable, pixels, 0).astype(float)
        values = _take(known, self.nearest)
        change, total = np.zeros((2, *values.shape))
        for places, weights in self.corners:
            weights = weights * _take(usable, places)
            # Averaging differences keeps flat areas exactly flat.
            change += weights * (_take(known, places) - values)
            total += weights
        inside = self.mask(usable)
        values += change / np.where(inside, total, 1)
        values[~inside] = values[inside].mean() if inside.any() else 0
        values[self.mask(region) & ~inside] = np.nan
        return values.astype(np.result_type(pixels.dtype, np.float32))


def _polar(region: Mask, centre: Floats, spacing: tuple[float, ...], count: int) -> _Polar:
    """Return a polar grid with a row for each pixel of radius.

    Its columns are about one pixel wide at the region's mean radius.
    """
    dy, dx = spacing[-2:]
    height, width = region.shape[-2:]
    rows, columns = np.nonzero(footprint(region))
    step = min(dy, dx)
    distances = np.hypot((rows - centre[0]) * dy, (columns - centre[1]) * dx) / step
    low, high = math.floor(distances.min()), math.ceil(distances.max())
    circle = 2 * math.pi * max(float(distances.mean()), 1)
    turn = count * max(round(circle / count), 1)
    check_size((*region.shape[:-2], high - low + 1, turn))
    radii, angles = step * np.arange(low, high + 1)[:, None], np.arange(turn) * (2 * np.pi / turn)
    y, x = centre[0] + radii * np.sin(angles) / dy, centre[1] + radii * np.cos(angles) / dx
    within = (y >= -0.5) & (y <= height - 0.5) & (x >= -0.5) & (x <= width - 0.5)
    y, x = y.clip(0, height - 1), x.clip(0, width - 1)
    corners = [
        ((row * width + column).astype(np.int64), across * down)
        for row, down in ((np.floor(y), 1 - y % 1), (np.ceil(y), y % 1))
        for column, across in ((np.floor(x), 1 - x % 1), (np.ceil(x), x % 1))
    ]
    nearest = (y.round() * width + x.round()).astype(np.int64)
    return _Polar((step, step * circle / turn), within, nearest, corners)


def _take(pixels: NDArray[Any], places: Integers) -> NDArray[Any]:
    return pixels.reshape(*pixels.shape[:-2], -1).take(places, axis=-1)
