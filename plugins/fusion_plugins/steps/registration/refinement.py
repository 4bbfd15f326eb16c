"""Improves a nearly right matrix, by mutual information or by Lucas-Kanade."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage, optimize

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import summing_kernel
from fusion_plugins.steps.registration.interpolation import interpolate_at
from fusion_plugins.steps.registration.pictures import Picture, matrix_of, onto

Transform = Literal["translation", "rigid", "similarity", "affine"]
Method = Literal["mutual_information", "lucas_kanade"]

MOST_POINTS = 2**16
FEWEST_POINTS = 64
BINS = 16
ITERATIONS = 30


@dataclass(frozen=True)
class Matched:
    """Points of the fixed picture, and the moving picture in which to find them."""

    places: Floats
    """The points as (ndim, points) indices of the fixed picture."""
    wanted: Floats
    layers: Floats
    """The moving picture, then its slope along each axis."""
    valid: Mask

    def read(self, places: Floats) -> tuple[Floats, Mask]:
        return interpolate_at(self.layers, self.valid, places)


@dataclass(frozen=True)
class Problem:
    """The matched points, and the ways in which they may move."""

    matched: Matched
    points: Floats
    """The points as homogeneous (ndim + 1, points), in units of length from their middle."""
    start: Floats
    """The matrix from `points` to the moving picture's indices."""
    moves: Floats
    """The transform's generators, each scaled to move the points by about a pixel."""

    def at(self, change: Floats) -> tuple[Floats, Mask, Floats]:
        """Return the moving layers at the points, and which of those lie in the overlap.

        Last comes what each move does to the matrix that leads there.
        """
        matrix = self.start @ change
        layers, inside = self.matched.read(matrix[:-1] @ self.points)
        return layers, inside, (matrix @ self.moves)[:, :-1].reshape(len(self.moves), -1)

    def change(self, amounts: Floats) -> Floats:
        return np.asarray(linalg.expm(np.tensordot(amounts, self.moves, 1)))


def matched_points(fixed: Picture, moving: Picture, matrix: Floats) -> Matched | None:
    """Return points of the overlap, or None if it is too small."""
    moved = onto(moving, fixed, matrix)
    both = fixed.valid & moved.valid
    flat = np.flatnonzero(both)
    if len(flat) < FEWEST_POINTS:
        return None
    # Find the mixture of each side's channels that correlates best with the other's.
    ours, theirs = (
        each.values.reshape(len(each.values), -1).T.take(flat, axis=0).T for each in (fixed, moved)
    )
    left, _, right = np.linalg.svd(ours @ theirs.T)
    target = np.tensordot(left[:, 0], fixed.values, 1).astype(float)
    source = np.tensordot(right[0], moving.values, 1).astype(float)

    # Points off the lattice keep interpolation from favouring whole-pixel shifts.
    rng = np.random.default_rng(0)
    flat = flat[np.sort(rng.permutation(len(flat))[:MOST_POINTS])]
    places = np.unravel_index(flat, both.shape) + rng.uniform(-0.5, 0.5, (len(flat), both.ndim)).T
    within = np.clip(places, 0, np.subtract(both.shape, 1)[:, None])
    wanted = interpolate_at(target[None], both, within)[0][0]
    slopes = [
        ndimage.correlate1d(source, [-0.5, 0, 0.5], axis, mode="nearest")
        for axis in range(source.ndim)
    ]
    return Matched(places, wanted, np.array([source, *slopes]), moving.valid)


def refine(
    fixed: Picture, moving: Picture, matrix: Floats, spacing: Floats, kind: Transform, by: Method
) -> Floats:
    """Return an improved `matrix`. `spacing` is the fixed image's, which defines what is rigid."""
    matched = matched_points(fixed, moving, matrix)
    if matched is None:
        return matrix
    pixel = spacing * np.diag(fixed.to_image)[:-1]
    centred = matrix_of(np.diag(pixel), -pixel * matched.places.mean(axis=1))
    points = centred @ np.vstack([matched.places, np.ones(len(matched.wanted))])
    moves = generators(kind, len(pixel))
    squares = np.einsum("mab,bc,mac->m", moves, points @ points.T / points.shape[1], moves)
    moves *= pixel.min() / np.sqrt(squares)[:, None, None]
    to_image = fixed.to_image @ np.linalg.inv(centred)
    problem = Problem(matched, points, np.linalg.inv(moving.to_image) @ matrix @ to_image, moves)
    change = _lucas_kanade(problem) if by == "lucas_kanade" else _maximise_information(problem)
    refined = matrix @ to_image @ change @ np.linalg.inv(to_image)
    return matrix_of(refined[:-1, :-1], refined[:-1, -1])


def generators(kind: Transform, ndim: int) -> Floats:
    """Return the matrices whose combinations, exponentiated, are the transforms of a kind."""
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
        layers, inside, per_move = problem.at(change)
        if np.count_nonzero(inside) < FEWEST_POINTS:
            break
        slopes = per_move @ (layers[1:, None] * problem.points).reshape(per_move.shape[1], -1)
        terms = np.vstack([slopes, layers[0], inside]) * inside
        *amounts, gain, _ = np.linalg.lstsq(terms @ terms.T, terms @ problem.matched.wanted)[0]
        step = np.clip(np.divide(amounts, max(gain, 1e-6)), -1, 1)
        change = change @ problem.change(step)
        if np.abs(step).max() < 0.005:
            break
    return change


def _maximise_information(problem: Problem) -> Floats:
    rows = _rows(problem.matched.wanted)

    def loss(amounts: Floats) -> tuple[float, Floats]:
        layers, inside, per_move = problem.at(problem.change(amounts))
        if np.count_nonzero(inside) < FEWEST_POINTS:
            return 0.0, np.zeros_like(amounts)
        information, by_value = _information(rows, np.tanh(layers[0] / 2), inside)
        return -information, -(per_move @ ((layers[1:] * by_value) @ problem.points.T).ravel())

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
    return _information(_rows(fixed), np.tanh(moving / 2), np.ones(len(fixed), bool))


def _rows(fixed: Floats) -> NDArray[np.uint8]:
    return np.asarray(np.rint((BINS - 1) / 2 * (1 + np.tanh(fixed / 2))), np.uint8)


@summing_kernel
def _information(rows: NDArray[np.uint8], squashed: Floats, inside: Mask) -> tuple[float, Floats]:
    half, count = (BINS - 1) / 2, np.count_nonzero(inside)
    joint, slopes = np.zeros((BINS, BINS + 2)), np.zeros(len(rows))
    for at in range(len(rows)):
        if inside[at]:
            place = half * (1 + squashed[at])
            row, column = rows[at], np.uint8(place + 0.5)
            off = place - column
            joint[row, column] += (0.5 - off) ** 2 / 2
            joint[row, column + 1] += 0.75 - off**2
            joint[row, column + 2] += (0.5 + off) ** 2 / 2
    joint = joint / count + 1e-12
    pointwise = np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
    for at in range(len(rows)):
        if inside[at]:
            place = half * (1 + squashed[at])
            row, column = rows[at], np.uint8(place + 0.5)
            off = place - column
            slope = (off - 0.5) * pointwise[row, column] - 2 * off * pointwise[row, column + 1]
            slope += (off + 0.5) * pointwise[row, column + 2]
            slopes[at] = slope * (1 - squashed[at] ** 2) * (half / 2 / count)
    return (joint * pointwise).sum(), slopes
