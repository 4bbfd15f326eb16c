"""Describes an image and its masks at each stage, as IBSI does for checking a pipeline."""

from collections.abc import Iterator

import numpy as np

from fusion import Mask, Region
from fusion_plugins.imaging.masks import extent

_STATISTICS = ("Mean", "Minimum", "Maximum")
_STAGES = ("Initial", "Resampled", "Resegmented")


def diagnostic_names(ndim: int) -> list[str]:
    """Return the names of the values of `diagnose`, in their order."""

    def along(*measures: str) -> list[str]:
        return [measure + axis for measure in measures for axis in "ZYX"[-ndim:]]

    image = [f"Image{name}" for name in (*along("Size", "Spacing"), *_STATISTICS)]
    masks = [
        *along("MaskSize", "IntensityMaskBox", "MorphologicalMaskBox"),
        *("IntensityMaskCount", "MorphologicalMaskCount"),
        *(f"IntensityMask{name}" for name in _STATISTICS),
    ]
    return [stage + name for stage in _STAGES[:2] for name in image] + [
        stage + name for stage in _STAGES for name in masks
    ]


def diagnose(initial: Region, resampled: Region, resegmented: Region) -> dict[str, float]:
    """Describe three regions that are not empty, and whose images are whole."""
    values = [
        *_of_image(initial),
        *_of_image(resampled),
        *_of_masks(initial, initial.mask),
        *_of_masks(resampled, resampled.mask),
        *_of_masks(resegmented, resampled.mask),
    ]
    return dict(zip(diagnostic_names(initial.image.ndim), values, strict=True))


def _of_image(region: Region) -> Iterator[float]:
    values = region.image[np.isfinite(region.image)]
    yield from (*region.image.shape, *region.spacing)
    yield from (values.mean(dtype=float), values.min(), values.max())


def _of_masks(region: Region, outline: Mask) -> Iterator[float]:
    yield from region.mask.shape
    for mask in (region.mask, outline):
        start, stop = extent(mask)
        yield from stop - start
    values = region.values
    yield from (len(values), int(outline.sum()))
    yield from (values.mean(dtype=float), values.min(), values.max())
