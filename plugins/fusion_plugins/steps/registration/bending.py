"""Bends a section smoothly, after its matrix has put it nearly in place.

The displacement is a cubic B-spline (Rueckert et al. 1999, doi:10.1109/42.796284).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, optimize

from fusion import Floats
from fusion_plugins.steps.registration.pictures import Picture
from fusion_plugins.steps.registration.refinement import (
    FEWEST_POINTS,
    Method,
    matched_points,
    mutual_information,
)

CELLS = 16
"""The cells of the spline along the longest side."""
STEEPEST = 0.45
"""The largest slope of the displacement. Under 0.5, the section cannot fold."""
USUAL = 0.02
"""The displacement that is expected, as a share of the longest side, at a stiffness of 1."""
WAVES = 1.0
"""Bends with more waves than this over the longest side are ever less expected."""
CORRELATED = 30.0
"""About this many neighbouring pixels tell as much as one independent one."""


@dataclass(frozen=True)
class Bend:
    """A displacement of the fixed image's pixels, which comes before the matrix."""

    knots: Floats
    """The spline's coefficients in pixels, as (2, rows, columns) for y and x."""
    cell: float
    """The distance between the knots, in pixels."""

    def displacement(self, shape: tuple[int, ...]) -> Floats:
        """Return the displacement of each pixel, as (2, y, x)."""
        down, across = (
            _basis(np.arange(size) / self.cell, count)
            for size, count in zip(shape[-2:], self.knots.shape[1:], strict=True)
        )
        return np.asarray(down @ self.knots @ across.T)


def find_bend(
    levels: Sequence[Sequence[Picture]],
    shape: tuple[int, ...],
    matrix: Floats,
    method: Method,
    stiffness: float,
) -> Bend:
    """Return the bend that best aligns each level's two pictures, from coarse to fine."""
    cell = max(shape) / CELLS
    counts = [int(np.ceil(size / cell)) + 3 for size in shape]
    # The unknowns are the amounts of cosine waves, each in units of how much of it is expected.
    waves = np.hypot(*np.ix_(*(np.arange(count) * CELLS / count / 2 for count in counts)))
    expected = (1 + (waves / WAVES) ** 2) ** -1.5
    expected *= USUAL * max(shape) / stiffness / np.sqrt(np.mean(expected**2))
    amounts = np.zeros((2, *counts))
    for fixed, moving in levels:
        amounts = _fit(fixed, moving, matrix, method, amounts, expected, cell)
    knots = _knots(amounts, expected)
    # A spline is nowhere steeper than its knots are, so this bounds the slope at every pixel.
    steepest = max(np.abs(np.diff(knots, axis=axis)).max() for axis in (1, 2)) / cell
    return Bend(knots * STEEPEST / max(steepest, STEEPEST), cell)


def _knots(amounts: Floats, expected: Floats) -> Floats:
    return np.asarray(fft.idctn(amounts * expected, axes=(1, 2), norm="ortho"))


def _fit(
    fixed: Picture,
    moving: Picture,
    matrix: Floats,
    method: Method,
    start: Floats,
    expected: Floats,
    cell: float,
) -> Floats:
    """Return the likeliest amounts of the waves, given the pictures and what is expected."""
    knots = _knots(start, expected)
    matched = matched_points(fixed, moving, matrix)
    if matched is None:
        return start
    places = fixed.to_image[:2, :2] @ matched.places + fixed.to_image[:2, 2:]
    down, across = (_basis(at / cell, n) for at, n in zip(places, knots.shape[1:], strict=True))
    to_moving = np.linalg.solve(moving.to_image, matrix)[:2]
    evidence = np.count_nonzero(fixed.valid) / CORRELATED

    def loss(flat: Floats) -> tuple[float, Floats]:
        amounts = flat.reshape(start.shape)
        knots = _knots(amounts, expected)
        bent = places + np.einsum("apk,pk->ap", down @ knots, across)
        layers, inside = matched.read(to_moving[:, :2] @ bent + to_moving[:, 2:])
        if np.count_nonzero(inside) < FEWEST_POINTS:
            return 0.0, np.zeros_like(flat)
        by_value = np.zeros(len(inside))
        information, by_value[inside] = _MEASURES[method](matched.wanted[inside], layers[0, inside])
        pulls = to_moving[:, :2].T @ (layers[1:] * by_value)
        by_knot = np.array([down.T @ (pull[:, None] * across) for pull in pulls])
        by_amount = fft.dctn(by_knot, axes=(1, 2), norm="ortho") * expected
        cost = np.square(amounts).sum() / 2 - evidence * information
        return cost, (amounts - evidence * by_amount).ravel()

    best = optimize.minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxfun": 60}
    )
    return np.asarray(best.x.reshape(start.shape))


def _linear_information(fixed: Floats, moving: Floats) -> tuple[float, Floats]:
    """Return the information in nats of a straight-line fit, and its derivative by each value."""
    ours, theirs = fixed - fixed.mean(), moving - moving.mean()
    gain = ours @ theirs / (theirs @ theirs + 1e-12)
    left = ours - gain * theirs
    squares = left @ left + 0.05 * (ours @ ours) + 1e-12
    return float(np.log((ours @ ours + 1e-12) / squares) / 2), gain * left / squares


_MEASURES = {"mutual_information": mutual_information, "lucas_kanade": _linear_information}


def _basis(places: Floats, count: int) -> Floats:
    """Return the weight of each of `count` knots at each place. The first knot lies at -1."""
    away = np.abs(places[:, None] - np.arange(-1, count - 1))
    return np.asarray((np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6)
