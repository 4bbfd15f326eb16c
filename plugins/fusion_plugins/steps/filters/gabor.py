"""Gabor filters: a plane wave under a Gaussian."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from fusion import Floats, InputError
from fusion_plugins.steps.filters.base import Box, ConvolutionalFilter, Spacing, reach_of
from fusion_plugins.steps.filters.convolution import Pixels
from fusion_plugins.steps.filters.narrow_band import convolve_slices
from fusion_plugins.steps.filters.rotations import Pooling, pool

CUTOFF = 5
"""The kernel ends this many standard deviations from its centre."""


class Gabor(ConvolutionalFilter):
    """Respond to stripes of one wavelength and direction, with the Gabor filter of IBSI 2.

    It gives the modulus of the complex response. The kernel is 2D, and lies in each slice.
    """

    sigma: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """The Gaussian's standard deviation along the wave, in the image's unit of length."""
    wavelength: float = Field(default=5.0, gt=0, allow_inf_nan=False)
    """The wave's length, in the image's unit. It must span at least two pixels."""
    gamma: float = Field(default=1.0, ge=0.01, le=100)
    """The Gaussian's extent along the wave, over its extent along the stripes."""
    angle: FiniteFloat = 0.0
    """The direction in which the wave runs, in degrees from x towards y."""
    orientations: int = Field(default=1, ge=1, le=64)
    """Pool this many directions, spread evenly over half a turn, for invariance to rotation."""
    pooling: Pooling = "mean"
    """How those directions are pooled."""
    orthogonal_planes: bool = False
    """In a volume, average the responses of the slices along z, along y and along x."""

    def idle_settings(self) -> list[str]:
        return [] if self.orientations > 1 else ["pooling"]

    def names(self, ndim: int) -> list[str]:
        parts: list[object] = ["gabor-sigma", self.sigma, "wavelength", self.wavelength]
        parts += ["gamma", self.gamma] if self.gamma != 1 else []
        parts += ["angle", self.angle % 180] if self.angle % 180 else []
        parts += [self.pooling, "of", self.orientations] if self.orientations > 1 else []
        return [self.name_with(*parts, "3D" if len(self._planes(ndim)) > 1 else "")]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        axes = 2 if len(self._planes(len(spacing))) == 1 else 3
        if self.wavelength < 2 * (1 - 1e-6) * (longest := max(spacing[-axes:])):
            raise InputError(
                f"Pixels of size {longest:g} cannot show a Gabor wavelength of "
                f"{self.wavelength:g}. Give at least {2 * longest:g}, or resample the image."
            )
        if self.sigma < (shortest := min(spacing[-axes:])) / 4:
            raise InputError(
                f"A Gabor filter with a sigma of {self.sigma:g} sees only one pixel of size "
                f"{shortest:g}. Give a larger `sigma`, in the unit of the image's pixel size."
            )
        extent = CUTOFF * self.sigma / min(self.gamma, 1)
        return (0,) * (len(spacing) - axes) + tuple(reach_of(extent, s) for s in spacing[-axes:])

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        planes = self._planes(pixels.ndim)
        yield pool((self._filter_plane(pixels, spacing, box, axes) for axes in planes), "mean")

    def _planes(self, ndim: int) -> list[tuple[int, int]]:
        """Return the axes of each plane. An angle of 0 points along the second."""
        if self.orthogonal_planes and ndim == 3:
            self.count_axes(ndim, "orthogonal_planes", 3)
            return [(-2, -1), (-3, -1), (-3, -2)]
        return [(-2, -1)]

    def _filter_plane(
        self, pixels: NDArray[Any], spacing: Spacing, box: Box, axes: tuple[int, int]
    ) -> Pixels:
        reaches = self.reach(spacing)
        kernels = self._kernels(
            *(np.arange(-reaches[a], reaches[a] + 1, dtype=float) * spacing[a] for a in axes)
        )
        first, second = (box[axis].stop - box[axis].start for axis in axes)
        if first > second:  # The convolution is faster with the longer axis last.
            axes, kernels = axes[::-1], kernels.swapaxes(1, 2)
        out = np.empty(pixels[box].shape, np.result_type(pixels.dtype, np.float32))
        within = tuple(slice(None) if a in axes else box[a] for a in range(-pixels.ndim, 0))
        slices, responses = (
            np.moveaxis(each, axes, (-2, -1))[(None,) * (3 - pixels.ndim)]
            for each in (pixels[within], out)
        )
        part = box[axes[0]], box[axes[1]]
        convolve_slices(slices, kernels, self.padding, self.pooling, part, responses)
        return out

    def _kernels(self, down: Floats, across: Floats) -> NDArray[np.complex128]:
        """Return the kernel of each direction, sampled at these distances from its centre."""
        angles = np.radians(self.angle + np.arange(self.orientations) * 180 / self.orientations)
        cos, sin, down = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None], down[:, None]
        along, aside = across * cos + down * sin, down * cos - across * sin
        envelope = np.exp(-(along**2 + (self.gamma * aside) ** 2) / (2 * self.sigma**2))
        turns = 2j * np.pi / self.wavelength
        return np.asarray(envelope * np.exp(turns * across * cos) * np.exp(turns * down * sin))
