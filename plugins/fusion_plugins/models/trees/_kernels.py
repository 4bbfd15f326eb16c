"""The compiled tree grower that serves the random forest, the extra trees and boosting.

Trees are stored as one table of nodes. The first rows are the roots, and the two children of a
node are neighbours. On indicator targets, the fall in the squared error equals the fall in the
Gini impurity, so one splitting rule serves both classes and continuous values.
"""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

SCAN_SHARE = 24
"""A node that holds more than one row in this many takes their order from the sorted column."""


@kernel
def sort_columns(columns: Floats) -> Integers:
    """Return the row numbers in the order of each feature's values, as (features, rows)."""
    order = np.empty(columns.shape, np.int64)
    for at in range(len(columns)):
        order[at] = np.argsort(columns[at])
    return order


@kernel
def grow(
    columns: Floats,
    order: Integers,
    targets: Floats,
    weights: Floats,
    trees: int,
    depth: int,
    leaf: int,
    least: int,
    bootstrap: bool,
    random_cuts: bool,
    seed: int,
) -> tuple[Integers, Floats, Integers, Floats, Floats, float]:
    """Grow independent trees on `columns` (features, rows) and `targets` (rows, outputs).

    Each split tries at least `least` features, and each leaf keeps at least `leaf` rows. With
    `bootstrap`, each tree draws its own rows in place of `weights`. With `random_cuts`, a feature
    is tried at one random cut and not at its best one.

    Return each node's feature, cut, first child (0 for a leaf) and mean target; each feature's
    share of a tree's fall in squared error, summed over the trees; and the total fall.
    """
    np.random.seed(seed)  # noqa: NPY002  Numba's own generator, one for each thread.
    (width, count), outputs = columns.shape, targets.shape[1]
    room = 2 * count * trees
    feature, child, cut = np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room)
    means, importances = np.empty((room, outputs)), np.zeros(width)
    node_of, ranked, offered = (
        np.empty(count, np.int64),
        np.empty(count + 1, np.int64),
        np.arange(width),
    )
    total, left, used, fall = np.empty(outputs), np.empty(outputs), trees, 0.0
    for root in range(trees):
        weight, gains = _draw_bootstrap(count) if bootstrap else weights, np.zeros(width)
        rows = np.flatnonzero(weight)
        node_of[:] = -1
        waiting = [(root, 0, len(rows), 0)]
        while waiting:
            node, start, stop, level = waiting.pop()
            size, mass, pure = stop - start, 0.0, True
            total[:] = 0
            for row in rows[start:stop]:
                node_of[row] = node
                mass += weight[row]
                for k in range(outputs):
                    total[k] += weight[row] * targets[row, k]
                    pure &= targets[row, k] == targets[rows[start], k]
            for k in range(outputs):
                means[node, k] = total[k] / mass
            if pure or level == depth or size < 2 * leaf:
                continue
            best = -1.0
            for tried in range(width):
                if tried >= least and best >= 0:  # More are tried only until one can be split.
                    break
                other = np.random.randint(tried, width)  # noqa: NPY002
                offered[tried], offered[other] = offered[other], offered[tried]
                column = columns[offered[tried]]
                if random_cuts:
                    gain, place = _random_cut(
                        column, rows[start:stop], targets, weight, means[node], mass, leaf, left
                    )
                else:
                    _rank(column, order[offered[tried]], rows[start:stop], node_of, ranked)
                    gain, place = _best_cut(
                        column, ranked[:size], targets, weight, means[node], mass, leaf, left
                    )
                if gain > best:
                    best, feature[node], cut[node] = gain, offered[tried], place
            if best < 0:
                continue
            middle = start
            for at in range(start, stop):
                if columns[feature[node], rows[at]] <= cut[node]:
                    rows[at], rows[middle] = rows[middle], rows[at]
                    middle += 1
            gains[feature[node]] += best
            child[node] = used
            waiting.append((used, start, middle, level + 1))
            waiting.append((used + 1, middle, stop, level + 1))
            used += 2
        if gains.sum() > 0:
            importances += gains / gains.sum()
            fall += gains.sum()
    return feature[:used], cut[:used], child[:used], means[:used], importances, fall


@kernel
def _draw_bootstrap(count: int) -> Floats:
    """Draw `count` rows with replacement, and return how often each was drawn."""
    drawn = np.zeros(count)
    for _ in range(count):
        drawn[np.random.randint(count)] += 1  # noqa: NPY002
    return drawn


@kernel
def _rank(
    column: Floats, order: Integers, rows: Integers, node_of: Integers, out: Integers
) -> None:
    """Write one node's `rows` to `out`, in the order of their values."""
    if len(rows) <= 12:
        for done, row in enumerate(rows):
            at = done
            while at and column[out[at - 1]] > column[row]:
                out[at] = out[at - 1]
                at -= 1
            out[at] = row
    elif len(rows) * SCAN_SHARE > len(order):
        at, node = 0, node_of[rows[0]]
        for row in order:
            out[at] = row
            at += node_of[row] == node
    else:
        for at, place in enumerate(np.argsort(column[rows])):
            out[at] = rows[place]


@kernel
def _best_cut(
    column: Floats,
    ranked: Integers,
    targets: Floats,
    weight: Floats,
    mean: Floats,
    mass: float,
    leaf: int,
    left: Floats,
) -> tuple[float, float]:
    """Return the greatest fall in squared error and its cut. The fall is -1 if none is allowed."""
    best, cut, below = -1.0, 0.0, 0.0
    left[:] = 0
    for at in range(len(ranked) - leaf):
        row, squares = ranked[at], 0.0
        below += weight[row]
        for k in range(len(left)):
            left[k] += weight[row] * (targets[row, k] - mean[k])
            squares += left[k] ** 2
        low, high = column[row], column[ranked[at + 1]]
        gain = squares * mass / (below * (mass - below))
        # Boosting can make the remaining weights so small that `below` is rounded to `mass`.
        if gain > best and at + 1 >= leaf and high > low and below < mass:
            best, cut = gain, (low + high) / 2
            cut = cut if cut < high else low
    return best, cut


@kernel
def _random_cut(
    column: Floats,
    rows: Integers,
    targets: Floats,
    weight: Floats,
    mean: Floats,
    mass: float,
    leaf: int,
    left: Floats,
) -> tuple[float, float]:
    """Draw a cut evenly from the range of a node's values, and return it as `_best_cut` does."""
    low, high = np.inf, -np.inf
    for row in rows:
        low, high = min(low, column[row]), max(high, column[row])
    cut, below, size = low + (high - low) * np.random.random(), 0.0, 0  # noqa: NPY002
    cut = cut if cut < high else low
    left[:] = 0
    for row in rows:
        if column[row] <= cut:
            size += 1
            below += weight[row]
            for k in range(len(left)):
                left[k] += weight[row] * (targets[row, k] - mean[k])
    if min(size, len(rows) - size) < leaf:
        return -1.0, cut
    squares = 0.0
    for value in left:
        squares += value**2
    return squares * mass / (below * (mass - below)), cut


@kernel
def find_leaves(
    rows: Floats, trees: int, feature: Integers, cut: Floats, child: Integers
) -> Integers:
    """Return the node at which each row ends in each tree, as (trees, rows)."""
    found = np.empty((trees, len(rows)), np.int64)
    for root in range(trees):
        for at in range(len(rows)):
            node = root
            while child[node]:
                node = child[node] + (rows[at, feature[node]] > cut[node])
            found[root, at] = node
    return found
