"""Measures Haralick's texture in each object, from one co-occurrence matrix."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.cell_measurements.pixel_lists import PixelLists
from fusion_plugins.extractors.texture.formulas.entropy import log2_count
from fusion_plugins.imaging.compiled import kernel

_NAMES = ("contrast", "correlation", "homogeneity", "uniformity", "entropy")
FEATURES = tuple(f"texture_{name}" for name in _NAMES)


def measure_texture(values: Floats, lists: PixelLists, levels: int) -> dict[str, Floats]:
    """Return `FEATURES`, with each object's own range of values cut into `levels`.

    The matrix counts neighbouring pixels of the object in all four directions within a slice.
    """
    box = np.zeros(lists.largest_box, np.uint8)
    found = _haralick(values, lists.starts, lists.in_box, lists.boxes, levels, box)
    return dict(zip(FEATURES, found.T, strict=True))


@kernel
def _haralick(
    values: Floats,
    starts: Integers,
    in_box: Integers,
    boxes: Integers,
    levels: int,
    box: NDArray[np.uint8],
) -> Floats:
    """Return the `FEATURES` of each object, as (objects, features).

    `box` is empty working space, in which level 0 stands for all that is not the object.
    """
    out = np.full((len(boxes), len(FEATURES)), np.nan)
    counts = np.zeros((levels + 1, levels + 1), np.uint32)
    closeness, one = 1 / (1 + np.arange(levels) ** 2), np.uint32(1)
    for each in range(len(boxes)):
        own = values[starts[each] : starts[each + 1]]
        places, width = in_box[starts[each] : starts[each + 1]], boxes[each, 2]
        low, high = np.inf, -np.inf
        for value in own:  # NaN fails both comparisons.
            low, high = value if value < low else low, value if value > high else high
        span = (high - low) or 1.0
        for at in range(len(own)):
            if not math.isnan(own[at]):
                level = int((own[at] - low) * levels / span)
                box[np.uint64(places[at])] = 1 + min(level, levels - 1)
        counts[:] = 0
        for place in places:
            row = box[np.uint64(place)]
            box[np.uint64(place)] = 0  # Only later pixels are looked at, so the box ends up empty.
            counts[row, box[np.uint64(place + 1)]] += one
            counts[row, box[np.uint64(place + width - 1)]] += one
            counts[row, box[np.uint64(place + width)]] += one
            counts[row, box[np.uint64(place + width + 1)]] += one

        # These are sums over the symmetric matrix, of which one triangle is read.
        total = sums = squared_sums = squared_gaps = np.int64(0)
        near = energy = bits = 0.0
        for i in range(1, levels + 1):
            for j in range(1, i + 1):
                a, b = np.uint64(i), np.uint64(j)
                count = np.int64(counts[a, b]) + np.int64(counts[b, a])
                weight = count if i == j else 2 * count
                total, sums = total + weight, sums + weight * (i + j)
                squared_sums += weight * (i + j) * (i + j)
                squared_gaps += weight * (i - j) * (i - j)
                near += weight * closeness[a - b]
                energy += float(weight) * count
                bits += weight * log2_count(float(count))
        if total:
            contrast, tendency = squared_gaps / total, squared_sums / total - (sums / total) ** 2
            spread = tendency + contrast
            out[each, 0], out[each, 1] = contrast, (tendency - contrast) / spread if spread else 1.0
            out[each, 2], out[each, 3] = near / total, energy / total / total
            out[each, 4] = max(log2_count(float(total)) - bits / total, 0.0)
    return out
