"""Searches all shifts and all three turns for the places where two scans' edges agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from fusion import Floats
from fusion_plugins.steps.registration.interpolation import interpolate_at
from fusion_plugins.steps.registration.pictures import matrix_of
from fusion_plugins.steps.registration.scans.edges import Edges

LEAST_OVERLAP = 0.4
"""The share of the smaller scan that the other must cover."""


def best_places(
    first: Edges, second: Edges, turns: Sequence[Floats], reach: float
) -> tuple[list[Floats], list[Floats]]:
    """Return a matrix for each turn with its best shift, in two lists with the best first.

    The first list has only shifts within `reach` of the stated position, and the second any.
    """
    linear, ours = first.affine[:3, :3], np.array(first.valid.shape)
    corners = second.corners()[:3].T
    middle = corners.mean(axis=0)
    # The second scan is turned about its middle, and put on a grid that is parallel to the first's.
    theirs = np.ceil(np.ptp(np.linalg.solve(linear, corners.T), axis=1)).astype(int) + 1
    offsets = linear @ (np.indices(theirs).reshape(3, -1) - (theirs[:, None] - 1) / 2)
    sizes = np.maximum(ours, theirs) + np.minimum(ours, theirs) // 2
    shape = [fft.next_fast_len(int(size), real=True) for size in sizes]
    # Each shift, which wraps around, is taken as that of the two which is nearer to the middles.
    lags = [
        (np.arange(size) - (a - b) // 2 + size // 2) % size - size // 2 + (a - b) // 2
        for size, a, b in zip(shape, ours, theirs, strict=True)
    ]
    landings = np.stack(np.meshgrid(*lags, indexing="ij"), -1).reshape(-1, 3) + (theirs - 1) / 2
    landings = landings @ linear.T + first.affine[:3, 3]
    is_near = np.linalg.norm(landings - middle, axis=1) <= reach

    layers = _uncorrelated(first)
    squares = np.square(layers).sum(axis=1)
    ones = first.valid.astype(np.float32)
    by_layer, by_square, by_valid = (fft.rfftn(each, shape) for each in (layers, squares, ones))
    ridge = 0.01 * squares.sum(axis=0).mean(where=first.valid) + 1e-9
    to_index = np.linalg.inv(second.affine)
    found: tuple[list[tuple[float, Floats]], ...] = ([], [])
    for turn in turns:
        places = to_index[:3, :3] @ (turn @ offsets + middle[:, None]) + to_index[:3, 3:]
        values, valid = interpolate_at(second.gradients[0], second.valid, places)
        values = turn.T.astype(np.float32) @ values * valid
        stack = np.vstack([values, np.square(values).sum(axis=0), valid], dtype=np.float32)
        spectra = fft.rfftn(stack.reshape(5, *theirs), shape).conj()
        terms = [(by_layer * spectra[:3]).sum(1), by_square * spectra[4], by_valid * spectra[3:]]
        sums = fft.irfftn(np.concatenate(terms), shape).reshape(2 * len(layers) + 2, -1)
        cross, own, (energy, count) = sums[: len(layers)], sums[len(layers) : -2], sums[-2:]
        covered = count / max(min(int(valid.sum()), int(first.valid.sum())), 1)
        share = (cross**2 / (abs(own) + ridge * abs(count) + 1e-6)).sum(0) / (abs(energy) + 1e-6)
        # A small overlap agrees more easily by chance.
        scores = np.where(covered >= LEAST_OVERLAP, share * np.sqrt(abs(covered)), 0)
        for kept, allowed in zip(found, (scores * is_near, scores), strict=True):
            if allowed[best := allowed.argmax()] > 0:
                kept.append((allowed[best], matrix_of(turn, middle - turn @ landings[best])))
    near, anywhere = ([m for _, m in sorted(each, key=lambda fit: -fit[0])] for each in found)
    return near, anywhere


def _uncorrelated(edges: Edges) -> NDArray[Any]:
    """Return mixtures of the layers' gradients that do not correlate, as (layer, 3, z, y, x)."""
    gradients = edges.gradients * edges.valid
    _, axes = np.linalg.eigh(np.einsum("kazyx,jazyx->kj", gradients, gradients))
    return np.asarray(np.einsum("kazyx,kj->jazyx", gradients, axes), np.float32, "C")
