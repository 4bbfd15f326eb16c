"""Finds which cells border on each other, and how far apart they lie."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.cell_measurements.pixel_lists import PixelLists
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.distances import pixels_within
from fusion_plugins.imaging.label_images import Labels

NEAREST = 5
"""The mean distance is that to this many neighbours."""
POWERS = {"touching": 0, "adjacent": 0, "contact": 0, "nearest_distance": 1, "mean_distance": 1}
"""The features, each with the power of length that is its unit."""


def measure_neighbours(
    labels: Labels, lists: PixelLists, spacing: Sequence[float], gap: int
) -> dict[str, Floats]:
    """Return the features of `POWERS`. Adjacent cells have at most `gap` pixels between them."""
    from scipy.spatial import KDTree

    sizes = np.array([1.0, *spacing][-3:])
    gaps = np.array([0, *pixels_within(gap * min(spacing), spacing)][-3:])
    stack = labels.reshape(-1, *labels.shape[-2:])
    count = len(lists.boxes)
    pairs, faces = _borders(stack, count, gaps, sizes.prod() / sizes)
    touching, adjacent = _count_distinct(pairs, count)
    places = lists.centroids * sizes
    tree = KDTree(places, balanced_tree=False)
    distances = np.asarray(tree.query(places, NEAREST + 1)[0])[:, 1:]
    distances[np.isinf(distances)] = np.nan
    with np.errstate(invalid="ignore"):
        contact = faces[1:, 1] / faces[1:, 0]
    values = touching, adjacent, contact, distances[:, 0], distances.mean(axis=1)
    return dict(zip(POWERS, values, strict=True))


@kernel
def _borders(labels: Labels, count: int, gaps: Integers, areas: Floats) -> tuple[Integers, Floats]:
    """Scan along each axis for the sides of pixels at which one cell faces another.

    Return such sides as rows of (cell, other cell, whether they touch), and for each label the area
    of all its sides and of those that face another cell. The image's edge is no side.
    """
    flat, faces = labels.reshape(-1), np.zeros((count + 1, 2))
    pairs = [np.int64(0) for _ in range(0)]
    latest = np.zeros(count + 1, np.int64)
    stride = len(flat)
    for axis in range(3):
        length = labels.shape[axis]
        stride //= length
        for block in range(0, len(flat), stride * length):
            last = block + stride * (length - 1)
            for at in range(block, last):
                own, other = flat[np.uint64(at)], flat[np.uint64(at + stride)]
                if own == other:
                    continue
                faces[own, 0] += areas[axis]
                faces[other, 0] += areas[axis]
                ahead, crossed = at + stride, 0
                while own and not other and crossed < gaps[axis] and ahead < last:
                    ahead, crossed = ahead + stride, crossed + 1
                    other = flat[ahead]
                if own and other and own != other:
                    faces[own, 1] += areas[axis]
                    faces[other, 1] += areas[axis]
                    code = 2 * other + (crossed == 0)
                    if latest[own] != code:  # Most repeats of a pair follow each other.
                        latest[own] = code
                        pairs.extend((np.int64(own), np.int64(other), np.int64(crossed == 0)))
    return np.array(pairs).reshape(-1, 3), faces


def _count_distinct(pairs: Integers, count: int) -> list[NDArray[np.float64]]:
    """Return how many other cells each cell touches, and how many it faces."""
    own, other, touch = pairs.T
    codes = np.minimum(own, other) * (count + 1) + np.maximum(own, other)
    counts = []
    for chosen in (np.sort(codes[touch > 0]), np.sort(codes)):
        ends = np.divmod(chosen[np.diff(chosen, prepend=0) > 0], count + 1)
        counts.append(np.bincount(np.concatenate(ends), minlength=count + 1)[1:].astype(float))
    return counts
