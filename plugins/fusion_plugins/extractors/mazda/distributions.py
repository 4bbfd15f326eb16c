"""Measures the distributions of the intensities and of the absolute gradient."""

import math

import numpy as np

from fusion import Floats
from fusion_plugins.extractors.texture.formulas.first_order import Values, moments
from fusion_plugins.extractors.texture.levels.crop import Crop
from fusion_plugins.extractors.texture.levels.grid import Cells, Grid, shifts
from fusion_plugins.imaging.compiled import kernel

_MOMENTS = ("Mean", "Variance", "Skewness", "Kurtosis")
_PERCENTS = np.array([1, 10, 50, 90, 99])
HISTOGRAM = (*_MOMENTS, *(f"Perc.{percent:02}%" for percent in _PERCENTS))
GRADIENT = tuple(f"Gr{name}" for name in (*_MOMENTS, "NonZeros"))


def histogram(box: Crop) -> tuple[float, ...]:
    """Return the features `HISTOGRAM` of the intensities.

    A percentile is the lowest intensity that at least that share of the pixels do not exceed.
    """
    values = box.pixels[box.mask.view(bool)]
    values.sort()
    percentiles = values[(_PERCENTS * len(values) - 1) // 100].tolist()
    return *_moments(values, box.low, box.high), *percentiles


def gradient(grid: Grid) -> tuple[float, ...]:
    """Return the features `GRADIENT`, over the pixels that are inside with all four neighbours."""
    down, right = shifts(grid.layout, ((0, 1, 0), (0, 0, 1))).tolist()
    lengths = np.empty(math.prod(grid.layout.shape))
    count = _lengths(grid.cells, down, lengths) if down and right else 0
    if not count:
        return (math.nan,) * len(GRADIENT)
    lengths = lengths[:count]
    return *_moments(lengths, lengths.min(), lengths.max()), np.count_nonzero(lengths) / count


def _moments(values: Values, low: float, high: float) -> tuple[float, ...]:
    mean, _, std, skewness, kurtosis = moments(values, low, high)
    return mean, std * std, skewness, kurtosis - 3


@kernel
def _lengths(cells: Cells, down: int, lengths: Floats) -> int:
    centres, left, right, below = (
        cells[down:],
        cells[down - 1 :],
        cells[down + 1 :],
        cells[2 * down :],
    )
    count = 0
    for place in range(len(below)):
        if centres[place] and left[place] and right[place] and cells[place] and below[place]:
            dx, dy = float(right[place]) - left[place], float(below[place]) - cells[place]
            lengths[count] = math.sqrt(dx * dx + dy * dy)
            count += 1
    return count
