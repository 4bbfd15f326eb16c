"""The compiled loop behind `knn`."""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

LANES = 32


@kernel
def average_nearest(
    products: Floats,
    train_norms: Floats,
    test_norms: Floats,
    members: Integers,
    ends: Integers,
    targets: Floats,
    count: int,
    first: int,
    out: Floats,
) -> None:
    """Add to `out[subset, first + row]` the mean target of the row's `count` nearest neighbours.

    `products` is (views, held-out rows, training rows). Subset `s` has the views
    `members[ends[s - 1]:ends[s]]`.

    Non-negative floats sort as their bits do. With the training row's number in the lowest bits,
    each neighbour is one minimum over integers, which has no branch and so vectorises.

    Rows that tie for the last place share it. Taking the first would let in the order of the
    subjects' names, which often follows their labels.
    """
    views, held_out, rows = products.shape
    padded = (rows + LANES - 1) // LANES * LANES
    low = np.uint64(1)
    while low < padded:
        low = low + low
    low -= np.uint64(1)
    numbers = np.arange(padded).astype(np.uint64)
    distances = np.full((views, padded), np.inf)
    total = np.empty(padded)
    keys = total.view(np.uint64)
    nearest = np.empty(count, np.int64)

    for row in range(held_out):
        for view in range(views):
            own = test_norms[view, first + row]
            for other in range(rows):
                square = own + train_norms[view, other] - 2 * products[view, row, other]
                distances[view, other] = square if square > 0 else 0.0
        begin = 0
        for subset in range(len(ends)):
            view = members[begin]
            size = test_norms[view, first + row]
            for other in range(padded):
                total[other] = distances[view, other]
            for member in range(begin + 1, ends[subset]):
                view = members[member]
                size += test_norms[view, first + row]
                for other in range(padded):
                    total[other] += distances[view, other]
            begin = ends[subset]
            for other in range(padded):
                keys[other] = (keys[other] & ~low) | numbers[other]

            floor = np.uint64(0)
            for place in range(count):
                gap = ~np.uint64(0)
                for other in range(padded):  # Keys under the floor wrap round to the top.
                    gap = min(gap, keys[other] - floor)
                nearest[place] = np.int64((floor + gap) & low)
                floor += gap + np.uint64(1)

            last = total[nearest[count - 1]]
            rounding = 1e-10 * (last + size) + 1e-12
            within = 0
            for other in range(padded):
                within += total[other] <= last + rounding
            mean = out[subset, first + row]
            closer = 0
            for near in nearest:
                if within == count or total[near] < last - rounding:
                    closer += 1
                    for output in range(len(mean)):
                        mean[output] += targets[near, output] / count
            if closer < count:
                share = (count - closer) / (within - closer) / count
                for other in range(rows):
                    if last - rounding <= total[other] <= last + rounding:
                        for output in range(len(mean)):
                            mean[output] += share * targets[other, output]
