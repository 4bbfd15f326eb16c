"""Measures the runs, the zones and the dependences of windows.

Each kernel adds `size_features.FEATURES` to a row of `out` for each window.
"""

import math

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.size_features import add_features_of_sizes
from fusion_plugins.extractors.texture_maps.window import Indices
from fusion_plugins.imaging.compiled import ZERO, kernel

_MOST_NEIGHBOURS = 26


@kernel
def map_runs(
    ranks: Indices,
    levels: Integers,
    pairs: Indices,
    starts: Indices,
    side: int,
    merged: bool,
    out: Floats,
) -> None:
    """Measure runs of up to `side` pixels, in each direction that meets the mask twice."""
    counts, sizes = np.zeros((levels.shape[1], side + 1), np.int64), np.arange(side + 1)
    work, lengths = np.zeros((2, max(counts.shape))), np.zeros(ranks.shape[1], np.uint32)
    for window in range(len(ranks)):
        own, rows, terms, longest = ranks[window], levels[window, 0] + 1, 0, 0
        for direction in range(len(starts) - 1):
            first, end = starts[direction], starts[direction + 1]
            if _meets_twice(own, pairs, first, end, lengths):
                for pixel in range(len(own)):
                    lengths[pixel] = 1
                # A run's length moves along it, and is left in its last pixel alone.
                for pair in range(first, end):
                    a, b = pairs[pair, 0], pairs[pair, 1]
                    moved = lengths[a] * np.uint32(own[a] == own[b])
                    lengths[a] -= moved
                    lengths[b] += moved
                for pixel in range(len(own)):
                    counts[own[pixel], lengths[pixel]] += 1
                    longest = max(longest, lengths[pixel])
            if longest and (not merged or direction == len(starts) - 2):
                add_features_of_sizes(
                    counts, levels[window], rows, sizes, longest + 1, work, out[window]
                )
                _clear(counts, rows)
                terms, longest = terms + 1, 0
        for column in range(out.shape[1]):
            out[window, column] /= terms


@kernel
def map_zones(ranks: Indices, levels: Integers, pairs: Indices, out: Floats) -> None:
    """Measure zones, with a column of the matrix for each size that the window has."""
    pixels = ranks.shape[1]
    counts = np.zeros((levels.shape[1], int(math.sqrt(2 * pixels)) + 2), np.int64)
    sizes, work = np.zeros(counts.shape[1] + 1, np.int64), np.zeros((2, max(counts.shape)))
    parents, members = np.zeros(pixels, np.uint32), np.zeros(pixels, np.uint32)
    for window in range(len(ranks)):
        own, rows, columns = ranks[window], levels[window, 0] + 1, ZERO + 1
        for pixel in range(pixels):
            parents[pixel], members[pixel] = pixel, 0
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            if own[a] == own[b] and own[a]:
                # Climb from whichever is later, hanging it under the other (Rem's algorithm).
                while parents[a] != parents[b]:
                    if parents[a] < parents[b]:
                        a, b = b, a
                    above = parents[a]
                    parents[a] = parents[b]
                    a = above
        for pixel in range(pixels):
            parents[pixel] = parents[parents[pixel]]
            members[parents[pixel]] += own[pixel] != 0
        for pixel in range(pixels):
            if members[pixel]:
                sizes[columns], column = members[pixel], 1
                while sizes[column] != members[pixel]:
                    column += 1
                columns += column == columns
                counts[own[pixel], column] += 1
        add_features_of_sizes(counts, levels[window], rows, sizes, columns, work, out[window])
        _clear(counts, rows)


@kernel
def map_dependences(ranks: Indices, levels: Integers, pairs: Indices, out: Floats) -> None:
    """Measure dependences: a pixel and its neighbours of the same level."""
    counts = np.zeros((levels.shape[1], _MOST_NEIGHBOURS + 2), np.int64)
    sizes, work = np.arange(counts.shape[1]), np.zeros((2, max(counts.shape)))
    alike = np.zeros(ranks.shape[1], np.uint32)
    for window in range(len(ranks)):
        own, rows, most = ranks[window], levels[window, 0] + 1, 0
        for pixel in range(len(own)):
            alike[pixel] = 1
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            same = own[a] == own[b]
            alike[a] += same
            alike[b] += same
        for pixel in range(len(own)):
            counts[own[pixel], alike[pixel]] += 1
            most = max(most, alike[pixel])
        add_features_of_sizes(counts, levels[window], rows, sizes, most + 1, work, out[window])
        _clear(counts, rows)


@kernel
def _meets_twice(own: Indices, pairs: Indices, first: int, end: int, met: Indices) -> bool:
    """Whether a line along these pairs has two pixels of the mask. `met` is working space."""
    for pair in range(first, end):
        if own[pairs[pair, 0]] and own[pairs[pair, 1]]:
            return True
    for pixel in range(len(own)):
        met[pixel] = own[pixel] != 0
    for pair in range(first, end):
        met[pairs[pair, 1]] += met[pairs[pair, 0]]
        if met[pairs[pair, 1]] > 1:
            return True
    return False


@kernel
def _clear(counts: Integers, rows: int) -> None:
    for row in range(rows):
        for column in range(counts.shape[1]):
            counts[row, column] = 0
