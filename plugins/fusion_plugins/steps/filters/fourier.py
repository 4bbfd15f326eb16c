"""Filters that are defined by their spectrum: Simoncelli's wavelet and the Riesz transform.

Their kernels have no end, so they read the whole image.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy import fft

from fusion_plugins.imaging.compiled import frozen
from fusion_plugins.steps.filters.base import (
    WHOLE_AXIS,
    Box,
    ConvolutionalFilter,
    Spacing,
    along_last,
    reach_of,
)
from fusion_plugins.steps.filters.convolution import Pixels
from fusion_plugins.steps.filters.laplacian import CUTOFF
from fusion_plugins.steps.filters.padding import NUMPY_MODES, Padding
from fusion_plugins.steps.filters.spectra import apply_transfers

Level = Annotated[int, Field(ge=1, le=6)]
Order = Annotated[int, Field(ge=0, le=4)]

_MARGIN = 8
"""How many pixels of padding the finest scale gets."""
_FAINTEST = -40
"""A Gaussian is 0 below this exponent. Numbers near the smallest float32 are slow to work with."""


class FourierFilter(ConvolutionalFilter):
    """Multiplies the image's spectrum by transfer functions that do not pass its mean."""

    padding: Padding = "periodic"
    """What lies beyond the image's edge. IBSI's reference values take the image as periodic."""

    @abstractmethod
    def count_filtered(self, ndim: int) -> int:
        """Return how many axes are filtered, counted from x."""

    @abstractmethod
    def margin(self, pixel: float) -> int:
        """Return how many pixels of padding an axis gets, unless the image is periodic."""

    @abstractmethod
    def transfers(self, shape: Sequence[int], spacing: Spacing) -> Iterator[NDArray[Any]]:
        """Yield the transfer function of each response map, laid out as `rfftn` does it."""

    @abstractmethod
    def highest(self) -> float:
        """Return the highest frequency that is passed, as a share of the pixels' highest."""

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        return along_last(self.count_filtered(len(spacing)), WHOLE_AXIS, spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        axes = range(pixels.ndim - self.count_filtered(pixels.ndim), pixels.ndim)
        widths = [(0, 0)] * pixels.ndim
        for axis in axes if self.padding != "periodic" else ():
            length = pixels.shape[axis]
            margin = min(self.margin(spacing[axis]), length)
            widths[axis] = margin, fft.next_fast_len(length + 2 * margin, True) - length - margin
        if self.padding != "periodic":
            pixels = np.pad(pixels, widths, NUMPY_MODES[self.padding])
        box = tuple(slice(s.start + w, s.stop + w) for s, (w, _) in zip(box, widths, strict=True))
        # A level changes no response, and without it a flat image gives exactly 0.
        level = pixels[(slice(None),) * axes[0] + (slice(1),) * len(axes)]
        centred = np.subtract(pixels, level, dtype=np.result_type(pixels.dtype, np.float32))
        transfers = self.transfers(pixels.shape[axes[0] :], spacing[axes[0] :])
        for response in apply_transfers(centred, len(axes), transfers, self.highest()):
            yield response[box]


class Simoncelli(FourierFilter):
    """Keep a band of frequencies in every direction, with Simoncelli's wavelet as in IBSI 2."""

    level: Level = 1
    """Level 1 peaks at a wavelength of 4 pixels, and each further level doubles that."""

    def names(self, ndim: int) -> list[str]:
        return [self.name_with("simoncelli-level", self.level)]

    def count_filtered(self, ndim: int) -> int:
        return self.count_axes(ndim)

    def margin(self, pixel: float) -> int:
        return _MARGIN << (self.level - 1)

    def highest(self) -> float:
        return 0.5 ** (self.level - 1)

    def transfers(self, shape: Sequence[int], spacing: Spacing) -> Iterator[NDArray[Any]]:
        yield _simoncelli_band(tuple(shape), self.level)


class Riesz(FourierFilter):
    """Take derivatives that favour no frequency, with the Riesz transform of IBSI 2.

    Give `sigma` or `level` to keep one scale of the image first.
    """

    order: (
        Annotated[int, Field(ge=1, le=4)]
        | Annotated[tuple[Order, ...], Field(min_length=2, max_length=3)]
    ) = 1
    """The derivative's order along x, y and perhaps z, as in [0, 2, 0]. With two numbers, a volume
    is filtered by slice. One number gives every derivative of that total order."""
    sigma: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Transform the Laplacian of Gaussian of this scale, in the image's unit of length."""
    level: Level | None = None
    """Transform this level of Simoncelli's wavelet."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sigma and self.level:
            raise ValueError("give sigma or level, not both")
        if not np.any(self.order):
            raise ValueError("give an order above 0 for at least one axis")
        return self

    def names(self, ndim: int) -> list[str]:
        scale = ("log-sigma", self.sigma) if self.sigma else ()
        band = ("simoncelli-level", self.level) if self.level else ()
        orders = ("".join(map(str, order)) for order in self._orders(self.count_filtered(ndim)))
        return [self.name_with("riesz", order, *scale, *band) for order in orders]

    def count_filtered(self, ndim: int) -> int:
        return self.count_axes(ndim, "order", 0 if isinstance(self.order, int) else len(self.order))

    def margin(self, pixel: float) -> int:
        if self.sigma:
            return _MARGIN + reach_of(CUTOFF * self.sigma, pixel)
        return _MARGIN + (_MARGIN << (self.level or 1) - 1)

    def highest(self) -> float:
        return 0.5 ** ((self.level or 1) - 1)

    def transfers(self, shape: Sequence[int], spacing: Spacing) -> Iterator[NDArray[Any]]:
        # In radians per shortest side of a pixel, so that directions are the physical ones.
        cycles = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
        frequencies = [
            (2 * np.pi * min(spacing) / size * each).astype(np.float32)
            for each, size in zip(cycles, spacing, strict=True)
        ]
        squares = reduce(np.add.outer, (each**2 for each in frequencies))
        squares[(0,) * len(shape)] = 1
        orders = self._orders(len(shape))
        total = sum(orders[0])
        radial = 1 / (np.sqrt(squares) ** total if total % 2 else squares ** (total // 2))
        if self.sigma:
            reach_of(CUTOFF * self.sigma, min(spacing))  # It refuses a sigma beyond the limit.
            exponents = -0.5 * (self.sigma / min(spacing)) ** 2 * squares
            radial *= -squares * np.exp(np.maximum(exponents, _FAINTEST)) * (exponents > _FAINTEST)
        if self.level:
            radial *= _simoncelli_band(tuple(shape), self.level)
        for order in orders:
            powers = [each**n for each, n in zip(frequencies, order[::-1], strict=True)]
            for power, length, n in zip(powers, shape, order[::-1], strict=True):
                if n % 2 and not length % 2:  # The highest frequency has no sign.
                    power[length // 2] = 0
            ways = math.factorial(total) / math.prod(map(math.factorial, order))
            factor = (1, -1j, -1, 1j)[total % 4] * math.sqrt(ways)
            yield radial * reduce(np.multiply.outer, [factor * powers[0], *powers[1:]])

    def _orders(self, axes: int) -> list[tuple[int, ...]]:
        if not isinstance(self.order, int):
            return [self.order]
        choices = product(range(self.order, -1, -1), repeat=axes)
        return [order for order in choices if sum(order) == self.order]


@lru_cache(maxsize=1)  # A sample's channels, and often a whole cohort's, have one shape.
def _simoncelli_band(shape: tuple[int, ...], level: int) -> NDArray[np.float32]:
    """Return the transfer function of one level, laid out as `rfftn` does it.

    IBSI's reference maps spread the frequencies of an axis evenly from -1 to 1 times the highest,
    so an even axis has none at 0. The response is the real part, which averages the transfer
    function at each frequency and at its opposite.
    """
    distances = [fft.ifftshift(np.abs(np.arange(1 - length, length, 2))) for length in shape]
    # The band is computed for the positive frequencies only, and then looked up.
    positive = [
        np.arange((length + 1) % 2, length, 2, dtype=np.float32) * (2**level / max(length - 1, 1))
        for length in shape
    ]
    squares = reduce(np.add.outer, (each**2 for each in positive)).clip(1 / 4, 4)
    octaves = np.log2(squares) / 2  # From the band's peak.
    half = np.where(np.abs(octaves) < 1, np.cos(np.pi / 2 * octaves) / 2, 0)

    def look_up(sign: int) -> NDArray[np.float32]:
        table = half
        for axis in reversed(range(len(shape))):
            count = shape[axis] // 2 + 1 if axis == len(shape) - 1 else shape[axis]
            table = table.take(distances[axis][sign * np.arange(count)] // 2, axis)
        return table

    band = look_up(1)
    band += look_up(-1)
    band[(0,) * len(shape)] = 0
    return frozen(band)
