"""Separable wavelets, without decimation."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product
from typing import Annotated, Any, Literal, TypeAlias

from numpy.typing import NDArray
from pydantic import AfterValidator, Field

from fusion_plugins.steps.filters.base import Box, ConvolutionalFilter, Spacing, along_last
from fusion_plugins.steps.filters.convolution import (
    Pixels,
    Taps,
    as_floats,
    convolve,
    convolve_axes,
)
from fusion_plugins.steps.filters.rotations import Pooling, pool, rotations, separable_responses

_Pass: TypeAlias = tuple[str, bool | Literal["both"]]
"""L or H, and whether the kernels are reversed. "both" is the mean of the two ways."""


def _check_discrete(wavelet: str) -> str:
    import pywt

    if wavelet not in pywt.wavelist(kind="discrete"):
        raise ValueError("name a discrete wavelet of PyWavelets, such as coif1 or haar")
    return wavelet


WaveletName: TypeAlias = Annotated[str, AfterValidator(_check_discrete)]


class Wavelet(ConvolutionalFilter):
    """Give bands of a separable, undecimated wavelet transform at one level, as in IBSI 2."""

    wavelet: WaveletName = "coif1"
    """A discrete wavelet of PyWavelets, such as haar, db3 or coif1."""
    band: str | None = Field(default=None, pattern="^[LH]{2,3}$")
    """L (low-pass) or H (high-pass) for x, for y and perhaps for z, as in LLH. With two letters, a
    volume is filtered by slice. By default, every band."""
    level: int = Field(default=1, ge=1, le=6)
    """Each level halves the frequencies of the one before."""
    rotation_invariant: bool = False
    """Pool the responses over all right-angle turns of the kernels."""
    pooling: Pooling = "mean"
    """How those responses are pooled."""

    def idle_settings(self) -> list[str]:
        return [] if self.rotation_invariant else ["pooling"]

    def names(self, ndim: int) -> list[str]:
        pooled = ("invariant", self.pooling) if self.rotation_invariant else ()
        return [
            self.name_with("wavelet", self.wavelet, "level", self.level, band, *pooled)
            for band in self._bands(ndim)
        ]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        reach = sum(taps.reach for taps in _cascade(self.wavelet, self.level, "L"))
        return along_last(len(self._bands(len(spacing))[0]), reach, spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        bands = self._bands(pixels.ndim)
        if self.band and self.level == 1 and not self.rotation_invariant:  # One pass will do.
            kernels = [_cascade(self.wavelet, 1, letter)[0] for letter in self.band]
            yield convolve_axes(pixels, kernels, self.padding)[box]
            return
        pixels = as_floats(pixels)
        if not self.rotation_invariant:
            filters: list[list[_Pass]] = [[(letter, False) for letter in band] for band in bands]
            yield from (each[box] for _, each in separable_responses(pixels, filters, self._along))
            return
        for band in bands:
            responses = separable_responses(pixels, self._turns(band), self._along)
            yield pool((each for _, each in responses), self.pooling)[box]

    def _bands(self, ndim: int) -> list[str]:
        axes = self.count_axes(ndim, "band", len(self.band or ""))
        if self.band:
            return [self.band]
        if self.rotation_invariant:  # The order of the letters then makes no difference.
            return ["L" * (axes - high) + "H" * high for high in range(axes + 1)]
        return ["".join(letters) for letters in product("LH", repeat=axes)]

    def _turns(self, band: str) -> list[tuple[_Pass, ...]]:
        """Return filters whose pooled response is that of all the band's turns.

        Where a letter comes twice, the turns reverse each axis independently of the others. Their
        mean can then be taken axis by axis.
        """
        if self.pooling == "mean" and len(set(band)) < len(band):
            orders = dict.fromkeys(permutations(band))
            return [tuple((letter, "both") for letter in order) for order in orders]
        return list(rotations(tuple(band)))

    def _along(self, pixels: Pixels, axis: int, one: _Pass) -> Pixels:
        letter, flip = one
        if flip == "both" and self.level == 1:
            return convolve(pixels, axis, _symmetrised(self.wavelet, letter), self.padding)
        if flip == "both":
            return pool((self._along(pixels, axis, (letter, way)) for way in (False, True)), "mean")
        for taps in _cascade(self.wavelet, self.level, letter):
            pixels = convolve(pixels, axis, taps.flipped() if flip else taps, self.padding)
        return pixels


@cache
def _cascade(wavelet: str, level: int, letter: str) -> list[Taps]:
    """Return the low-pass kernel of each earlier level, and then the kernel `letter` of `level`."""
    import pywt

    bank = pywt.Wavelet(wavelet)
    kernels = [bank.dec_lo] * (level - 1) + [bank.dec_lo if letter == "L" else bank.dec_hi]
    return [Taps.of(weights, 2**earlier) for earlier, weights in enumerate(kernels)]


@cache
def _symmetrised(wavelet: str, letter: str) -> Taps:
    return _cascade(wavelet, 1, letter)[0].symmetrised()
