"""Makes ring-shaped regions."""

from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from fusion import InputError, Mask, Sample, Step, spacing_of
from fusion_plugins.imaging.grids import named_mask, on_grid, region_of
from fusion_plugins.imaging.masks import filled, largest_part
from fusion_plugins.steps.masks.canal import centre_of, largest_hole


class Ring(Step):
    """Make each channel's region an outer region minus its canal.

    With no setting it tidies a draft: it keeps the largest part of each slice, and fills all its
    holes but the largest, which is the canal. With any setting it only narrows the region.
    """

    threadsafe = True

    outer: str | None = None
    """A mask column with the outer outline, such as "osteon_mask"."""
    canal: str | None = None
    """A mask column with the canal, such as "canal_mask"."""
    radii: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """The [inner, outer] radius from the canal's centre, in the image's unit of length."""

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        if self.radii and not self.radii[0] < self.radii[1]:
            raise ValueError("give radii as [inner, outer], the smaller first")
        return self

    def apply(self, sample: Sample) -> Sample:
        drawn = self.outer or self.canal or self.radii
        if not drawn and sample.images and not sample.masks.keys() & sample.images.keys():
            raise InputError(
                f"The step ring has no mask to tidy in sample '{sample.name}'. Give it outer and "
                "canal, or radii, or put kmeans_region first."
            )
        masks = dict(sample.masks)
        for channel, image in sample.images.items():
            if drawn:
                masks[channel] = on_grid(self._cut(sample, channel), masks.get(channel, image))
            elif channel in masks:
                planes = region_of(sample, channel).reshape(-1, *image.shape[-2:])
                masks[channel] = on_grid(np.reshape(list(map(_tidy, planes)), image.shape), image)
        return replace(sample, masks=masks)

    def _cut(self, sample: Sample, channel: str) -> Mask:
        region = region_of(sample, channel)
        if self.outer:
            region = region & named_mask(sample, self.outer, channel)
        canal = named_mask(sample, self.canal, channel) if self.canal else None
        if self.radii and region.any():
            y, x = centre_of(region, canal, sample.name)
            rows, columns = np.ogrid[: region.shape[-2], : region.shape[-1]]
            dy, dx = spacing_of(sample.images[channel])[-2:]
            radius = np.hypot((rows - y) * dy, (columns - x) * dx)
            region = region & (self.radii[0] <= radius) & (radius <= self.radii[1])
        return region if canal is None else region & ~canal


def _tidy(plane: Mask) -> Mask:
    part = largest_part(plane, corners=True)
    return filled(part) & ~largest_hole(part)
