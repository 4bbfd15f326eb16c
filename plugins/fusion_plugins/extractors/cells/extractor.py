"""Counts and measures cells, vessels and bone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import (
    Exhibit,
    Extractor,
    Floats,
    InputError,
    Mask,
    Region,
    TakesObjects,
    is_label_image,
)
from fusion_plugins.extractors.cells.figure import Overlay, draw
from fusion_plugins.extractors.geometry.components import Components, components
from fusion_plugins.extractors.named_masks import mask_named
from fusion_plugins.modalities.markers import BONE, mask_of, structure_of
from fusion_plugins.segmenters.threshold import SPECK, Threshold

FEATURES = (
    "count",
    "density",
    "area",
    "area_fraction",
    "mean_area",
    "centroid_x",
    "centroid_y",
    "bone_coverage",
)
OBJECTS = "objects"
BONE_VIEW = "bone_mask"
"""The name of the view that measures the bone mask, if no channel shows bone."""
FLAT = 0.9
"""In a label image, more than this share of neighbouring non-zero pixels are equal."""


class Cells(Extractor, TakesObjects):
    """The number, area and position of each channel's objects, and their cover of the bone contour.

    The objects come from a mask named for the channel or its structure (`osteoclasts` for TRAP).
    Otherwise a boolean or label image is taken as segmented, and so is a label image that masks the
    channel. Any other image is thresholded.

    >>> mask = Region.of(np.array([[1, 0, 0, 1], [0, 1, 0, 0]], bool), spacing=(2, 2))
    >>> row = dict(zip(Cells().features(2), Cells().extract([mask])[0].tolist()))
    >>> row["count"], row["area"], row["mean_area"]
    (2.0, 12.0, 6.0)
    """

    level = "sample"
    reads_masks = True
    threadsafe = True

    min_area: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Only objects above this area count. It is in the square of the image's unit."""
    masks: dict[str, str] = Field(default_factory=dict)
    """For each channel, the mask that holds its objects, such as one from the step `segment`."""
    pixels: Literal["auto", "labels", "intensities"] = "auto"
    """What an image without such a mask holds. `auto` takes flat areas of integers for labels."""
    threshold: Threshold = Threshold()
    """The settings of the segmenter `threshold`, which finds the objects among intensities."""
    numbered: bool = True
    """Whether a mask's own numbers, from a label image or a segmenter, tell its objects apart."""

    def features(self, ndim: int) -> Sequence[str]:
        return FEATURES

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        areas = {"area": f"{length}²", "mean_area": f"{length}²", "density": f"1/{length}²"}
        return {**areas, "centroid_x": length, "centroid_y": length, "bone_coverage": "%"}

    def views(self, origins: Mapping[str, str]) -> Mapping[str, Sequence[str]]:
        views = {channel: [channel] for channel in origins}
        structures = {channel: structure_of(channel) for channel in origins}
        if views and BONE not in structures.values():
            views[BONE_VIEW] = [next(filter(structures.get, origins), next(iter(origins)))]
        return views

    def masks_for(self, view: str, present: Sequence[str]) -> Mapping[str, str] | None:
        own = mask_named(self.masks, view, present, "cells")
        own = own or mask_of(structure_of(view), present) or mask_of(view, present)
        bone = mask_of(BONE, present)
        if view == BONE_VIEW:
            return {OBJECTS: bone} if bone else None
        roles = {OBJECTS: own, BONE: None if own == bone else bone}
        return {role: name for role, name in roles.items() if name}

    def extract(self, regions: Sequence[Region]) -> Floats:
        return np.array([self._measure(self._with_labels(region)) for region in regions], float)

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        import pandas as pd

        tables, overlays = [], {}
        for caption, given in examples.items():
            region = self._with_labels(given)
            found = self._objects(region)
            overlays[caption] = Overlay(region, found.mask(), found.centroids(), _contour(region))
            y, x = (found.centroids() * region.spacing).T
            areas = found.sizes() * np.prod(region.spacing)
            numbers = np.arange(len(areas)) + 1
            columns = {"example": caption, "object": numbers, "x": x, "y": y, "area": areas}
            tables.append(pd.DataFrame(columns))
        caption = (
            "Objects are outlined in orange, with a dot at each centroid. The dilated bone contour "
            "is blue, and yellow where they cover it. The table lists each object, in the image's "
            "unit and from its top left pixel."
        )
        table = pd.concat(tables, ignore_index=True)
        return [Exhibit("cells", "Objects found", caption, table, partial(draw, overlays))]

    def _with_labels(self, region: Region) -> Region:
        """Return the region with the label image of its objects as a mask, if one is given."""
        if not self.numbered:
            return region
        if OBJECTS in region.masks:
            labels = region.objects.get(OBJECTS)
        elif region.image.dtype == bool:
            labels = region.objects[""] * region.image if "" in region.objects else None
        elif self.pixels == "auto" and "" in region.objects:
            # The objects themselves are the region, so they lie in the field of the whole image.
            labels, region = region.objects[""], replace(region, mask=np.isfinite(region.image))
        else:
            is_labels = self.pixels == "auto" and is_label_image(region.image)
            labels = region.image if is_labels and not region.image.all() else None
        masks = {} if labels is None else {OBJECTS: labels}
        return replace(region, masks={**region.masks, **masks})

    def _measure(self, region: Region) -> list[float]:
        found = self._objects(region)
        sizes, pixel = found.sizes(), float(np.prod(region.spacing))
        count, area, field = len(sizes), sizes.sum() * pixel, np.count_nonzero(region.mask) * pixel
        y, x = found.centroids().mean(axis=0) * region.spacing if count else (np.nan, np.nan)
        coverage = np.nan
        if (contour := _contour(region)) is not None and contour.any():
            coverage = 100 * np.count_nonzero(contour & found.mask()) / np.count_nonzero(contour)
        mean = area / count if count else np.nan
        return [count, count / field, area, area / field, mean, x, y, coverage]

    def _objects(self, region: Region) -> Components:
        if region.image.ndim != 2:
            raise InputError(
                "The extractor cells takes 2D images. Project stacks with the modality confocal, "
                "and list every channel of the file in its `bands`."
            )
        image, least = region.masks.get(OBJECTS, region.image), 0
        if image.dtype == bool:
            image = image & region.mask
        elif (
            OBJECTS in region.masks
            or self.pixels == "labels"
            or (self.pixels == "auto" and _is_labels(image, region.mask))
        ):
            image = np.where(region.mask, image, 0)
        else:
            image, least = self.threshold.mask(image, region.mask), SPECK
        found = components(image)
        sizes = found.sizes()
        return found.only((sizes >= least) & (sizes * np.prod(region.spacing) > self.min_area))


def _is_labels(image: NDArray[Any], inside: Mask) -> bool:
    marked = inside & (image != 0)
    pairs = marked[:, 1:] & marked[:, :-1]
    equal = np.count_nonzero(pairs & (image[:, 1:] == image[:, :-1]))
    if equal < FLAT * np.count_nonzero(pairs) or np.array_equal(marked, inside):
        return False
    return image.dtype.kind != "f" or not (image[marked] % 1).any()


def _contour(region: Region) -> Mask | None:
    """Return the bone's contour, or None if the region has no bone mask.

    The contour is the bone pixels that share a side with other tissue, dilated by 3 x 3. The edge
    of the region is no part of it.
    """
    if BONE not in region.masks:
        return None
    bone = region.masks[BONE]
    other = region.mask & ~bone
    edge = region.mask & bone & (_dilate_rows(other) | _dilate_rows(other.T).T)
    return region.mask & _dilate_rows(_dilate_rows(edge).T).T


def _dilate_rows(mask: Mask) -> Mask:
    """Dilate a mask by one pixel along its first axis."""
    wider = mask.copy(order="K")
    wider[1:] |= mask[:-1]
    wider[:-1] |= mask[1:]
    return wider
