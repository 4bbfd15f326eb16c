"""Measures the grey-tone differences of windows, and their histograms."""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.entropy import entropy
from fusion_plugins.extractors.texture.matrices.neighbours import tone_features
from fusion_plugins.extractors.texture_maps.window import Indices
from fusion_plugins.imaging.compiled import ZERO, kernel


@kernel
def map_tones(ranks: Indices, levels: Integers, pairs: Indices, top: int, out: Floats) -> None:
    """Write each window's `TONE_FEATURES` to `out`. `top` is the region's highest level."""
    histogram, differences = np.zeros(top + 1), np.zeros(top + 1)
    size = ranks.shape[1]
    # A pixel's tone holds its level above a 1 for being there, so one sum tallies both.
    tones, tallies = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for window in range(len(ranks)):
        for pixel in range(size):
            rank = ranks[window, pixel]
            tones[pixel], tallies[pixel] = (levels[window, rank] << 8) + 1 if rank else 0, 0
        for pair in range(len(pairs)):
            a, b = pairs[pair, 0], pairs[pair, 1]
            tallies[a] += tones[b]
            tallies[b] += tones[a]
        pixels = high = ZERO
        for pixel in range(size):
            level = tones[pixel] >> 8
            if level:
                around, total = tallies[pixel] & 255, tallies[pixel] >> 8
                histogram[level] += 1
                differences[level] += abs(level * around - total) / max(around, 1)
                pixels, high = pixels + 1, max(high, level)
        tone_features(histogram[: high + 1], differences, pixels, out[window])
        for column in range(out.shape[1] if pixels < 2 else 0):
            out[window, column] = np.nan
        for pixel in range(size):
            histogram[tones[pixel] >> 8] = differences[tones[pixel] >> 8] = 0.0


@kernel
def map_entropy(ranks: Indices, levels: Integers, out: Floats) -> None:
    """Write the entropy of each window's histogram to `out`."""
    histogram = np.zeros(levels.shape[1])
    for window in range(len(ranks)):
        rows = levels[window, 0] + 1
        for rank in range(rows):
            histogram[rank] = 0.0
        for pixel in range(ranks.shape[1]):
            histogram[ranks[window, pixel]] += 1
        out[window, 0] = entropy(histogram[1:rows], ranks.shape[1] - histogram[0])
