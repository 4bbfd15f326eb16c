"""Grows and walks a whole random forest in one compiled call.

A forest is a table of nodes. The first rows are the roots, and a node's children are neighbours.
On indicator targets, the fall in the squared error is the fall in the Gini impurity, so one rule
serves classes and values.
"""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

SCAN_SHARE = 24
"""A node with over one in this many rows reads their order off the whole column's."""


@kernel
def grow(
    columns: Floats, targets: Floats, trees: int, depth: int, leaf: int, least: int, seed: int
) -> tuple[Integers, Floats, Integers, Floats, Floats]:
    """Each node's feature, cut, first child (0 for a leaf) and mean, and features' importances."""
    np.random.seed(seed)  # noqa: NPY002  Numba's own generator, one for each thread.
    (width, count), outputs = columns.shape, targets.shape[1]
    order = np.empty((width, count), np.int64)
    for at in range(width):
        order[at] = np.argsort(columns[at])
    room = 2 * count * trees
    feature, child, cut = np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room)
    means, importances = np.empty((room, outputs)), np.zeros(width)
    node_of, ranked, offered = (
        np.empty(count, np.int64),
        np.empty(count + 1, np.int64),
        np.arange(width),
    )
    total, left, used = np.empty(outputs), np.empty(outputs), trees
    for root in range(trees):
        weight, gains = np.zeros(count), np.zeros(width)
        for _ in range(count):
            weight[np.random.randint(count)] += 1  # noqa: NPY002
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
            for tried in range(width):  # Beyond `least` features only until one can be split.
                if tried >= least and best >= 0:
                    break
                other = np.random.randint(tried, width)  # noqa: NPY002
                offered[tried], offered[other] = offered[other], offered[tried]
                column = columns[offered[tried]]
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
    return feature[:used], cut[:used], child[:used], means[:used], importances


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
    """The greatest fall in the squared error and where it is, or -1 if no cut is allowed."""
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
        if gain > best and at + 1 >= leaf and high > low:
            best, cut = gain, (low + high) / 2
            cut = cut if cut < high else low
    return best, cut


@kernel
def leaves(rows: Floats, trees: int, feature: Integers, cut: Floats, child: Integers) -> Integers:
    """(trees, rows): the node at which each row ends."""
    found = np.empty((trees, len(rows)), np.int64)
    for root in range(trees):
        for at in range(len(rows)):
            node = root
            while child[node]:
                node = child[node] + (rows[at, feature[node]] > cut[node])
            found[root, at] = node
    return found
