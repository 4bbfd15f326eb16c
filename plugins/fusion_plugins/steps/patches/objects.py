"""Makes one patch for each object of a mask."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from fusion import (
    InputError,
    Patch,
    Sample,
    Step,
    TakesObjects,
    connected_parts,
    labels_of,
    same_grid,
)
from fusion_plugins.imaging.grids import SEPARATED, channels_by_grid, empty_mask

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
    mask: str | None = None
    """The mask whose objects to take, as far as they lie in the channels' regions. By default the
    one in which a segmenter has separated objects, or else those regions, or else the only mask."""

    def apply(self, sample: Sample) -> Sample:
        named = self._named_masks(sample)
        if not (named or sample.masks.keys() & sample.images.keys()):
            raise InputError(
                f"The step objects needs a mask, and sample '{sample.name}' has none. Add a "
                "column called 'mask', or put a step that draws one first."
            )
        masks, patches = dict(sample.masks), dict(sample.patches)
        for channels in channels_by_grid(sample):
            own = {name: masks[name] for name in channels if name in masks}
            here = {n: m for n, m in named.items() if same_grid(m, sample.images[channels[0]])}
            if len(here) > 1:
                raise InputError(
                    f"The step objects could take the objects of {', '.join(here)}. Choose one, as "
                    f"in objects:mask={next(iter(here))}, or segment only one channel."
                )
            if not (here or own):
                continue
            numbers = _numbers(here or own)
            if here and own.keys() == set(channels):
                inside = reduce(np.logical_or, (region.values for region in own.values()))
                numbers = {name: objects * inside for name, objects in numbers.items()}
            boxes = self._boxes(numbers)
            for name in channels:
                objects = numbers.get(name, next(iter(numbers.values())))
                patches[name] = tuple(
                    Patch(f"object{number}", box, objects[box] == number, number=number)
                    for number, box in boxes
                )
                if not boxes:
                    masks[name] = empty_mask(sample.images[name])
        return replace(sample, masks=masks, patches=patches)

    def _named_masks(self, sample: Sample) -> dict[str, DataArray]:
        """Return the masks whose objects are taken in place of those of the channels' regions."""
        channels = {name: image for name, image in sample.images.items() if image.dtype == bool}
        others = {name: mask for name, mask in sample.masks.items() if name not in sample.images}
        if self.mask is not None:
            if self.mask not in (known := {**sample.masks, **channels}):
                raise InputError(
                    f"Sample '{sample.name}' has no mask '{self.mask}'. Name one of its masks "
                    f"({', '.join(known) or 'it has none'}), or add a mask column of that name."
                )
            return {self.mask: known[self.mask]}
        separated = {n: m for n, m in (others | channels).items() if m.attrs.get(SEPARATED)}
        return separated or ({} if sample.masks.keys() & sample.images.keys() else others)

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

    distinct = {id(mask): mask for mask in masks.values()}
    stated = {
        identity: labels_of(mask) for identity, mask in distinct.items() if "object" in mask.coords
    }
    if stated:
        return {name: stated[id(mask)] for name, mask in masks.items() if id(mask) in stated}
    inside = reduce(np.logical_or, (mask.values for mask in distinct.values()))
    return dict.fromkeys(masks, connected_parts(inside))
