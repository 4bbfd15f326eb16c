"""Laws' texture kernels, and their energy maps."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from fusion_plugins.steps.filters.base import Box, ConvolutionalFilter, Spacing, along_last
from fusion_plugins.steps.filters.convolution import Pixels, Taps, as_floats, convolve
from fusion_plugins.steps.filters.mean import local_mean
from fusion_plugins.steps.filters.rotations import pool, rotations, separable_responses

_WEIGHTS = {
    "L3": (1, 2, 1),
    "L5": (1, 4, 6, 4, 1),
    "E3": (-1, 0, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S3": (-1, 2, -1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
}
_TAPS = {name: Taps.of(np.divide(each, np.linalg.norm(each))) for name, each in _WEIGHTS.items()}
_ODD = ("E3", "E5", "W5")
"""The kernels that change their sign when they are reversed. The others stay as they are."""


class Laws(ConvolutionalFilter):
    """Respond to levels, edges, spots, waves or ripples, with Laws' kernels as in IBSI 2."""

    kernels: str | None = None
    """A kernel for x, for y and perhaps for z, from L3, L5, E3, E5, S3, S5, W5 and R5. With two, a
    volume is filtered by slice. By default L5E5E5, or L5E5 in 2D."""
    rotation_invariant: bool = False
    """Take the largest response over all right-angle turns of the kernels."""
    energy: int | None = Field(default=None, ge=0, le=127)
    """Give the energy map: the mean absolute response within this many pixels along each axis."""

    @field_validator("kernels")
    @classmethod
    def _check_kernels(cls, kernels: str | None) -> str | None:
        if kernels is not None and not re.fullmatch(f"({'|'.join(_WEIGHTS)}){{2,3}}", kernels):
            raise ValueError(f"join two or three of {', '.join(_WEIGHTS)}, as in L5E5E5")
        return kernels

    def names(self, ndim: int) -> list[str]:
        invariant = "invariant" if self.rotation_invariant else ""
        energy = () if self.energy is None else ("energy", self.energy)
        return [self.name_with("laws", "".join(self._kernels(ndim)), invariant, *energy)]

    def reach(self, spacing: Spacing) -> tuple[int, ...]:
        return along_last(len(self._kernels(len(spacing))), 2 + (self.energy or 0), spacing)

    def respond(self, pixels: NDArray[Any], spacing: Spacing, box: Box) -> Iterator[Pixels]:
        kernels = self._kernels(pixels.ndim)
        response = pool(self._turned_responses(as_floats(pixels), kernels), "max")
        if self.energy is not None:
            np.abs(response, out=response)
            response = local_mean(response, 2 * self.energy + 1, len(kernels), self.padding)
        yield response[box]

    def _kernels(self, ndim: int) -> tuple[str, ...]:
        given = re.findall("..", self.kernels or "")
        return tuple(given or ("L5", "E5", "E5"))[: self.count_axes(ndim, "kernels", len(given))]

    def _turned_responses(self, pixels: Pixels, kernels: tuple[str, ...]) -> Iterator[Pixels]:
        """Yield the largest response of each set of turns that differ only in their sign."""
        signs: dict[tuple[str, ...], set[int]] = {kernels: {1}}
        for turn in rotations(kernels) if self.rotation_invariant else ():
            negations = sum(is_reversed and name in _ODD for name, is_reversed in turn)
            signs.setdefault(tuple(name for name, _ in turn), set()).add((-1) ** negations)

        def along(pixels: Pixels, axis: int, name: str) -> Pixels:
            return convolve(pixels, axis, _TAPS[name], self.padding)

        for names, response in separable_responses(pixels, signs, along):
            if -1 in signs[names]:
                (np.abs if 1 in signs[names] else np.negative)(response, out=response)
            yield response
