"""The energy in each band of a Haar wavelet transform."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.extractors.texture.levels.crop import Crop
from fusion_plugins.imaging.compiled import kernel

_SCALES = 6
_BANDS = ("LL", "LH", "HL", "HH")
NAMES = tuple(f"WavEn{band}_s-{scale + 1}" for scale in range(_SCALES) for band in _BANDS)


def haar(box: Crop) -> Floats:
    """Return each band's mean squared coefficient over the blocks wholly inside the mask,
    or NaN.
    """
    energies = np.zeros((_SCALES, len(_BANDS)))
    _transform(box.pixels, box.mask, np.empty(box.mask.shape[1:]), energies)
    return energies.ravel()


@kernel
def _transform(
    pixels: NDArray[np.floating[Any]], mask: NDArray[np.uint8], means: Floats, energies: Floats
) -> None:
    """Halve each slice in place, in `means`. NaN marks a block that leaves the mask."""
    depth, height, width = mask.shape
    blocks = np.zeros(len(energies))
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                means[y, x] = pixels[z, y, x] if mask[z, y, x] else np.nan
        for scale in range(len(energies)):
            for y in range(height >> scale + 1):
                upper, lower = means[2 * y], means[2 * y + 1]
                for x in range(width >> scale + 1):
                    a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
                    bands = (a + b + (c + d), a - c + (b - d), a - b + (c - d), a - b - (c - d))
                    means[y, x] = bands[0] / 4
                    if not np.isnan(bands[0]):
                        blocks[scale] += 1
                        for band in range(4):
                            energies[scale, band] += bands[band] * bands[band]
    for scale in range(len(energies)):
        for band in range(4):
            energies[scale, band] /= 16 * blocks[scale]
