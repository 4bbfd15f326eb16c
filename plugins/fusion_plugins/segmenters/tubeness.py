"""Finds vessels by their shape, without training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from fusion import Mask, Segmenter
from fusion_plugins.segmenters.threshold import noise_of

Length = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NOISE_SLICES = 5
SPECK = 5
"""In the smallest sigma. Less than a square of this side is a few photons, and no vessel."""


class Tubeness(Segmenter):
    """Bright or dark vessels in each channel: Sato's filter, and an adaptive threshold.

    A vessel must somewhere stand clear of the noise, so an image without any gives an empty mask.
    """

    learns = False
    threadsafe = True
    derived = ("window",)

    sigmas: tuple[Length, ...] = Field(default=(1.5, 2.5, 4), min_length=1)
    """The filter's scales: about the vessels' radii. A much wider vessel comes out hollow."""
    vessels: Literal["bright", "dark"] = "bright"
    """Whether vessels are brighter or darker than their background."""
    window: Length | None = None
    """Tubeness must exceed its mean over a square of this side. By default 12 largest sigmas."""
    faintest: float = Field(default=0.1, ge=0, le=1)
    """It must also exceed this share of the strongest vessels' (the image's 99.9th percentile)."""
    clearance: FiniteFloat = Field(default=6, ge=0)
    """And half this many SDs of the noise. Each vessel reaches twice both limits somewhere."""
    pixel: tuple[Length, Length] = (1, 1)
    """A pixel's height and width, in the unit of `sigmas` and `window`."""

    def implied(self) -> Mapping[str, float]:
        return {"window": self._window()}

    def _window(self) -> float:
        return self.window or 12 * max(self.sigmas)

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return np.array([self.mask(channel, self.pixel) for channel in image], np.float32)

    def mask(self, image: NDArray[Any], spacing: Sequence[float], trim: Mask | None = None) -> Mask:
        """The vessels of a finite image or stack. With only a (y, x) `spacing`, a stack is
        filtered slice by slice, and still judged as a whole. They are cut back to `trim`."""
        from scipy.ndimage import uniform_filter

        from fusion_plugins.tubeness import sato

        dark = self.vessels == "dark"
        parts = image[None] if image.ndim == len(spacing) else image
        tubes = np.empty(parts.shape, np.float32)
        for out, part in zip(tubes, parts, strict=True):
            out[...] = sato(part, self.sigmas, spacing, dark=dark)
        tubes = tubes.reshape(-1, *image.shape[-2:])
        sampled = tubes.ravel()[:: tubes.size // 1_000_000 | 1]
        finest = min(self.sigmas) / np.sqrt(np.prod(spacing[-2:]))
        floor = max(
            self.faintest * float(np.quantile(sampled, 0.999)),
            self.clearance / 2 * _noise(image, finest),
            1e-6 * max(float(image.max()), -float(image.min())),  # Rounding, on a flat image.
        )
        side = self._window()
        window = [2 * round(side / step / 2) + 1 for step in spacing[-2:]]
        found = np.empty(tubes.shape, bool)
        for out, plane in zip(found, tubes, strict=True):
            np.greater(plane, np.maximum(uniform_filter(plane, window), floor), out=out)
        clear, speck = tubes > 2 * floor, (SPECK * finest) ** 2
        found = _holding(found, clear, speck)
        if trim is not None:  # It also leaves crumbs.
            found = _holding(found & trim, clear, speck / 2)
        return found.reshape(image.shape)


def _holding(found: Mask, seeds: Mask, least: float) -> Mask:
    """Keep the connected parts that hold a seed and have at least `least` pixels."""
    from scipy.ndimage import label

    numbers, count = label(found, np.ones((3, 3, 3), bool))
    numbers = numbers[found]
    sizes, seeded = (
        np.bincount(each, minlength=count + 1) for each in (numbers, numbers[seeds[found]])
    )
    kept = np.zeros_like(found)
    kept[found] = ((sizes >= least) & (seeded > 0))[numbers]
    return kept


def _noise(image: NDArray[Any], sigma: float) -> float:
    """Return the SD of the smoothed noise, which bounds that of tubeness at coarser scales."""
    from scipy.ndimage import gaussian_filter

    planes = image.reshape(-1, *image.shape[-2:])
    planes = planes[:: -(-len(planes) // NOISE_SLICES)].astype(np.float32)
    inside = np.ones(planes.shape[1:], bool)
    return float(np.mean([noise_of(p, gaussian_filter(p, sigma), inside, sigma) for p in planes]))
