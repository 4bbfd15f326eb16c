"""Measures Haralick's texture in each object, from one co-occurrence matrix."""

import math

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.extractors.cell_measurements.pixel_lists import PixelLists
from fusion_plugins.extractors.texture import pair_features
from fusion_plugins.extractors.texture.pair_features import add_pair_features
from fusion_plugins.imaging.compiled import kernel

STANDARD_NAMES = {
    "contrast": "Contrast",
    "correlation": "Correlation",
    "homogeneity": "Idm",
    "uniformity": "JointEnergy",
    "entropy": "JointEntropy",
}
FEATURES = tuple(f"texture_{name}" for name in STANDARD_NAMES)
_COLUMNS = [pair_features.FEATURES.index(name) for name in STANDARD_NAMES.values()]
_ALL = len(pair_features.FEATURES)


def measure_texture(
    values: Floats, lists: PixelLists, lowest: Floats, highest: Floats, levels: int
) -> dict[str, Floats]:
    """Return `FEATURES`, with each object's values from `lowest` to `highest` cut into `levels`.

    The matrix counts neighbouring pixels of the object in all four directions within a slice.
    """
    box = np.zeros(lists.largest_box, np.uint8)
    limits = np.column_stack([lowest, highest])
    found = _haralick(values, lists.starts, lists.in_box, lists.boxes, limits, levels, box)
    return dict(zip(FEATURES, found.T[_COLUMNS], strict=True))


@kernel
def _haralick(
    values: Floats,
    starts: Integers,
    in_box: Integers,
    boxes: Integers,
    limits: Floats,
    levels: int,
    box: np.typing.NDArray[np.uint8],
) -> Floats:
    out = np.zeros((len(boxes), _ALL))
    counts, matrix = np.zeros((levels + 1, levels + 1), np.int64), np.zeros((levels, levels))
    grey = np.arange(1, levels + 1)
    for each in range(len(boxes)):
        own, places = (
            values[starts[each] : starts[each + 1]],
            in_box[starts[each] : starts[each + 1]],
        )
        low, span = limits[each, 0], (limits[each, 1] - limits[each, 0]) or 1.0
        for at in range(len(own)):
            if not math.isnan(own[at]):
                box[np.uint64(places[at])] = 1 + min(
                    int((own[at] - low) * levels / span), levels - 1
                )
        counts[:] = 0
        width = boxes[each, 2]
        for place in places:
            level = box[np.uint64(place)]
            box[np.uint64(place)] = 0  # Only later pixels are looked at, so the box ends up empty.
            for step in (1, width - 1, width, width + 1):
                counts[level, box[np.uint64(place + step)]] += 1
        total = 0.0
        for i in range(levels):
            for j in range(levels):
                matrix[i, j] = counts[i + 1, j + 1] + counts[j + 1, i + 1]
                total += matrix[i, j]
        if total:
            add_pair_features(matrix, grey, total, out[each])
        else:
            out[each] = np.nan
    return out
