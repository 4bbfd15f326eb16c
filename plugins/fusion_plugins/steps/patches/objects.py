"""Makes one patch for each object of a mask."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from fusion import InputError, Patch, Sample, Step, TakesObjects
from fusion_plugins.imaging.grids import channels_by_grid, empty_mask

if TYPE_CHECKING:
    from xarray import DataArray


class Objects(Step, TakesObjects):
    """Make a patch of each label or drawn shape, or of each connected part of a plain mask.

    Pixels that touch at a corner are connected. A patch is named for its number, as in `object7`.
    Channels on one grid share their patches: labels of different masks are matched by number, and
    a channel without labels takes those of the first that has them.
    """

    threadsafe = True

    min_size: PositiveInt = 1
    """Objects of fewer pixels are dropped. With none left, the sample's region is empty."""

    def apply(self, sample: Sample) -> Sample:
        if not sample.masks.keys() & sample.images.keys():
            raise InputError(
                f"The step objects needs a mask, and sample '{sample.name}' has none. Add a "
                "column called 'mask', or put a step that draws one first."
            )
        masks, patches = dict(sample.masks), dict(sample.patches)
        for channels in channels_by_grid(sample):
            if not (own := {name: masks[name] for name in channels if name in masks}):
                continue
            numbers = _numbers(own)
            boxes = self._boxes(numbers)
            for name in channels:
                objects = numbers.get(name, next(iter(numbers.values())))
                patches[name] = tuple(
                    Patch(f"object{number}", box, objects[box] == number) for number, box in boxes
                )
                if not boxes:
                    masks[name] = empty_mask(sample.images[name])
        return replace(sample, masks=masks, patches=patches)

    def _boxes(self, numbers: Mapping[str, NDArray[Any]]) -> list[tuple[int, tuple[slice, ...]]]:
        """Return each object that is large enough in any channel, with the box that spans it in
        all.
        """
        from scipy.ndimage import value_indices

        found: dict[int, list[tuple[NDArray[Any], ...]]] = {}
        for objects in {id(each): each for each in numbers.values()}.values():
            for number, pixels in value_indices(objects, ignore_value=0).items():
                found.setdefault(int(number), []).append(pixels)
        return [
            (number, tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.hstack(places)))
            for number, places in sorted(found.items())
            if max(len(pixels[0]) for pixels in places) >= self.min_size
        ]


def _numbers(masks: Mapping[str, DataArray]) -> dict[str, NDArray[Any]]:
    """Return the object numbers of the masks that have them, or else the connected parts of all."""
    from scipy.ndimage import label

    distinct = {id(mask): mask for mask in masks.values()}
    stated = {
        identity: mask.coords["object"].values * mask.values
        for identity, mask in distinct.items()
        if "object" in mask.coords
    }
    if stated:
        return {name: stated[id(mask)] for name, mask in masks.items() if id(mask) in stated}
    inside = reduce(np.logical_or, (mask.values for mask in distinct.values()))
    return dict.fromkeys(masks, label(inside, np.ones((3,) * inside.ndim, bool))[0])
