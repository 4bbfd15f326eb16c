"""Cuts off what is no specimen, such as a burnt-in scale bar or the dark corners of a field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import AfterValidator, NonNegativeInt, model_validator

from fusion import Exhibit, InputError, Sample, Step, cut_box, same_grid
from fusion_plugins.imaging.grids import channels_by_grid
from fusion_plugins.steps.corrections.bands import in_words
from fusion_plugins.steps.corrections.figures import before_and_after

if TYPE_CHECKING:
    from xarray import DataArray


def _check_order(span: tuple[int, int]) -> tuple[int, int]:
    if 0 <= span[1] <= span[0] or span[1] <= span[0] < 0:
        raise ValueError("give the first pixel to keep, and then a later one to stop before")
    return span


Span: TypeAlias = Annotated[tuple[int, int], AfterValidator(_check_order)]


class Crop(Step):
    """Keep a part of each channel and of its masks. Pixels are counted in the file, from 0."""

    threadsafe = True

    margin: NonNegativeInt = 0
    """The pixels to cut off each of the four sides."""
    x: Span | None = None
    """The columns to keep, as [first, one past the last]. Negative numbers count from the end."""
    y: Span | None = None
    """The rows to keep, in the same way: [0, -40] cuts off the last 40."""
    z: Span | None = None
    """The slices to keep, in the same way."""

    @model_validator(mode="after")
    def _check_part(self) -> Self:
        if not (self.margin or self.x or self.y or self.z):
            raise ValueError("give a margin to cut off, or the x, y or z to keep")
        return self

    def stage(self) -> Literal["channels"]:
        return "channels"

    def apply(self, sample: Sample) -> Sample:
        images, masks = dict(sample.images), dict(sample.masks)
        for channels in channels_by_grid(sample):
            grid = sample.images[channels[0]]
            box = self._box(channels[0], grid)
            images |= {name: cut_box(sample.images[name], box) for name in channels}
            for name, mask in sample.masks.items():
                if name in channels or (name not in images and same_grid(mask, grid)):
                    masks[name] = cut_box(mask, box)
        return replace(sample, images=images, masks=masks)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        return before_and_after("crop", "Cropping", examples)

    def _box(self, name: str, image: DataArray) -> tuple[slice, ...]:
        """Return the part to keep, in the image's own axes, which may be the file's reordered."""
        to_file = image.attrs.get("stored_index", np.eye(4))[-image.ndim - 1 :, -image.ndim - 1 :]
        ends = to_file[:-1] @ np.transpose(
            [[*[0] * image.ndim, 1], [*np.subtract(image.shape, 1), 1]]
        )
        stored = image.attrs.get("canvas", [ends.max(axis=1).round() + 1])[0][-image.ndim :]
        spans, margins = (self.z, self.y, self.x), (0, self.margin, self.margin)
        box = [slice(None)] * image.ndim
        for axis, length in enumerate(map(int, stored), -image.ndim):
            wanted = range(length)[slice(*spans[axis] or (None,))]
            first, end = max(wanted.start, margins[axis]), min(wanted.stop, length - margins[axis])
            own = int(np.abs(to_file[axis - 1, :-1]).argmax())
            places = to_file[axis - 1, own] * np.arange(image.shape[own]) + to_file[axis - 1, -1]
            if not len(kept := np.flatnonzero((places >= first) & (places < end))):
                raise InputError(
                    f"The step crop leaves nothing of {name}, which has {in_words(image.shape)} "
                    "pixels. Keep more, or limit the step to other channels with `for`."
                )
            box[own] = slice(kept[0], kept[-1] + 1)
        return tuple(box)
