"""Checks what is to be mapped, and refuses what is too large, before any window is measured."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np

from fusion.errors import InputError, nearest
from fusion.features.maps.sliding import Slide
from fusion.features.table.schema import MOST_CELLS
from fusion.interfaces import Extractor, Mask, MeasuresObjects, Region
from fusion.interfaces.imaging.windows import MapsWindows

MOST_WINDOW_PIXELS = 2**18
MOST_READS = 2**36
"""The most pixels in all windows together."""


def why_unmappable(extractor: Extractor) -> str:
    """Return why an extractor cannot measure the windows of one channel, or "" if it can."""
    if isinstance(extractor, MapsWindows):
        return ""
    if extractor.level != "patch" or isinstance(extractor, MeasuresObjects):
        return "it measures whole samples or objects, and not patches"
    if extractor.needs_channels or extractor.needs_masks:
        return "it needs further channels or masks"
    return ""


def choose_features(known: Sequence[str], wanted: str | Sequence[str] | None) -> list[str]:
    """Return the features that the names or wildcards ask for, each once."""
    if wanted is None:
        return list(known)
    chosen: list[str] = []
    for pattern in map(str, [wanted] if isinstance(wanted, str) else wanted):
        found = [pattern] if pattern in known else [n for n in known if fnmatchcase(n, pattern)]
        if not found:
            raise InputError(f"The extractor has no feature '{pattern}'. {nearest(pattern, known)}")
        chosen += found
    if not chosen:
        raise InputError("The list of features is empty. Name some, or leave it out to map all.")
    return list(dict.fromkeys(chosen))


def slide_for(region: Region, radius: Any, stride: Any) -> Slide:
    """Check the radius and the stride, and give each a value for every axis."""
    shape = region.image.shape
    reaches, steps = _per_axis("radius", radius, 0, shape), _per_axis("stride", stride, 1, shape)
    if not any(reaches):
        raise InputError("A radius of 0 leaves a window of one pixel. Give 1 or more.")
    # A single slice has nothing beside it to reach.
    reaches = tuple(reach if size > 1 else 0 for reach, size in zip(reaches, shape, strict=True))
    dtype = np.result_type(region.image.dtype, np.float32)
    return Slide(reaches, tuple(map(min, steps, shape)), np.dtype(f"f{min(dtype.itemsize, 8)}"))


def wanted_pixels(region: Region, at: Any) -> Mask:
    """Return the pixels that are to get values."""
    if at is None:
        return region.mask
    chosen = np.asarray(at)
    if chosen.dtype != bool or chosen.shape != region.mask.shape:
        raise InputError(f"Give `at` as booleans of the image's shape, {region.mask.shape}.")
    return np.asarray(chosen & region.mask)


def check_amount(mask: Mask, features: int, slide: Slide) -> None:
    """Refuse an empty region, and maps that would take too much memory or time."""
    is_uniform = not any(mask.strides)  # Such a mask takes no memory, but would be slow to count.
    pixels = mask.size * np.count_nonzero(mask.flat[:1]) if is_uniform else np.count_nonzero(mask)
    if not pixels:
        raise InputError(
            "There is nothing to map: the mask is empty, or covers no finite pixel. "
            "Check that it belongs to this image."
        )
    windows = math.ceil(pixels / math.prod(slide.stride))
    if slide.window_pixels > MOST_WINDOW_PIXELS:
        raise InputError(
            f"A window has {slide.window_pixels:,} pixels, and the limit is "
            f"{MOST_WINDOW_PIXELS:,}. Give a smaller radius, or cut the image into tiles."
        )
    if windows * features > MOST_CELLS:
        raise InputError(
            f"{features:,} features of {windows:,} windows make {windows * features:,} values, and "
            f"the limit is {MOST_CELLS:,}. Choose fewer features, a mask or a larger stride."
        )
    if windows * slide.window_pixels > MOST_READS:
        raise InputError(
            f"{windows:,} windows of {slide.window_pixels:,} pixels would take many hours: the "
            f"limit is {MOST_READS:,} pixels in all. Give a larger stride, a smaller radius or "
            "a mask."
        )


def _per_axis(name: str, given: Any, least: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    numbers = list(given) if np.iterable(given) else [given]
    numbers = numbers * len(shape) if len(numbers) == 1 else numbers
    if len(numbers) != len(shape) or not all(
        isinstance(number, Integral) and int(number) >= least for number in numbers
    ):
        raise InputError(
            f"{name} = {given!r}: give a whole number of pixels, {least} or more, or one for "
            f"each of the image's {len(shape)} axes."
        )
    return tuple(map(int, numbers))
