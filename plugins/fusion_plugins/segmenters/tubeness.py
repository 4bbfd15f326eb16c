"""Finds vessels by their shape, without training."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from fusion import RGB, Mask, Segmenter, find_padding
from fusion_plugins.modalities.markers import structure_of
from fusion_plugins.segmenters.threshold import noise_of

Length = Annotated[float, Field(gt=0, allow_inf_nan=False)]
DYE = re.compile(r"lectin|dextran|pecam|(?<![a-z])ib4", re.IGNORECASE)
SIGNS = {"auto": (1, -1), "bright": (1,), "dark": (-1,)}
SIGMAS = (1.5, 2.5, 4)
"""Those of Sato's filter where only `window` is given."""
NOISE_SLICES = 5
SPECK = 5
"""In the smallest sigma. Less than a square of this side is a few photons, and no vessel."""


class Tubeness(Segmenter):
    """Bright or dark vessels of any width in each channel, in 2D or 3D, drawn to half their height.

    A vessel must stand clear of the noise, so an image without any gives an empty mask. Given
    `sigmas` or `window`, it is Sato's filter with an adaptive threshold instead.
    """

    learns = False
    threadsafe = True
    derived = ("window",)

    sigmas: tuple[Length, ...] | None = Field(default=None, min_length=1)
    """The scales of Sato's filter: about the vessels' radii. A much wider vessel then comes out
    hollow. By default each vessel's width is found from the image."""
    vessels: Literal["auto", "bright", "dark"] = "auto"
    """Whether vessels are brighter or darker than their background. By default, whichever kind is
    the longer and clearer in each image."""
    window: Length | None = None
    """Sato's filter must exceed its mean over a square of this side. By default 12 largest sigmas.
    """
    faintest: float = Field(default=0.1, ge=0, le=1)
    """The least contrast, or response of Sato's filter, as a share of the strongest vessels'."""
    clearance: FiniteFloat = Field(default=6, ge=0)
    """How far a vessel must stand out from the noise. Lower it to find fainter ones."""
    pixel: tuple[Length, Length] = (1, 1)
    """A pixel's height and width, in the unit of `sigmas` and `window`."""

    def implied(self) -> Mapping[str, float]:
        return {"window": self._window()} if self._is_sato else {}

    @property
    def _is_sato(self) -> bool:
        return bool(self.sigmas or self.window)

    def _window(self) -> float:
        return self.window or 12 * max(self.sigmas or SIGMAS)

    def pick_channels(self, channels: Sequence[str]) -> Sequence[str]:
        if self._is_sato:
            return []
        stains = [name for name in channels if structure_of(name) == "vessels" or DYE.search(name)]
        greens = [name for name in channels if name.endswith("_green")]
        greens = [name for name in greens if name.removesuffix("green") + "red" in channels]
        colours = {name.removesuffix("green") + each for name in greens for each in RGB}
        return [name for name in stains or channels if name in greens or name not in colours]

    def from_colours(self, picture: NDArray[Any]) -> NDArray[Any]:
        """Take green, which blood absorbs most, unless another colour has far more detail."""
        rows = picture[..., ::4, :].astype(np.float32)
        if rows.shape[-1] <= 3:
            return np.asarray(picture[1])
        detail = np.quantile(np.abs(rows[..., 3:] - rows[..., :-3]).reshape(3, -1), 0.95, axis=1)
        return np.asarray(picture[detail.argmax() if detail.max() > 2 * detail[1] else 1])

    def find_objects(
        self, image: NDArray[Any], spacing: tuple[float, ...], folder: Path | None
    ) -> list[Mask]:
        """Return plain masks, since a network has no separate objects."""
        if not self._is_sato:
            pixel = spacing[-2:] if self.pixel == (1, 1) else self.pixel
            depth = [step * pixel[1] / spacing[-1] for step in spacing[:-2]]
            return [self.mask(channel, (*depth, *pixel)) for channel in image]
        masks = []
        for channel in image:
            one_kind = self.model_copy(update={"vessels": self._kind(channel)})
            planes = channel.reshape(-1, *channel.shape[-2:])
            masks.append(one_kind.predict(planes, None).reshape(channel.shape) > 0)
        return masks

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return np.array([self.mask(channel, self.pixel) for channel in image], np.float32)

    def mask(self, image: NDArray[Any], spacing: Sequence[float], trim: Mask | None = None) -> Mask:
        """Find the vessels of an image or a stack, and cut them back to `trim`.

        With only a (y, x) `spacing`, a stack goes slice by slice. Pixels that are not finite lie
        outside, and so does padding.
        """
        if self._is_sato:
            if not (inside := np.isfinite(image)).all():
                image = np.where(inside, image, np.median(image[inside]) if inside.any() else 0)
                trim = inside if trim is None else trim & inside
            return self._filtered(image, spacing, trim)
        from fusion_plugins.segmenters.ridges.vessels import find_vessels

        settings = spacing, SIGNS[self.vessels], self.faintest, self.clearance
        if (padding := find_padding(image)) is None:
            found = find_vessels(image, *settings)
        else:
            found = find_vessels(np.where(padding, np.float32("nan"), image), *settings)
            if not found.any():  # The "canvas" may be the black beside one straight vessel.
                found = find_vessels(image, *settings)
        return found if trim is None else found & trim

    def _kind(self, image: NDArray[Any]) -> str:
        if self.vessels != "auto":
            return self.vessels
        from fusion_plugins.segmenters.ridges.vessels import prevailing_sign

        return "bright" if prevailing_sign(image, self.clearance) > 0 else "dark"

    def _filtered(self, image: NDArray[Any], spacing: Sequence[float], trim: Mask | None) -> Mask:
        """Threshold Sato's filter. A stack that goes slice by slice is still judged as a whole."""
        from scipy.ndimage import uniform_filter

        from fusion_plugins.tubeness import sato

        sigmas, dark = self.sigmas or SIGMAS, self._kind(image) == "dark"
        parts = image[None] if image.ndim == len(spacing) else image
        tubes = np.empty(parts.shape, np.float32)
        for out, part in zip(tubes, parts, strict=True):
            out[...] = sato(part, sigmas, spacing, dark=dark)
        tubes = tubes.reshape(-1, *image.shape[-2:])
        sampled = tubes.ravel()[:: tubes.size // 1_000_000 | 1]
        finest = min(sigmas) / np.sqrt(np.prod(spacing[-2:]))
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
