"""Measures the intensities of windows."""

import numpy as np

from fusion import Floats
from fusion_plugins.extractors.texture.formulas.first_order import first_order
from fusion_plugins.extractors.texture_maps.window import Indices
from fusion_plugins.imaging.compiled import kernel


def map_intensities(
    pixels: Floats, corners: Indices, shifts: Indices, shift: float, pixel_size: float, out: Floats
) -> None:
    """Write `first_order.FEATURES` of the pixels at `shifts` from each of `corners` to `out`.

    Pixels outside the mask must be infinite, so that they are sorted last.
    """
    values = pixels.take(corners[:, None] + shifts)
    values.sort()
    _measure_sorted(values, shift, pixel_size, out)


@kernel
def _measure_sorted(values: Floats, shift: float, pixel_size: float, out: Floats) -> None:
    for window in range(len(values)):
        count = values.shape[1]
        while values[window, count - 1] == np.inf:
            count -= 1
        first_order(values[window, :count], shift, pixel_size, out[window])
