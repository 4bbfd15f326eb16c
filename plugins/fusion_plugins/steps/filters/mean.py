"""The mean filter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from fusion_plugins.steps.filters.base import Box, ConvolutionalFilter, Spacing, along_last
from fusion_plugins.steps.filters.convolution import Pixels, Taps, convolve_axes
from fusion_plugins.steps.filters.padding import Padding


class Mean(ConvolutionalFilter):
    """Replace each pixel by the mean of the square or cube around it, as in IBSI 2."""

    keeps_scale = True
    takes_bin_width = True

    size: int = Field(default=5, ge=3, le=255)
    """The window's side in pixels, an odd number."""

    @field_validator("size")
    @classmethod
    def _check_odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError("give an odd size, so that the window has a middle")
        return size

    def names(self, ndim: int) -> list[str]:
        return [self.name_with("mean", self.size)]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        return along_last(self.count_axes(len(spacing)), self.size // 2, spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        axes = self.count_axes(pixels.ndim)
        yield local_mean(pixels, self.size, axes, self.padding)[box]


def local_mean(pixels: NDArray[Any], size: int, axes: int, padding: Padding) -> Pixels:
    """Average over a window along the last `axes` axes.

    The sums are divided only once, so that whole numbers with the same sum get the same mean.
    """
    return convolve_axes(pixels, [Taps.of(np.ones(size))] * axes, padding, size**axes)
