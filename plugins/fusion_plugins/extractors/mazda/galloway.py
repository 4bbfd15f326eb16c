"""Galloway's five features of a run-length matrix."""

import numpy as np

from fusion import Floats
from fusion_plugins.extractors.texture.levels.grid import Grid
from fusion_plugins.extractors.texture.matrices.runs import run_lengths

_OFFSETS = {"Horzl": (0, 0, 1), "Vertl": (0, 1, 0), "45dgr": (0, 1, -1), "135dr": (0, 1, 1)}
_FEATURES = ("RLNonUni", "GLevNonU", "LngREmph", "ShrtREmp", "Fraction")
NAMES = tuple(f"{direction}_{name}" for direction in _OFFSETS for name in _FEATURES)


def galloway(grid: Grid) -> Floats:
    """Return the five run-length features in each of the four directions."""
    counts = run_lengths(grid, tuple(_OFFSETS.values()))
    by_length = np.einsum("dij->dj", counts)[:, 1:].astype(float)
    by_level = np.einsum("dij->di", counts).astype(float)
    lengths, runs = np.arange(1.0, counts.shape[2]), by_level.sum(axis=1)
    features = (
        np.vecdot(by_length, by_length) / runs,
        np.vecdot(by_level, by_level) / runs,
        by_length @ lengths**2 / runs,
        by_length @ lengths**-2 / runs,
        runs / (by_length @ lengths),
    )
    return np.array(features).T.ravel()
