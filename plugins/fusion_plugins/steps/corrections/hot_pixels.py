"""Replaces the lone bright pixels of a faulty sensor or a cosmic ray."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Exhibit, Integers, Sample, Step, find_lone_pixels
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.steps.corrections.figures import before_and_after

MOST_HOT = 0.01
"""If more than this share of a slice's pixels are lone and bright, they are photons, and stay."""


class HotPixels(Step):
    """Replace each lone bright pixel by the median of its eight neighbours in the slice.

    A true spot spreads into its neighbours, so it stays. All other pixels keep their values.
    """

    threadsafe = True

    threshold: float = Field(default=5, ge=1, allow_inf_nan=False)
    """A pixel is hot if it exceeds its brightest neighbour by this many times the neighbours'
    range. That range counts as no less than the usual step between pixels, or than two counts."""

    def stage(self) -> Literal["detector"]:
        return "detector"

    def apply(self, sample: Sample) -> Sample:
        images, findings = dict(sample.images), dict(sample.findings)
        for name, band in sample.images.items():
            pixels, count = band.values.copy(), 0
            for plane in pixels.reshape(-1, *band.shape[-2:]):
                hot, medians = self._find(plane)
                plane[hot] = medians if plane.dtype.kind == "f" else medians.round()
                count += len(medians)
            images[name], findings[f"hot_pixels_{name}"] = on_grid(pixels, band), count
        return replace(sample, images=images, findings=findings)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        return before_and_after("hot_pixels", "Hot pixels", examples, ringed=True)

    def _find(self, plane: NDArray[Any]) -> tuple[tuple[Integers, ...], NDArray[Any]]:
        """Return a slice's hot pixels, and the median of each one's neighbours."""
        least = self.threshold * _usual_step(plane)
        lone, medians = find_lone_pixels(plane, self.threshold, least)
        is_hot = plane[lone] > medians
        if np.count_nonzero(is_hot) > max(MOST_HOT * plane.size, 1):
            is_hot[:] = False
        return tuple(each[is_hot] for each in lone), medians[is_hot]


def _usual_step(values: NDArray[Any]) -> float:
    """Return the median difference between neighbouring pixels, and at least 2 for counts."""
    steps = np.abs(np.diff(np.where(np.isfinite(values), values, np.nan)))
    steps = steps[np.isfinite(steps)]
    return max(float(np.median(steps)), 0 if (steps % 1).any() else 2) if steps.size else 0.0
