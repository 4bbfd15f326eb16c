"""Makes regions of a fixed size about given centres."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np
from pydantic import PositiveInt, model_validator

from fusion import MICROMETRES, InputError, Patch, Sample, Step, spacing_of
from fusion_plugins.imaging.grids import channels_by_grid, named_mask, on_grid, region_of

if TYPE_CHECKING:
    from xarray import DataArray

Centres: TypeAlias = dict[int, tuple[float, float]]
"""The (y, x) of the centre in pixels, by slice."""


class Squares(Step):
    """Set the region to a square about a centre, with a patch for each slice, named as in `z12`.

    The centre comes from the manifest's columns `x`, `y` and `z`, or else from a mask.
    """

    threadsafe = True

    size: PositiveInt = 50
    """The side, in pixels."""
    x: str | None = None
    """The manifest column with the centre's x. Without it, the centre is a mask's."""
    y: str | None = None
    """The manifest column with the centre's y."""
    z: str | None = None
    """The manifest column with the centre's z."""
    unit: Literal["pixel", "mm"] = "pixel"
    """The unit of those columns: the file's pixels and slices counted from 0, or mm in the
    scanner's LPS space.
    """
    mask: str | None = None
    """The mask column that gives the centre. By default the image's own mask."""
    slices: PositiveInt | None = None
    """The number of slices about the centre. By default, one if `z` is given, and otherwise
    all slices, or all that a mask marks.
    """

    @model_validator(mode="after")
    def _check_centre(self) -> Self:
        if self.needs_columns() and (self.mask or not (self.x and self.y)):
            raise ValueError("give both of the columns x and y, or else a mask")
        return self

    def needs_columns(self) -> Sequence[str]:
        return [name for name in (self.z, self.y, self.x) if name]

    def apply(self, sample: Sample) -> Sample:
        masks, patches, grids = dict(sample.masks), dict(sample.patches), channels_by_grid(sample)
        if self.x and self.unit == "pixel" and len(grids) > 1:
            raise InputError(
                f"In sample '{sample.name}', {grids[0][0]} and {grids[1][0]} lie on different "
                'grids, so a centre in pixels is ambiguous. Give it with unit = "mm", or as a mask.'
            )
        for channels in grids:
            image = sample.images[channels[0]]
            centres = (
                self._centres_from_columns(sample, image)
                if self.x
                else self._centres_from_mask(sample, channels)
            )
            laid = tuple(self._patch(sample, channels[0], z, *at) for z, at in centres.items())
            inside = np.zeros(image.shape, bool)
            for patch in laid:
                inside[patch.box] = True
            masks.update(dict.fromkeys(channels, on_grid(inside, image)))
            patches.update(dict.fromkeys(channels, laid))
        return replace(sample, masks=masks, patches=patches)

    def _centres_from_columns(self, sample: Sample, image: DataArray) -> Centres:
        for column in self.needs_columns():
            if math.isnan(sample.cells.get(column, math.nan)):
                raise InputError(
                    f"Sample '{sample.name}' has no centre: its '{column}' is empty. Fill it in, "
                    "or remove the row."
                )
        z, y, x = (sample.cells[name] if name else 0.0 for name in (self.z, self.y, self.x))
        if self.unit == "mm":
            z, y, x = self._in_pixels(sample, image, z, y, x)
        elif "stored_index" in image.attrs:
            z, y, x = self._reorder_centre(sample, image, z, y, x)
        if self.z:
            return dict.fromkeys(_span(z, self.slices or 1), (y, x))
        scanned = np.flatnonzero(np.isfinite(_stack(image.values)).any(axis=(1, 2))).tolist()
        if self.slices and scanned:
            return dict.fromkeys(_span(sum(scanned) / len(scanned), self.slices), (y, x))
        return dict.fromkeys(scanned, (y, x))

    def _reorder_centre(
        self, sample: Sample, image: DataArray, z: float, y: float, x: float
    ) -> list[float]:
        """Convert a centre from the file's own pixel indices to those of the reoriented scan."""
        to_stored = image.attrs["stored_index"]
        if not (self.z or to_stored[0, 0]):
            raise InputError(
                f"The slices of sample '{sample.name}' are stored in another plane than they are "
                "measured in, so a centre in pixels needs the column z too. Give that, or a mask."
            )
        return list(np.linalg.solve(to_stored, [z, y, x, 1])[:3])

    def _in_pixels(
        self, sample: Sample, image: DataArray, z: float, y: float, x: float
    ) -> list[float]:
        if "affine" in image.attrs and self.z:
            return list(np.linalg.solve(image.attrs["affine"], [x, y, z, 1])[:3])
        if "affine" not in image.attrs and (unit := image.attrs.get("unit")) in MICROMETRES:
            sizes = np.multiply(spacing_of(image), MICROMETRES[str(unit)] / MICROMETRES["mm"])
            # The file's first pixel is not the image's, if that was cropped or resampled.
            first = np.linalg.inv(image.attrs.get("stored_index", np.eye(4)))[:3, 3]
            return list(first + np.divide([z, y, x], (1, *sizes)[-3:]))
        cause = "needs the column z too" if "affine" in image.attrs else "needs a pixel size"
        raise InputError(
            f"In sample '{sample.name}', a centre in mm {cause}. Give that, or centres in pixels."
        )

    def _centres_from_mask(self, sample: Sample, channels: Sequence[str]) -> Centres:
        if self.mask:
            marked = named_mask(sample, self.mask, channels[0])
        elif own := [name for name in channels if name in sample.masks]:
            marked = region_of(sample, own[0])
        else:
            raise InputError(
                f"Sample '{sample.name}' has no centre for {channels[0]}. Add a mask column, or "
                "name the manifest's columns of centres with x and y."
            )
        z, y, x = np.nonzero(_stack(marked))
        if self.slices and len(z):
            return dict.fromkeys(_span(z.mean(), self.slices), (y.mean(), x.mean()))
        return {at: (y[z == at].mean(), x[z == at].mean()) for at in np.unique(z).tolist()}

    def _patch(self, sample: Sample, channel: str, z: int, y: float, x: float) -> Patch:
        image = sample.images[channel]
        stack, spans = _stack(image.values), (_span(z, 1), _span(y, self.size), _span(x, self.size))
        box = tuple(slice(span.start, span.stop) for span in spans)
        fits = all(0 <= s.start < s.stop <= n for s, n in zip(box, stack.shape, strict=True))
        if not (fits and np.isfinite(stack[box]).any()):
            there = "has no values there" if fits else f"is {' x '.join(map(str, image.shape))}"
            raise InputError(
                f"In sample '{sample.name}', the {self.size} x {self.size} square about the pixel "
                f"x = {x:g}, y = {y:g} of slice {z} leaves the image {channel}, which {there}. "
                "Check the centre and its unit, or lower `size` or `slices`."
            )
        return Patch(f"z{z}", box[-image.ndim :])


def _span(centre: float, count: int) -> range:
    """Return the `count` indices nearest the centre. A tie goes to the lower index."""
    start = math.ceil(round(centre - count / 2, 3))
    return range(start, start + count)


def _stack(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 3 else pixels[None]
