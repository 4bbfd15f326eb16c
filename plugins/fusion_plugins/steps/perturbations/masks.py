"""Moves the outline of each mask a little, as another reader might have drawn it."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from fusion import Floats, Mask, Sample, Step, spacing_of
from fusion_plugins.imaging.distances import (
    box_around,
    grow,
    nearest_objects,
    pixels_within,
    shrink,
)
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.steps.perturbations.seeds import generator_for

if TYPE_CHECKING:
    from xarray import DataArray

REACH = 2
"""No outline moves by more than this many times the distance."""


class _MovesOutlines(Step):
    threadsafe = True
    change: ClassVar[str]
    """What it does to masks, in words that the distance completes."""

    distance: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """In the study's unit of length. By default the width of a pixel, and at least 1 mm in images
    that are measured in mm."""

    @abstractmethod
    def move(self, inside: Mask, spacing: Floats, distance: float) -> Mask:
        """Return the changed region, in a box that leaves room around it where the image does."""

    def apply(self, sample: Sample) -> Sample:
        return replace(sample, masks={name: self._moved(m) for name, m in sample.masks.items()})

    def describe_for_methods(self, channels: str) -> str:
        distance = "one pixel (at least 1 mm, where lengths are in mm)"
        if self.distance:
            distance = f"{self.distance:g}, in the study's unit of length"
        return f"The masks of {channels} were {self.change} {distance}."

    def _moved(self, mask: DataArray) -> DataArray:
        inside, spacing = np.asarray(mask.values, bool), np.array(spacing_of(mask))
        if not inside.any() or inside.all():
            return mask
        least = 1.0 if mask.attrs.get("unit") == "mm" else 0.0
        distance = self.distance or max(*spacing[-2:], least)
        room = pixels_within(REACH * distance, spacing.tolist())
        box = box_around(inside, [pixels + 2 for pixels in room])
        changed = np.zeros(inside.shape, bool)
        changed[box] = self.move(inside[box], spacing, distance)
        if "object" not in mask.coords:
            return on_grid(changed, mask)
        objects = mask["object"].values
        numbers = np.zeros_like(objects)
        numbers[box] = nearest_objects(objects[box], inside[box], spacing_of(mask)) * changed[box]
        return on_grid(changed, mask).assign_coords(object=(mask.dims, numbers))


class Grow(_MovesOutlines):
    """Add to each mask the pixels that lie within a distance of it."""

    change = "grown by"

    def move(self, inside: Mask, spacing: Floats, distance: float) -> Mask:
        return grow(inside, spacing.tolist(), distance)


class Shrink(_MovesOutlines):
    """Take from each mask the pixels that lie within a distance of its outside.

    A mask that is too thin for that vanishes, and its channel then has no features.
    """

    change = "shrunk by"

    def move(self, inside: Mask, spacing: Floats, distance: float) -> Mask:
        return shrink(inside, spacing.tolist(), distance)


class Shift(_MovesOutlines):
    """Move each mask by a distance in a random direction, rounded to whole pixels."""

    change = "shifted in a random direction by"

    seed: int = Field(default=0, ge=0)
    """Seeds the direction, together with the mask itself."""

    def move(self, inside: Mask, spacing: Floats, distance: float) -> Mask:
        from scipy.ndimage import shift

        # An axis along which the distance rounds to no pixel takes no share of it.
        free = (2 * distance > spacing) & (np.array(inside.shape) > 1)
        if not free.any():
            return inside
        direction = generator_for(inside, self.seed).normal(size=inside.ndim) * free
        pixels = direction / np.linalg.norm(direction) * distance / spacing
        whole = np.round(pixels)
        if not whole.any():
            longest = np.abs(pixels).argmax()
            whole[longest] = np.sign(pixels[longest])
        return np.asarray(shift(inside, whole, order=0))


class Roughen(_MovesOutlines):
    """Move each mask's outline in and out at random, smoothly along it.

    The distance is the standard deviation of the move, which is never over twice that.
    """

    change = "roughened by a smooth Gaussian random field with a standard deviation of"

    smoothness: float = Field(default=2, gt=0, le=20)
    """The standard deviation of the Gaussian that smooths the moves, in multiples of `distance`."""
    seed: int = Field(default=0, ge=0)
    """Seeds the moves, together with the mask itself."""

    def move(self, inside: Mask, spacing: Floats, distance: float) -> Mask:
        from scipy.ndimage import gaussian_filter

        white = generator_for(inside, self.seed).standard_normal(inside.shape, np.float32)
        widths = np.minimum(self.smoothness * distance / spacing, inside.shape)
        field = gaussian_filter(white, widths, mode="wrap")
        field -= field.mean()
        moves = np.clip(field / (field.std() or 1), -REACH, REACH) * distance
        # The outline lies half a pixel short of the nearest pixel on its other side.
        across = np.where(inside, _distance_to(~inside, spacing), _distance_to(inside, spacing))
        across -= spacing.min() / 2
        return np.asarray(np.where(inside, -across, across) < moves)


def _distance_to(region: Mask, spacing: Floats) -> Floats:
    from scipy.ndimage import distance_transform_edt

    return np.asarray(distance_transform_edt(~region, spacing))
