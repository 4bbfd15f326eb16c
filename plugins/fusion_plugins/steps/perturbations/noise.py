"""Adds as much noise as an image has already."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Mask, Sample, Step
from fusion_plugins.imaging.grids import on_grid, region_of
from fusion_plugins.steps.perturbations.seeds import generator_for

MAD_OF_NORMAL = 0.6744897501960817
FEWEST_BLOCKS = 16
"""In a region with fewer whole blocks of four pixels, those on its outline count too."""


class Noise(Step):
    """Add Gaussian noise to each channel, as strong as the noise in the channel's own region.

    It acts on the stored grid, before resampling smooths an image. An image of whole numbers
    stays one, within the limits of its type.
    """

    threadsafe = True

    level: float = Field(default=1.0, gt=0, le=100)
    """The standard deviation of the added noise, in multiples of that of the image's own."""
    seed: int = Field(default=0, ge=0)
    """Seeds the noise, together with the image itself."""

    def stage(self) -> Literal["channels"]:
        return "channels"

    def describe_for_methods(self, channels: str) -> str:
        return (
            f"Gaussian noise was added to {channels}, with {self.level:g} times the standard "
            "deviation of the noise in the region, as estimated from its finest wavelet details."
        )

    def apply(self, sample: Sample) -> Sample:
        images = dict(sample.images)
        for channel, image in sample.images.items():
            pixels = image.values
            if pixels.dtype == bool:
                continue
            noisy = generator_for(pixels, self.seed).standard_normal(pixels.shape, np.float32)
            noisy = pixels + noisy * self.level * noise_level(pixels, region_of(sample, channel))
            if pixels.dtype.kind in "iu":
                limits = np.iinfo(pixels.dtype)
                noisy = noisy.round().clip(limits.min, limits.max)
            images[channel] = on_grid(noisy.astype(pixels.dtype), image)
        return replace(sample, images=images)


def noise_level(pixels: NDArray[Any], inside: Mask) -> float:
    """Estimate the standard deviation of a region's noise from its finest diagonal details.

    This is the median rule of Donoho and Johnstone 1994 (doi:10.1093/biomet/81.3.425), with Haar
    wavelets in each slice. Flat blocks, such as those of padding, are left out.
    """
    height, width = (size // 2 * 2 for size in pixels.shape[-2:])
    corners = [(..., slice(y, height, 2), slice(x, width, 2)) for y in (0, 1) for x in (0, 1)]
    blocks = np.logical_and.reduce([inside[each] for each in corners])
    if blocks.sum() < FEWEST_BLOCKS:
        blocks = np.logical_or.reduce([inside[each] for each in corners])
    a, b, c, d = (pixels[each][blocks].astype(float) for each in corners)
    details = np.abs(a - b - c + d)[(a != b) | (a != c) | (a != d)] / 2
    details = details[np.isfinite(details)]
    return float(np.median(details)) / MAD_OF_NORMAL if len(details) else 0.0
