"""Brings channels of any numeric type to 0..1."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, Range
from fusion_plugins.imaging import contrast
from fusion_plugins.segmenters.threshold import LEAST_SPAN, SPECK, Threshold

PERCENTILES = (0.01, 99.99)
"""They pass over hot pixels, and still find a structure that covers little of the image."""
SAMPLED = 2048
"""More pixels than its square are thinned, so that a huge image needs little memory."""
GLANCED = 256
"""Objects are first looked for in a copy of this size, which is quicker and mostly enough."""
DARK = 0.1
"""It is added to the local mean, so that the noise of dark places does not count as contrast."""
MOST_CONTRAST = 0.25
"""Stronger local contrast is clipped. The channel itself still shows it."""


class Levels(NamedTuple):
    """Of each channel's finite values."""

    low: Floats
    high: Floats
    median: Floats
    noise: Floats
    """The SD of a channel in which no object stands out, and otherwise NaN."""

    def ranges(self, background: ArrayLike = np.nan) -> Floats:
        """Return the values that become 0 and 1 in each channel, as (channels, 2).

        Noise is not stretched: it keeps close to the level `background`, unless that is NaN.
        """
        span = np.maximum(LEAST_SPAN * self.noise, self.high - self.low)
        span[span == 0] = 1  # A blank image.
        low = self.median - span * background
        return np.where(self.is_noise(background), [low, low + span], [self.low, self.high]).T

    def is_noise(self, background: ArrayLike) -> NDArray[np.bool_]:
        """Return which channels hold no object, although every training image showed some."""
        return np.asarray(~np.isnan(self.noise) & ~np.isnan(background))


def levels_of(stack: NDArray[Any]) -> Levels:
    """Measure a (slices, channels, y, x) stack as a whole, so that an empty slice stays dark."""
    step = math.ceil(math.sqrt(stack[:, 0].size) / SAMPLED)
    found = np.zeros((stack.shape[1], 4))
    for own, channel in zip(found, stack[..., ::step, ::step].swapaxes(0, 1), strict=True):
        values = channel[np.isfinite(channel)]
        values = values if values.dtype.kind in "iu" else values.astype(float)
        if values.size:
            low, high, median = np.percentile(values, (*PERCENTILES, 50))
            low, high = (low, high) if low < high else (values.min(), values.max())
            noise = np.nan if _holds_objects(channel, (low, high)) else values.std()
            own[:] = low, high, median, noise
    return Levels(*found.T)


def _holds_objects(planes: NDArray[Any], ends: Range) -> bool:
    from scipy.ndimage import label

    steps = dict.fromkeys((math.ceil(max(planes.shape[1:]) / GLANCED), 1))
    for step, plane, objects in product(steps, planes, ("bright", "dark")):
        part = plane[::step, ::step]
        mask = Threshold(objects=objects).mask(contrast.scaled(part, ends), np.isfinite(part))
        if np.bincount(label(mask)[0].ravel())[1:].max(initial=0) >= SPECK:
            return True
    return False


def background_of(levels: Sequence[Levels]) -> Floats:
    """Return where each channel's median lies, from 0 to 1, in images with the structure.

    NaN if any of them looks like noise, since an image that does may then hold the structure.
    """
    low, high, median, noise = np.array(levels).swapaxes(0, 1)
    shares = np.divide(median - low, high - low, out=noise * np.nan, where=np.isnan(noise))
    return np.asarray(np.median(shares, axis=0))


def scale_channels(image: NDArray[Any], ranges: Floats) -> NDArray[np.float32]:
    """Scale a (channels, y, x) image to between 0 and 1. Missing pixels become 0."""
    return np.array([contrast.scaled(x, ends) for x, ends in zip(image, ranges, strict=True)])


def add_local_contrast(image: NDArray[np.float32], radii: Sequence[int]) -> NDArray[np.float32]:
    """Append each scaled channel's Weber contrast with its mean within its radius in pixels.

    A radius of 0 gives no contrast, and without radii nothing is appended.
    """
    from scipy.ndimage import uniform_filter

    if not radii:
        return image
    mean = np.array([uniform_filter(x, 2 * r + 1) for x, r in zip(image, radii, strict=True)])
    weber = (image - mean) / (mean + DARK)
    return np.concatenate([image, np.clip(weber / MOST_CONTRAST, -1, 1) / 2])


def contrast_radii(radius: int, is_noise: Iterable[bool]) -> list[int]:
    """Return the radii for `add_local_contrast`. Contrast would turn mere noise into objects."""
    return [0 if noise else radius for noise in is_noise] if radius else []
