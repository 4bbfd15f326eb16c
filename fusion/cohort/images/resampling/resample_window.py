"""Loads windows of a large sample at the cohort's pixel size."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.loading.load_window import Slide
from fusion.cohort.images.loading.loaded import Loaded
from fusion.cohort.images.resampling.area_average import (
    Axis,
    axes_of,
    old_box,
    on_new_grid,
    resample_mask,
)
from fusion.cohort.images.resampling.resample_sample import resample_channels, why_unfit
from fusion.cohort.images.windows import Window
from fusion.errors import InputError
from fusion.interfaces import Sample

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class ResampledSlide(Slide):
    """A slide whose grid, outline and windows are in the new pixels. `images` stay as stored."""

    stored: Slide = field(kw_only=True)
    axes: list[Axis] = field(kw_only=True)
    halo: int = field(kw_only=True)
    """How many stored pixels the steps that come before resampling look around a pixel."""

    @cached_property
    def grid(self) -> DataArray:
        blank = np.broadcast_to(False, [len(axis.new) for axis in self.axes])
        return on_new_grid(blank, self.stored.grid, self.axes)

    @property
    def window_shape(self) -> tuple[int, int]:
        sides = zip(self.stored.window_shape, self.axes[-2:], strict=True)
        height, width = (max(int(side / max(axis.scale, 1)), 1) for side, axis in sides)
        return height, width

    @cached_property
    def outline(self) -> Sample:
        outline = self.stored.outline
        distinct = {id(mask): mask for mask in outline.masks.values()}
        moved = {key: resample_mask(mask, self.axes) for key, mask in distinct.items()}
        masks = {name: moved[id(mask)] for name, mask in outline.masks.items()}
        return replace(outline, images=dict.fromkeys(outline.images, self.grid), masks=masks)

    def load(self, window: Window) -> Loaded:
        *slices, y, x = self.axes
        if window[0].step:  # A small picture takes every n-th pixel, and needs no averaging.
            steps = (
                max(round(each.step * a.scale), 1) for each, a in zip(window, (y, x), strict=True)
            )
            return self.stored.load(
                (slice(None, None, next(steps)), slice(None, None, next(steps)))
            )
        axes = [*slices, y.part(window[0], self.halo), x.part(window[1], self.halo)]
        *_, down, across = old_box(axes)
        loaded = self.stored.load((down, across))
        return resample_channels(loaded, dict.fromkeys(loaded.origins, axes), {})


def resample_slide(slide: Slide, halo: int) -> Slide:
    """Return the slide at the cohort's pixel size. All its images share one grid."""
    common = slide.loader.common
    found = (common.scales(c, image.attrs["file_form"]) for c, image in slide.images.items())
    if not (scales := next(filter(None, found), None)):
        return slide
    axes = axes_of(slide.grid.shape, scales)
    if why := why_unfit(axes):
        raise InputError(
            f"Its image cannot be resampled: {why}. Check its pixel size, or `resample`."
        )
    return ResampledSlide(
        slide.loader, slide.record, slide.images, stored=slide, axes=axes, halo=halo
    )
