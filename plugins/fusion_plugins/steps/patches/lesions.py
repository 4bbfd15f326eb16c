"""Finds the lesions of each channel's mask, so that each is measured on its own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveInt

from fusion import InputError, Patch, Sample, Step, connected_parts, spacing_of
from fusion_plugins.imaging.distances import box_around
from fusion_plugins.imaging.grids import region_of
from fusion_plugins.steps.masks.rim import rims_of

MOST_LESIONS = 1000
SPECK_MM = 3
LESIONS, SPECKS = "lesions", "specks"


class Lesions(Step):
    """Make a patch of each lesion: each label or structure, or each part of a plain mask.

    `lesions` under `[cohort]` adds this step, and pools its patches. Each channel has the lesions
    of its own mask, on its own grid. The largest part of a mask is never taken for a speck.
    """

    threadsafe = True
    reads_intensities = False

    min_diameter: NonNegativeFloat | None = None
    """A part that is smaller than a ball or disc this wide is a speck. It is in the image's unit of
    length. By default it is 3 for images in millimetres, and 0 for others."""
    min_pixels: PositiveInt = 5
    """A part of fewer pixels is a speck too."""

    def apply(self, sample: Sample) -> Sample:
        if sample.images and not sample.masks.keys() & sample.images.keys():
            raise InputError(
                "Lesions are found in a mask, and there is none. Add a column called 'mask', or a "
                "step that draws one."
            )
        if any(sample.patches.values()):
            raise InputError("Lesions are measured whole. Remove the step that makes the patches.")
        patches: dict[str, Sequence[Patch]] = {}
        findings = dict(sample.findings)
        for channel, image in sample.images.items():
            if "rim_width" in image.attrs and image.attrs["made_from"] in patches:
                patches[channel] = rims_of(patches[image.attrs["made_from"]], image)
            elif region_of(sample, channel).any():
                patches[channel], specks = self._find(sample, channel)
                findings[f"{channel}: {LESIONS}"] = len(patches[channel])
                findings[f"{channel}: {SPECKS}"] = specks
        return replace(sample, patches=patches, findings=findings)

    def _find(self, sample: Sample, channel: str) -> tuple[tuple[Patch, ...], int]:
        """Return a channel's lesions, and the number of specks beside them."""
        from scipy.ndimage import find_objects

        image, region = sample.images[channel], region_of(sample, channel)
        box = box_around(region, [0] * region.ndim)
        inside = region[box]
        parts: NDArray[Any]
        if "object" in (coords := sample.masks.get(channel, image).coords):
            parts = np.zeros(inside.shape, np.int32)
            objects = coords["object"].values[box][inside]
            parts[inside] = 1 + np.unique(objects, return_inverse=True)[1]
        else:
            parts = connected_parts(inside)
        counts, pixel = np.bincount(parts[inside])[1:], math.prod(spacing_of(image))
        diameter = self.min_diameter
        if diameter is None:
            diameter = SPECK_MM if image.attrs.get("unit") == "mm" else 0
        ball = math.pi * diameter**image.ndim / (2 * image.ndim)
        kept = np.flatnonzero(counts >= min(max(self.min_pixels, ball / pixel), counts.max()))
        if len(kept) > MOST_LESIONS:
            raise InputError(
                f"The mask of {channel} has {len(kept):,} lesions, and the limit is "
                f"{MOST_LESIONS:,}. Raise `min_pixels` of the step lesions, or use `objects`."
            )
        boxes = find_objects(parts)
        patches: list[Patch] = []
        for at in kept.tolist():
            spans = zip(box, boxes[at], strict=True)
            own = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in spans)
            mask, size = parts[boxes[at]] == at + 1, float(counts[at] * pixel)
            patches.append(Patch(f"lesion{len(patches) + 1}", own, mask, size=size))
        return tuple(patches), len(counts) - len(kept)

    def note_findings(self, findings: Mapping[str, Sequence[float]]) -> Iterator[str]:
        specks = {
            title.rpartition(": ")[0]: sum(values)
            for title, values in findings.items()
            if title.endswith(f": {SPECKS}") and any(values)
        }
        if specks:
            counts = ", ".join(f"{count:,.0f} in {channel}" for channel, count in specks.items())
            yield (
                f"Some parts of the masks were too small to count as lesions: {counts}. The step "
                "lesions sets the limit, with `min_diameter` and `min_pixels`."
            )

    def describe_for_methods(self, channels: str) -> str:
        limit = f"{self.min_diameter or 0:g} in the unit of length"
        limit = f"{SPECK_MM} mm (in images in millimetres)" if self.min_diameter is None else limit
        return (
            f"A lesion of {channels} was a label or structure of its mask, or else a connected "
            f"part. Parts of under {self.min_pixels} pixels, or smaller than a ball of diameter "
            f"{limit}, were left out unless they were the largest."
        )
