"""Separates objects: a network also learns their interiors, which are then grown to its mask."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.signal import find_peaks
from skimage.measure import label
from skimage.segmentation import watershed

from fusion import Example, Mask

RIM_SHARE, LEAST_RIM = 0.3, 1.5
"""An object's rim takes this share of its greatest depth, and at least so many pixels."""
WAIST = 0.6
"""A stack's seed is cut where its area falls below this share of that above and below."""


class Separated(NamedTuple):
    """An output whose objects are separated. Their interiors follow the network's masks."""

    output: int
    least_area: float
    """Smaller objects are specks. It is half the area that 5% of the training objects lie below."""


def separated_outputs(examples: Sequence[Example], always: bool) -> list[Separated]:
    """Choose the outputs whose reference numbers its objects in any example, or `always` all."""
    chosen = []
    for output in range(len(examples[0].masks)):
        if always or any(x.objects and x.objects[output] is not None for x in examples):
            each = [np.bincount(reference_objects(x, output).ravel())[1:] for x in examples]
            areas = np.concatenate(each)
            least = float(np.percentile(areas, 5)) / 2 if areas.size else 0
            chosen.append(Separated(output, least))
    return chosen


def reference_objects(example: Example, output: int) -> NDArray[Any]:
    """Number an example's objects from 1. Those of a plain mask are its connected parts."""
    mask, numbers = example.masks[output], example.objects[output] if example.objects else None
    return np.asarray(label(mask if numbers is None else np.where(mask, numbers, 0)))


def interiors(numbers: NDArray[Any]) -> Mask:
    """Return the objects without their rims. The image's edge makes no rim."""
    inner = np.zeros(numbers.shape, bool)
    for number, box in enumerate(ndimage.find_objects(numbers), start=1):
        near = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
        depth = ndimage.distance_transform_edt(numbers[near] == number)
        inner[near] |= depth > max(RIM_SHARE * depth.max(), LEAST_RIM)
    return inner


def grow_objects(mask: Mask, interior: NDArray[np.float32], least_area: float) -> NDArray[np.int32]:
    """Number the objects of a (slices, y, x) mask, given the scores for their interiors.

    Each connected interior is a seed, and a watershed shares the mask out among the seeds. A part
    of the mask without a seed is one object.
    """
    seeds = _without_specks(ndimage.label(mask & (interior > 0.5))[0], least_area / 4)
    _cut_at_waists(seeds)
    objects = watershed(-interior, seeds, mask=mask)
    unseeded, _ = ndimage.label(mask & (objects == 0))
    objects = np.where(unseeded, unseeded + objects.max(), objects)
    return _without_specks(objects, least_area)


def _without_specks(numbers: NDArray[Any], least: float) -> NDArray[np.int32]:
    """Drop the objects with fewer than `least` pixels in every slice, and number the rest anew."""
    largest = np.zeros(numbers.max() + 1, np.int64)
    for plane in numbers:
        np.maximum(largest, np.bincount(plane.ravel(), minlength=len(largest)), out=largest)
    kept = largest >= max(least, 1)
    kept[0] = False
    return np.asarray((np.cumsum(kept, dtype=np.int32) * kept)[numbers])


def _cut_at_waists(seeds: NDArray[np.int32]) -> None:
    """Give new numbers to objects that lie on top of each other, which no single slice shows."""
    boxes = ndimage.find_objects(seeds)
    count = len(boxes)
    for number, box in enumerate(boxes, start=1):
        own = seeds[box] == number
        areas = own.sum(axis=(1, 2))
        for z in find_peaks(-np.log(areas), prominence=-np.log(WAIST))[0]:
            count += 1
            seeds[box][z:][own[z:]] = count
            seeds[box][z][own[z]] = 0
