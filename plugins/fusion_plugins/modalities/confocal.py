"""Confocal and multiphoton stacks of stained bone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from fusion import InputError, Modality, Range, as_image, is_label_image, spacing_of
from fusion_plugins.extractors.texture.levels.settings import IntensityRange
from fusion_plugins.imaging import contrast
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import check_grid, find, named
from fusion_plugins.segmenters.threshold import LEAST_SPAN, noise_of

if TYPE_CHECKING:
    from xarray import DataArray

Exponent = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Level = Annotated[float, Field(ge=0, lt=1)]


class Confocal(Modality):
    """Each marker is a channel: the maximum projection of its middle planes.

    The step `bone_mask` draws the bone, and the default feature set also measures `cells`.
    """

    threadsafe = True
    steps = ("bone_mask",)
    extractors = ("cells",)
    example_bands = ("alp", "trap", "endomucin", "dapi")

    planes: PositiveInt = 7
    """How many middle z-planes are projected. A thinner stack is projected whole."""
    intensity_range: IntensityRange | None = None
    """The [low, high] that becomes 0 to 1 in every image. By default images keep their values."""
    stretch: bool = False
    """Without `intensity_range`, whether each image's own range becomes 0 to 1. That hides a
    difference in brightness, so it suits only images taken with different gains.
    """
    gamma: Exponent | dict[str, Exponent] = 1.0
    """The exponent of a power law, for all markers or by marker. Below 1 it brightens."""
    threshold: Level | dict[str, Level] = 0.0
    """After gamma, pixels up to this level become 0 and the rest are stretched. It is one level for
    all markers, or one by marker.
    """
    clahe: bool = False
    """Whether to finish with contrast-limited adaptive histogram equalisation."""
    keep_labels: bool = True
    """Whether a band that is a label image keeps its numbers, whatever the contrast settings."""

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        gammas, thresholds = _by_band(self.gamma, bands), _by_band(self.threshold, bands)
        channels = {}
        for name, band in bands.items():
            flat = self._project(band)
            pixels = self._enhance(flat.values, gammas.get(name, 1), thresholds.get(name, 0))
            channels[name] = on_grid(pixels, flat)
        return named("confocal", channels)

    def _enhance(self, image: NDArray[Any], gamma: float, threshold: float) -> NDArray[Any]:
        """Apply the contrast settings on a scale from 0 to 1, and return to the image's own."""
        keeps_values = not (self.intensity_range or self.stretch)
        if keeps_values and (gamma, threshold, self.clahe) == (1, 0, False):
            return image
        if self.keep_labels and is_label_image(image):
            return image
        low, high = self.intensity_range or _limits(image)
        pixels = contrast.gamma(contrast.scaled(image, (low, high)), gamma)
        pixels = contrast.stretched(pixels, threshold)
        # Scale it back, since CLAHE would spread even an empty image from 0 to 1.
        if self.clahe:
            pixels = contrast.clahe(pixels) * pixels.max()
        if keeps_values:
            pixels = low + pixels * (high - low)
        pixels[~np.isfinite(image)] = np.nan
        return pixels

    def _project(self, band: DataArray) -> DataArray:
        if band.ndim == 2:
            return band
        first = max(len(band) - self.planes, 0) // 2
        pixels = np.fmax.reduce(band.values[first : first + self.planes])
        spacing = dict(zip("yx", spacing_of(band)[1:], strict=True))
        return as_image(pixels, "yx", spacing=spacing, unit=band.attrs.get("unit", "pixel"))


def _limits(image: NDArray[Any]) -> Range:
    finite = np.isfinite(image)
    if not finite.any():
        return 0, 0
    pixels = np.where(finite, image, 0).astype(np.float32)
    low, high = float(image[finite].min()), float(image[finite].max())
    # The edges of a mask are not noise.
    noise = 0 if image.dtype == bool else noise_of(pixels, pixels, finite, sigma=0)
    return low, max(high, low + LEAST_SPAN * noise)


def _by_band(setting: float | dict[str, float], bands: Mapping[str, DataArray]) -> dict[str, float]:
    if not isinstance(setting, dict):
        return dict.fromkeys(bands, setting)
    values = {}
    for marker, value in setting.items():
        if (band := find(bands, marker)) is None:
            raise InputError(
                f"The modality confocal has a setting for '{marker}', which is not a band. "
                f"Choose from {', '.join(bands)}."
            )
        values[band] = value
    return values
