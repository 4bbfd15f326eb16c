"""Finds objects by their brightness, without training."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from fusion import Mask, Segmenter
from fusion_plugins.imaging.thresholds import MAD_TO_SD, signal_of

LEAST_SPAN = 30
"""Of a scale from 0 to 1, in SDs of the noise: an image without objects stays dark."""
SPECK = 16
"""What a threshold finds in fewer pixels than this is taken for noise."""
ONE_PEAK, TWO_PEAKS = 0.68, 0.77
"""Shares of the variance between Otsu's classes. A normal histogram gives 0.64, a flat one 0.75."""


class Threshold(Segmenter):
    """Bright or dark objects in each channel, by a global or a local threshold.

    An automatic threshold splits any image in two, even pure noise. So it is kept clear of the
    background's noise, and an image without objects gives an empty mask.
    """

    learns = False
    threadsafe = True

    level: Literal["otsu", "imagej"] | FiniteFloat = "otsu"
    """Otsu's method, ImageJ's default, or a fixed intensity (with `window`, a fixed difference)."""
    objects: Literal["bright", "dark"] = "bright"
    """Whether objects are brighter or darker than their background."""
    window: int | None = Field(default=None, ge=3)
    """For a local threshold: a width in pixels that exceeds every object's. The background, an
    opening with a square of this size, is then subtracted first."""
    sigma: FiniteFloat = Field(default=1, ge=0)
    """Of the Gaussian that smooths the image first, in pixels."""
    clearance: FiniteFloat = Field(default=5, ge=0)
    """An automatic threshold lies at least this many SDs of the noise from the background."""

    def predict(self, image: NDArray[Any], folder: Path | None) -> NDArray[np.float32]:
        return np.array([self.mask(channel) for channel in image], np.float32)

    def mask(self, image: NDArray[Any], inside: Mask | None = None) -> Mask:
        """Find the objects of a (y, x) image, using only the finite pixels `inside`."""
        from scipy.ndimage import distance_transform_edt, gaussian_filter, white_tophat

        inside = np.isfinite(image) if inside is None else inside & np.isfinite(image)
        sign = 1 if self.objects == "bright" else -1
        if image.dtype == bool or not inside.any():
            return np.asarray(inside & (image == (sign > 0)))
        pixels = sign * image.astype(np.result_type(image, np.float32))
        if not inside.all():
            nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
            pixels = pixels[tuple(nearest)]
        smooth = gaussian_filter(pixels, self.sigma)
        height = white_tophat(smooth, (self.window,) * 2) if self.window else smooth
        if not isinstance(self.level, str):
            return np.asarray(inside & (height > self.level * (1 if self.window else sign)))
        values = height[inside]
        dark = values[~signal_of(values, self.level)]
        if not dark.size:
            return np.zeros(image.shape, bool)
        level, background = dark.max(), np.median(dark)
        floor = background + self.clearance * self._noise(pixels, smooth, height, inside)
        if level < floor:  # The split fell within the noise: there are few objects, or none.
            clear = values[values > floor]
            level = max(floor, (background + clear.mean()) / 2) if clear.size else floor
        return np.asarray(inside & (height > level))

    def _noise(
        self, pixels: NDArray[Any], smooth: NDArray[Any], height: NDArray[Any], inside: Mask
    ) -> float:
        """Estimate the noise, using the histogram to tell crowded objects from coarse noise."""
        from scipy.ndimage import gaussian_filter

        values = gaussian_filter(height, np.sqrt(max(1 - self.sigma**2, 0)))[inside]
        bright = signal_of(values, "otsu")
        if 0.1 < (share := bright.mean()) < 0.85:
            gap = values[bright].mean(dtype=float) - values[~bright].mean(dtype=float)
            between = share * (1 - share) * gap**2 / values.var(dtype=float)
            # Scattered photons give two peaks too, but vary no more than independent pixels do.
            if between > TWO_PEAKS and values.std() > 1.5 * _fine(
                pixels, inside, max(self.sigma, 1)
            ):
                return 0
            if between < ONE_PEAK and 0.4 < share < 0.6:
                return float(height[inside].std(dtype=float))
        return noise_of(pixels, smooth, inside, self.sigma)


def noise_of(pixels: NDArray[Any], smooth: NDArray[Any], inside: Mask, sigma: float) -> float:
    """Return the SD of the smoothed image's noise, as the larger of two estimates.

    One holds for independent pixels however few their photons, the other for a coarser grain.
    """
    coarse = _twists(smooth, inside, 2 + round(3 * sigma))
    return max(
        _fine(pixels, inside, sigma),
        float(MAD_TO_SD * np.median(np.abs(coarse))) if coarse.size else 0,
    )


def _fine(pixels: NDArray[Any], inside: Mask, sigma: float) -> float:
    from scipy.ndimage import gaussian_filter1d

    twists, impulse = _twists(pixels, inside, 1), np.pad([1.0], 4 + 2 * round(3 * sigma))
    gain = np.square(gaussian_filter1d(impulse, sigma)).sum() if sigma else 1
    return float(gain * np.sqrt(np.square(twists, dtype=float).mean())) if twists.size else 0


def _twists(pixels: NDArray[Any], inside: Mask, lag: int) -> NDArray[Any]:
    """Return mixed differences over squares, which cancel slopes and keep the noise's SD."""
    down = pixels[lag:] - pixels[:-lag]
    whole = inside[lag:] & inside[:-lag]
    return np.asarray((down[:, lag:] - down[:, :-lag])[whole[:, lag:] & whole[:, :-lag]] / 2)
