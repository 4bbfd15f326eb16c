"""The Laplacian of Gaussian of IBSI 2."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion_plugins.steps.filters.base import Box, ConvolutionalFilter, Spacing, reach_of
from fusion_plugins.steps.filters.convolution import Pixels, Taps, as_floats, convolve

CUTOFF = 4.0


class LaplacianOfGaussian(ConvolutionalFilter):
    """Bring out blobs and edges of one scale, with the Laplacian of Gaussian of IBSI 2.

    The derivatives are taken per pixel, or per its shortest side where the sides differ.
    """

    sigma: float = Field(default=1.5, gt=0, allow_inf_nan=False)
    """The Gaussian's standard deviation, in the image's unit of length."""
    cutoff: float = Field(default=CUTOFF, ge=2, le=10)
    """The kernel ends this many standard deviations from its centre."""

    def names(self, ndim: int) -> list[str]:
        cutoff = () if self.cutoff == CUTOFF else ("cutoff", self.cutoff)
        return [self.name_with("log-sigma", self.sigma, *cutoff)]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        sizes = spacing[-self.count_axes(len(spacing)) :]
        reaches = [reach_of(self.cutoff * self.sigma, size) for size in sizes]
        return (0,) * (len(spacing) - len(sizes)) + tuple(reaches)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        axes, reaches = self.count_axes(pixels.ndim), self.reach(spacing)
        shortest = min(spacing[-axes:])
        # `smooth` is smoothed along the axes so far, and `total` is its Laplacian along them.
        smooth, total = as_floats(pixels), None
        for axis in range(-1, -1 - axes, -1):
            scale = (shortest / spacing[axis]) ** 2
            gaussian, second = _kernels(self.sigma / spacing[axis], reaches[axis], scale)
            curvature = convolve(smooth, axis, second, self.padding)
            if total is not None:
                curvature += convolve(total, axis, gaussian, self.padding)
            total = curvature
            if axis > -axes:
                smooth = convolve(smooth, axis, gaussian, self.padding)
        yield curvature[box]


@lru_cache(maxsize=64)
def _kernels(sigma: float, reach: int, scale: float) -> tuple[Taps, Taps]:
    """Return a sampled Gaussian of `sigma` pixels, and `scale` times its second derivative.

    Below one pixel, the sampled derivative would respond to a constant image. It is then built from
    the samples' own moments, which makes it exact for a parabola. It tends to [1, -2, 1].
    """
    squares = np.arange(-reach, reach + 1.0) ** 2
    gaussian = np.exp(-squares / (2 * max(sigma, 0.1) ** 2))
    gaussian /= gaussian.sum()
    variance, spread = sigma**2, 2 * sigma**4
    if sigma < 1:
        variance = float(gaussian @ squares)
        spread = float(gaussian @ (squares - variance) ** 2)
    return Taps.of(gaussian), Taps.of(scale * 2 * gaussian * (squares - variance) / spread)
