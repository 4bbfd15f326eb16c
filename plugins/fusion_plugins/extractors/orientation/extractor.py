"""The direction of fibres, and how well they line up."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from pydantic import Field

from fusion import Exhibit, Extractor, Floats, Region
from fusion_plugins.extractors.orientation.figure import draw
from fusion_plugins.extractors.orientation.tensor import (
    SIGMA,
    block_sums,
    coherency,
    describe,
    products,
    smoothed,
    windowed,
)
from fusion_plugins.extractors.texture.levels.crop import crop

EDGES = range(-90, 91, 15)
STRENGTH = ("energy_mean", "energy_std", "coherency_mean", "coherency_std", "local_coherency")
DIRECTION = (
    *("alignment", "circular_std", "entropy", "mean_angle", "mean_cos", "mean_sin"),
    *(f"share_{low}_to_{high}" for low, high in pairwise(EDGES)),
)


class Orientation(Extractor):
    """Statistics of the fibres' direction and coherency, from one structure tensor for each block.

    Blocks are weighted by their number of pixels. Angles run along the fibres, counter-clockwise
    from the x axis as the image is shown.
    """

    level = "object"
    threadsafe = True

    block: int = Field(default=40, ge=2)
    """The side of a block, in pixels."""
    sigma: float = Field(default=SIGMA, ge=0, le=100)
    """The sigma of the Gaussian window for the maps and for `local_coherency`, in pixels."""
    smoothing: float = Field(default=0.0, ge=0, le=100)
    """The sigma of a Gaussian that blurs the region first, in pixels. At 1, fibres as thin as a
    pixel or two have the same energy and coherency at any angle."""
    even_blocks: bool = False
    """Divide the region's box evenly into blocks of at most `block`, so that flipping or turning
    the image leaves the same pixels in each."""

    def features(self, ndim: int) -> Sequence[str]:
        return (*STRENGTH, *DIRECTION)

    def extract(self, regions: Sequence[Region]) -> Floats:
        rows = [self._measure(region) for region in regions]
        return np.array(rows, dtype=float).reshape(len(regions), len(STRENGTH) + len(DIRECTION))

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        caption = (
            f"Left: the direction of each block of {self.block} x {self.block} pixels, longer "
            "where it is more coherent. Then each pixel's angle, counter-clockwise from "
            "horizontal, its coherency and its energy. A volume shows its fullest slice."
        )
        figure = partial(draw, examples, self.block, self.sigma)
        exhibit = Exhibit(
            "orientation",
            "Fibre orientation",
            caption,
            draw=figure,
            reading="Check that the short lines run along the fibres that you can see.",
        )
        return [exhibit] if examples else []

    def _measure(self, region: Region) -> list[float]:
        box, slices, local = crop(region), [], 0.0
        for plane, mask in zip(box.pixels, box.mask, strict=True):
            if self.smoothing:
                plane = smoothed(plane, mask, self.smoothing, region.spacing)
            sums = products(plane, mask, region.spacing)
            slices.append(block_sums(sums, self.block, self.even_blocks).reshape(4, -1))
            near = windowed(sums[:3], self.sigma, region.spacing)
            local += coherency(near.reshape(3, -1)) @ sums[3].ravel()
        blocks = np.hstack(slices)
        blocks = blocks[:, blocks[3] > 0]
        if not blocks.size:
            return [np.nan] * (len(STRENGTH) + len(DIRECTION))
        (angle, coherent, energy), weights = describe(blocks), blocks[3]
        directed = np.isfinite(angle)
        return [
            *_mean_and_std(energy, weights),
            *_mean_and_std(coherent, weights),
            local / weights.sum(),
            *_direction(angle[directed], weights[directed]),
        ]


def _mean_and_std(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))


def _direction(angles: Floats, weights: Floats) -> list[float]:
    """Return the features `DIRECTION`. A fibre has no head, so angles are doubled for averaging."""
    if not angles.size:
        return [np.nan] * len(DIRECTION)
    mean = np.average(np.exp(2j * np.radians(angles)), weights=weights)
    length = min(abs(mean), 1)
    spread = np.degrees(np.sqrt(2 * np.log(1 / length))) / 2 if length else np.nan
    shares = np.histogram(angles, EDGES, weights=weights)[0] / weights.sum()
    entropy = shares[shares > 0] @ np.log2(1 / shares[shares > 0])
    return [length, spread, entropy, np.angle(mean, deg=True) / 2, mean.real, mean.imag, *shares]
