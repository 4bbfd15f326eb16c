"""Improves a nearly right matrix, by mutual information or by Lucas-Kanade."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import linalg, ndimage, optimize

from fusion import Floats, Mask
from fusion_plugins.steps.registration.interpolation import interpolate_at
from fusion_plugins.steps.registration.pictures import Picture, matrix_of, onto

Transform = Literal["translation", "rigid", "similarity", "affine"]
Method = Literal["mutual_information", "lucas_kanade"]

MOST_POINTS = 2**16
FEWEST_POINTS = 64
BINS = 16
ITERATIONS = 30


@dataclass(frozen=True)
class Problem:
    """Points of the fixed picture, and the moving picture in which to find them."""

    points: Floats
    """The points as homogeneous (ndim + 1, points), in units of length from the picture's
    middle.
    """
    wanted: Floats
    layers: Floats
    """The moving picture, then its slope along each axis."""
    valid: Mask
    start: Floats
    """The matrix from `points` to the moving picture's indices."""
    moves: Floats
    """The transform's generators, each scaled to move the points by about a pixel."""

    def at(self, change: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the fixed values, the moving values and their (moves, points) slopes in the
        overlap.
        """
        matrix = self.start @ change
        layers, inside = interpolate_at(self.layers, self.valid, matrix[:-1] @ self.points)
        layers, points = (each.compress(inside, axis=1) for each in (layers, self.points))
        by_entry = (layers[1:, None] * points).reshape(matrix[:-1].size, -1)
        per_move = (matrix @ self.moves)[:, :-1].reshape(len(self.moves), -1)
        return self.wanted[inside], layers[0], per_move @ by_entry

    def change(self, amounts: Floats) -> Floats:
        return np.asarray(linalg.expm(np.tensordot(amounts, self.moves, 1)))


def refine(
    fixed: Picture, moving: Picture, matrix: Floats, spacing: Floats, kind: Transform, by: Method
) -> Floats:
    """Return an improved `matrix`. `spacing` is the fixed image's, which defines what is rigid."""
    moved = onto(moving, fixed, matrix)
    both = fixed.valid & moved.valid
    if np.count_nonzero(both) < FEWEST_POINTS:
        return matrix
    # Find the mixture of each side's channels that correlates best with the other's.
    left, _, right = np.linalg.svd(fixed.values[:, both] @ moved.values[:, both].T)
    target = np.tensordot(left[:, 0], fixed.values, 1).astype(float)
    source = np.tensordot(right[0], moving.values, 1).astype(float)

    # Points off the lattice keep interpolation from favouring whole-pixel shifts.
    rng = np.random.default_rng(0)
    indices = np.argwhere(both)
    indices = indices[np.sort(rng.permutation(len(indices))[:MOST_POINTS])]
    places = (indices + rng.uniform(-0.5, 0.5, indices.shape)).T
    pixel = spacing * np.diag(fixed.to_image)[:-1]
    centred = matrix_of(np.diag(pixel), -pixel * places.mean(axis=1))
    points = centred @ np.vstack([places, np.ones(len(indices))])
    moves = _generators(kind, len(pixel))
    moves *= pixel.min() / np.sqrt(np.square(moves @ points).sum(1).mean(1))[:, None, None]
    to_image = fixed.to_image @ np.linalg.inv(centred)
    slopes = [
        ndimage.correlate1d(source, [-0.5, 0, 0.5], axis, mode="nearest")
        for axis in range(source.ndim)
    ]
    problem = Problem(
        points,
        ndimage.map_coordinates(target, places, order=1, mode="nearest"),
        np.array([source, *slopes]),
        moving.valid,
        np.linalg.inv(moving.to_image) @ matrix @ to_image,
        moves,
    )
    change = _lucas_kanade(problem) if by == "lucas_kanade" else _maximise_information(problem)
    refined = matrix @ to_image @ change @ np.linalg.inv(to_image)
    return matrix_of(refined[:-1, :-1], refined[:-1, -1])


def _generators(kind: Transform, ndim: int) -> Floats:
    unit = np.eye((ndim + 1) ** 2).reshape((ndim + 1,) * 4)
    axes = range(ndim)
    turns = [unit[a, b] - unit[b, a] for a, b in combinations(axes, 2)]
    linear = {
        "translation": [],
        "rigid": turns,
        "similarity": [*turns, sum(unit[a, a] for a in axes)],
        "affine": [unit[a, b] for a in axes for b in axes],
    }
    return np.array([*unit[:-1, -1], *linear[kind]])


def _lucas_kanade(problem: Problem) -> Floats:
    """Minimise the squared difference by Gauss-Newton steps, allowing for a gain and an offset."""
    change = np.eye(len(problem.start))
    for _ in range(ITERATIONS):
        wanted, values, slopes = problem.at(change)
        if len(values) < FEWEST_POINTS:
            break
        terms = np.vstack([slopes, values, np.ones_like(values)])
        *amounts, gain, _ = np.linalg.lstsq(terms @ terms.T, terms @ wanted)[0]
        step = np.clip(np.divide(amounts, max(gain, 1e-6)), -1, 1)
        change = change @ problem.change(step)
        if np.abs(step).max() < 0.005:
            break
    return change


def _maximise_information(problem: Problem) -> Floats:
    def loss(amounts: Floats) -> tuple[float, Floats]:
        wanted, values, slopes = problem.at(problem.change(amounts))
        if len(values) < FEWEST_POINTS:
            return 0.0, np.zeros_like(amounts)
        information, by_value = mutual_information(wanted, values)
        return -information, -(slopes @ by_value)

    count = len(problem.moves)
    best = optimize.minimize(
        loss,
        np.zeros(count),
        jac=True,
        method="L-BFGS-B",
        options={"maxfun": ITERATIONS, "maxls": 4, "ftol": 1e-6, "gtol": 1e-6},
    )
    return problem.change(best.x)


def mutual_information(fixed: Floats, moving: Floats) -> tuple[float, Floats]:
    """Return the mutual information in nats, and its derivative by each moving value.

    The values should have about unit variance.

    A moving value is spread over three bins by a quadratic spline, which makes the slope smooth.
    """
    half = (BINS - 1) / 2
    rows = np.rint(half * (1 + np.tanh(fixed / 2))).astype(int)
    squashed = np.tanh(moving / 2)
    place = half * (1 + squashed)
    off = place - np.rint(place)
    cells = rows * (BINS + 2) + np.rint(place).astype(int) + np.arange(3)[:, None]
    weights = np.array([(0.5 - off) ** 2 / 2, 0.75 - off**2, (0.5 + off) ** 2 / 2])
    counts = np.bincount(cells.ravel(), weights.ravel(), BINS * (BINS + 2))
    joint = counts.reshape(BINS, -1) / len(fixed) + 1e-12
    pointwise = np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))
    below, middle, above = pointwise.ravel()[cells]
    slope = (off - 0.5) * below - 2 * off * middle + (off + 0.5) * above
    return float((joint * pointwise).sum()), slope * half * (1 - squashed**2) / 2 / len(fixed)
