"""Adds changed copies of patches, for training only."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt, model_validator

from fusion import Mask, Patch, Region, Sample, Step

Technique: TypeAlias = Literal[
    "flip_y",
    "flip_x",
    "turn_90",
    "turn_180",
    "turn_270",
    "transpose",
    "gaussian_noise",
    "pepper_noise",
    "half_height",
]
NOISE = 0.1
"""The Gaussian noise's standard deviation, as a share of the patch's."""
PEPPER = 0.02
"""The share of pixels that take the patch's lowest value."""

MOVES: dict[str, tuple[int, int, bool]] = {
    "flip_y": (-1, 1, False),
    "flip_x": (1, -1, False),
    "turn_90": (1, -1, True),
    "turn_180": (-1, -1, False),
    "turn_270": (-1, 1, True),
    "transpose": (1, 1, True),
}
"""For each technique, the direction along y and x, and whether these axes are then swapped."""


class Augment(Step):
    """Add changed copies of each patch, which train models and are never scored.

    After section 4.7 of Zhang et al. 2026. Each copy has one technique, the same in all channels,
    and is named as in `sector1+flip_x`. A sample with no patches gets one, called `whole`.
    """

    threadsafe = True

    copies: PositiveInt = 2
    """The number of extra rows for each patch, each with a different technique."""
    techniques: tuple[Technique, ...] = get_args(Technique)
    """The techniques to draw from. Flips and turns only duplicate direction-averaged features."""
    seed: int = 0
    """The seed that, with the names of the sample and the patch, decides techniques and noise."""

    @model_validator(mode="after")
    def _check_techniques(self) -> Self:
        if not self.copies <= len(set(self.techniques)) == len(self.techniques):
            raise ValueError("list each technique once, and at least as many as there are copies")
        return self

    def apply(self, sample: Sample) -> Sample:
        tiled = {channel: patches for channel, patches in sample.patches.items() if patches} or {
            channel: [Patch("whole", tuple(slice(0, size) for size in image.shape))]
            for channel, image in sample.images.items()
        }
        patches = {name: tuple(self._rows(sample.name, name, tiled[name])) for name in tiled}
        return replace(sample, patches=patches)

    def _rows(self, sample: str, channel: str, patches: Sequence[Patch]) -> Iterator[Patch]:
        for patch in (each for each in patches if not each.augmented):
            yield patch
            key = (self.seed, sample, patch.name)
            for technique in sorted(self.techniques, key=lambda t: _seed(key, t))[: self.copies]:
                change = _Change(technique, _seed(key), channel, patch.transform)
                yield Patch(f"{patch.name}+{technique}", patch.box, patch.mask, True, change)


@dataclass(frozen=True)
class _Change:
    technique: Technique
    seed: int
    channel: str
    before: Callable[[Region], Region] | None

    def __call__(self, region: Region) -> Region:
        region = self.before(region) if self.before else region
        if not region.mask.any():
            return region
        *depth, dy, dx = region.spacing
        if self.technique == "half_height":
            dy *= 2
        elif self.technique in MOVES and MOVES[self.technique][2]:
            dy, dx = dx, dy
        return Region(
            self._pixels(region.image, region.mask, self.channel),
            self._mask(region.mask),
            (*depth, dy, dx),
            {name: self._pixels(each, region.mask, name) for name, each in region.channels.items()},
            {name: self._mask(each) for name, each in region.masks.items()},
            unit=region.unit,
            padded=region.padded,
        )

    def _mask(self, mask: Mask) -> Mask:
        if self.technique in MOVES:
            return _move(mask, *MOVES[self.technique])
        return _row_pairs(mask) > 0 if self.technique == "half_height" else mask

    def _pixels(self, pixels: NDArray[Any], inside: Mask, channel: str) -> NDArray[Any]:
        if self.technique in MOVES:
            return _move(pixels, *MOVES[self.technique])
        if self.technique == "half_height":
            counts = _row_pairs(inside)
            means = _row_pairs(np.where(inside, pixels, 0)) / np.maximum(counts, 1)
            return np.where(counts > 0, means, pixels[..., ::2, :])
        if self.technique == "pepper_noise":
            hit = np.random.default_rng(self.seed).random(pixels.shape) < PEPPER
            return np.where(hit, pixels[inside].min(), pixels)
        noise = np.random.default_rng(_seed(self.seed, channel)).normal(size=pixels.shape)
        return np.asarray(pixels + NOISE * pixels[inside].std(dtype=float) * noise)


def _move(pixels: NDArray[Any], y: int, x: int, swap: bool) -> NDArray[Any]:
    flipped = pixels[..., ::y, ::x]
    return flipped.swapaxes(-2, -1) if swap else flipped


def _row_pairs(pixels: NDArray[Any]) -> NDArray[Any]:
    """Sum the rows in pairs. An odd last row stands alone."""
    return np.add.reduceat(pixels, np.arange(0, pixels.shape[-2], 2), axis=-2, dtype=float)


def _seed(*parts: object) -> int:
    return int.from_bytes(sha256(ascii(parts).encode()).digest()[:8])
