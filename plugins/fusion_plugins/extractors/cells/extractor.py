"""Counts and measures cells, vessels and bone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
from pydantic import Field

from fusion import (
    Exhibit,
    Extractor,
    Floats,
    Mask,
    Region,
    TakesObjects,
    is_label_image,
)
from fusion_plugins.extractors.cells.figure import Overlay, draw
from fusion_plugins.extractors.geometry.components import Components, components
from fusion_plugins.extractors.named_masks import mask_named
from fusion_plugins.imaging.label_images import is_labels
from fusion_plugins.modalities.markers import BONE, looks_like, mask_of, structure_of
from fusion_plugins.segmenters.nuclei.entry import Nuclei
from fusion_plugins.segmenters.threshold import SPECK, Threshold

FEATURES = {
    2: (
        "count",
        "density",
        "area",
        "area_fraction",
        "mean_area",
        "centroid_x",
        "centroid_y",
        "bone_coverage",
    ),
    3: (
        "count",
        "density",
        "volume",
        "volume_fraction",
        "mean_volume",
        "centroid_x",
        "centroid_y",
        "centroid_z",
        "bone_coverage",
    ),
}
OBJECTS = "objects"
BONE_VIEW = "bone_mask"
"""The name of the view that measures the bone mask, if no channel shows bone."""


class Cells(Extractor, TakesObjects):
    """The number, size and position of each channel's objects, and their cover of the bone contour.

    The objects come from a mask named for the channel or its structure (`osteoclasts` for TRAP).
    Otherwise a boolean or label image is taken as segmented, and so is a label image that masks the
    channel. In any other image, the segmenter `nuclei` or `threshold` finds them.

    >>> mask = Region.of(np.array([[1, 0, 0, 1], [0, 1, 0, 0]], bool), spacing=(2, 2))
    >>> row = dict(zip(Cells().features(2), Cells().extract([mask])[0].tolist()))
    >>> row["count"], row["area"], row["mean_area"]
    (2.0, 12.0, 6.0)
    """

    level = "sample"
    reads_masks = True
    threadsafe = True

    min_area: float = Field(default=0, ge=0, allow_inf_nan=False)
    """Only objects above this area count, or in 3D above this volume, in the image's unit."""
    masks: dict[str, str] = Field(default_factory=dict)
    """For each channel, the mask that holds its objects, such as one from the step `segment`."""
    pixels: Literal["auto", "labels", "intensities"] = "auto"
    """What an image without such a mask holds. `auto` takes flat areas of integers for labels."""
    separate: bool | Literal["by_name"] | None = None
    """Whether the segmenter `nuclei` finds the objects among intensities, and separates those that
    touch, or `threshold` does. With `by_name`, `nuclei` does unless the channel is named for
    osteoclasts, osteoblasts, vessels or bone, which are not round. That is the default, unless
    `threshold` has settings."""
    nuclei: Nuclei = Nuclei()
    """The settings of the segmenter `nuclei`."""
    threshold: Threshold = Threshold()
    """The settings of the segmenter `threshold`."""
    numbered: bool = True
    """Whether a mask's own numbers, from a label image or a segmenter, tell its objects apart."""

    def implied(self) -> Mapping[str, Any]:
        if self.separate is not None:
            return {}
        has_settings = self.threshold.model_dump() != Threshold().model_dump()
        return {"separate": False if has_settings else "by_name"}

    def features(self, ndim: int) -> Sequence[str]:
        return FEATURES[ndim]

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        size, unit = ("area", f"{length}²") if ndim == 2 else ("volume", f"{length}³")
        units = {size: unit, f"mean_{size}": unit, "density": f"1/{unit}", "bone_coverage": "%"}
        return units | {f"centroid_{axis}": length for axis in "xyz"[:ndim]}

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
            sizes = found.sizes() * np.prod(region.spacing)
            columns = {"example": caption, "object": np.arange(len(sizes)) + 1}
            columns |= zip("xyz", (found.centroids() * region.spacing).T[::-1], strict=False)
            columns["area" if region.image.ndim == 2 else "volume"] = sizes
            tables.append(pd.DataFrame(columns))
        caption = (
            "Objects are outlined in orange, with a dot at each centroid. The dilated bone contour "
            "is blue, and yellow where they cover it. The table lists each object, in the image's "
            "unit and from its top left pixel. A stack shows its fullest slice."
        )
        table = pd.concat(tables, ignore_index=True)
        return [
            Exhibit(
                "cells",
                "Objects found",
                caption,
                table,
                partial(draw, overlays),
                reading="Check that each orange outline holds one object, and that no object is "
                "missed.",
            )
        ]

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
            has_labels = self.pixels == "auto" and is_label_image(region.image)
            labels = region.image if has_labels and not region.image.all() else None
        masks = {} if labels is None else {OBJECTS: labels}
        return replace(region, masks={**region.masks, **masks})

    def _measure(self, region: Region) -> list[float]:
        found = self._objects(region)
        sizes, pixel = found.sizes(), float(np.prod(region.spacing))
        count, area, field = len(sizes), sizes.sum() * pixel, np.count_nonzero(region.mask) * pixel
        centre = found.centroids().mean(axis=0) if count else np.full(region.image.ndim, np.nan)
        coverage = np.nan
        if (contour := _contour(region)) is not None and contour.any():
            coverage = 100 * np.count_nonzero(contour & found.mask()) / np.count_nonzero(contour)
        mean = area / count if count else np.nan
        return [
            count,
            count / field,
            area,
            area / field,
            mean,
            *(centre * region.spacing)[::-1],
            coverage,
        ]

    def _objects(self, region: Region) -> Components:
        image, least = region.masks.get(OBJECTS, region.image), 0
        if image.dtype == bool:
            image = image & region.mask
        elif (
            OBJECTS in region.masks
            or self.pixels == "labels"
            or (self.pixels == "auto" and is_labels(image, region.mask))
        ):
            image = np.where(region.mask, image, 0)
        elif self._separates(region.channel):
            pixels = image if region.mask.all() else np.where(region.mask, image, np.nan)
            image = self.nuclei.find_objects(pixels[None], region.spacing, None)[0] * region.mask
        else:
            # A stack's slices are laid end to end, so that they share one threshold.
            rows = (each.reshape(-1, image.shape[-1]) for each in (image, region.mask))
            image, least = self.threshold.mask(*rows).reshape(image.shape), SPECK
        found = components(image)
        sizes = found.sizes()
        return found.only((sizes >= least) & (sizes * np.prod(region.spacing) > self.min_area))

    def _separates(self, channel: str) -> bool:
        separate = self.implied().get("separate", self.separate)
        return looks_like(channel) in (None, "nuclei") if separate == "by_name" else bool(separate)


def _contour(region: Region) -> Mask | None:
    """Return the bone's contour, or None if the region has no bone mask.

    The contour is the bone pixels that share a side with other tissue, dilated by one pixel along
    every axis and diagonal. The edge of the region is no part of it.
    """
    if BONE not in region.masks:
        return None
    bone, axes = region.masks[BONE], range(region.mask.ndim)
    other = region.mask & ~bone
    edge = region.mask & bone & reduce(np.logical_or, (_dilate(other, axis) for axis in axes))
    return region.mask & reduce(_dilate, axes, edge)


def _dilate(mask: Mask, axis: int) -> Mask:
    """Dilate a mask by one pixel along an axis."""
    wider = mask.copy(order="K")
    source, target = mask.swapaxes(0, axis), wider.swapaxes(0, axis)
    target[1:] |= source[:-1]
    target[:-1] |= source[1:]
    return wider
