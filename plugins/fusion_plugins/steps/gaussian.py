"""Smooths images without reaching outside their regions."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from fusion import Floats, Sample, Step
from fusion_plugins.imaging.compiled import frozen, kernel
from fusion_plugins.imaging.grids import region_of


class Gaussian(Step):
    """Smooth each channel's region along y and x, as in section 4.7 of Zhang et al. 2026.

    A pixel becomes the weighted mean of its neighbours in the region, and in its own object where
    the mask numbers them. Pixels outside the mask, NaN and infinity stay as they are, and count
    for nothing.
    """

    threadsafe = True
    derived = ("size",)

    sigma: float = Field(default=1.0, ge=0.1, le=25)
    """The standard deviation, in pixels."""
    size: int | None = Field(default=None, ge=3, le=101)
    """The window's side, an odd number. By default it reaches one sigma: 3 for a sigma of 1."""

    @field_validator("size")
    @classmethod
    def _check_odd(cls, size: int | None) -> int | None:
        if size is not None and size % 2 == 0:
            raise ValueError("give an odd size, so that the window has a middle")
        return size

    def implied(self) -> Mapping[str, int]:
        return {"size": 2 * self.halo() + 1}

    def halo(self) -> int:
        return self.size // 2 if self.size else math.ceil(self.sigma)

    def apply(self, sample: Sample) -> Sample:
        reach = self.halo()
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / self.sigma) ** 2)
        images = {}
        for channel, image in sample.images.items():
            pixels = np.ascontiguousarray(image.values, dtype=float)
            parts = (region_of(sample, channel) & np.isfinite(pixels)).astype(np.int32, order="C")
            if channel in sample.masks and "object" in sample.masks[channel].coords:
                parts *= sample.masks[channel].coords["object"].values.astype(np.int32)
            smooth, planes = pixels.copy(), (-1, *image.shape[-2:])
            for arrays in zip(*(a.reshape(planes) for a in (pixels, parts, smooth)), strict=True):
                _smooth(frozen(arrays[0]), arrays[1], weights, arrays[2])
            narrow = smooth.astype(np.result_type(image.dtype, np.float32), copy=False)
            images[channel] = image.copy(deep=False, data=narrow)
        return replace(sample, images=images)


@kernel
def _smooth(pixels: Floats, parts: NDArray[np.int32], weights: Floats, smooth: Floats) -> None:
    """Smooth one plane. Differences are averaged, so that flat areas stay exactly flat."""
    height, width = pixels.shape
    reach = len(weights) // 2
    for y in range(height):
        for x in range(width):
            if parts[y, x] == 0:
                continue
            change = total = 0.0
            for v in range(max(y - reach, 0), min(y + reach + 1, height)):
                for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                    if parts[v, u] == parts[y, x]:
                        weight = weights[v - y + reach] * weights[u - x + reach]
                        change += weight * (pixels[v, u] - pixels[y, x])
                        total += weight
            smooth[y, x] += change / total
