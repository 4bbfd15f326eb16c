"""Moves one scan until it agrees best with another, in its edges and in its brightness.

The score is the logarithm of the evidence: of the agreement at each point times a power of
the volume that both scans cover.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from fusion import Floats
from fusion_plugins.steps.registration.interpolation import interpolate_at
from fusion_plugins.steps.registration.pictures import matrix_of
from fusion_plugins.steps.registration.refinement import FEWEST_POINTS, Transform, generators
from fusion_plugins.steps.registration.scans import measures
from fusion_plugins.steps.registration.scans.edges import Edges

STRONGEST = 0.25
"""The share of the first scan's points that count as edges."""
WEIGHTS = np.array([0.4, 0.3, 0.3])
"""The weights in the score of the mutual information, the local information and the edges."""
WINDOW = 7.0
"""The side of the windows in which the local information is measured, in units of resolution."""


@dataclass(frozen=True)
class Fit:
    matrix: Floats
    """The matrix from the first scan's coordinates to the second's."""
    score: float = -np.inf


@dataclass(frozen=True)
class Points:
    """Points of the first scan, and what it shows there."""

    places: Floats
    """The scanner's coordinates, as homogeneous (points, 4)."""
    bins: NDArray[np.intp]
    layers: NDArray[Any]
    windows: NDArray[np.intp]
    """The numbers of the two windows that hold each point, as (points, 2)."""
    on_edges: NDArray[np.intp]
    """The numbers of the points that count as edges. Only these have `gradients`."""
    gradients: NDArray[Any]
    cell: float
    """The volume for which each point stands."""


class ScanPair:
    """Two scans at one resolution: points of the first, which are looked up in the second."""

    def __init__(self, scans: tuple[Edges, Edges], count: int, cover: float = 1.0) -> None:
        """Compare about `count` points. `cover` is the power of the volume in the evidence."""
        (self.first, self.second), self.count, self.cover = scans, count, cover
        self.levels, self.gradients = self.second.fields
        self.to_index = matrix_of(np.eye(3), np.ones(3)) @ np.linalg.inv(self.second.affine)

    def fit(self, matrix: Floats, kind: Transform, rounds: int) -> Fit:
        """Return the best matrix near `matrix`, after about `rounds` evaluations at most."""
        points = self._scatter_points(matrix)
        if points is None:
            return Fit(matrix)
        centring = matrix_of(np.eye(3), points.places[:, :3].mean(axis=0))
        uncentring = np.linalg.inv(centring)
        moves, some = generators(kind, 3), points.places[::7] @ uncentring.T
        reach = np.sqrt(np.einsum("mab,bc,mac->m", moves, some.T @ some / len(some), moves))
        moves = centring @ (moves * (self.first.resolution / reach)[:, None, None]) @ uncentring
        fits = []

        def loss(amounts: Floats) -> tuple[float, Floats]:
            fit, slope = self._score(points, matrix @ linalg.expm((moves.T @ amounts).T))
            fits.append(fit)
            return -5 * fit.score, -5 * np.einsum("mab,ab->m", (fit.matrix @ moves)[:, :3], slope)

        optimize.minimize(
            loss,
            np.zeros(len(moves)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-8, 8)] * len(moves),
            options={"maxfun": rounds, "maxls": 5, "ftol": 1e-6},
        )
        return max(fits, key=lambda fit: fit.score)

    def measure_loss(self, matrix: Floats, distance: float) -> tuple[float, float]:
        """Return the nats of mutual information that a shift by `distance` loses, and the overlap.

        The loss is the mean over six directions, and the overlap is a volume.
        """
        points = self._scatter_points(matrix)
        if points is None:
            return 0.0, 0.0
        found = []
        for shift in distance * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]):
            to_index = self.to_index @ matrix_of(np.eye(3), shift) @ matrix
            levels = measures.read_field(self.levels, points.places @ to_index[:3].T)
            found.append(measures.shared_information(points.bins, levels)[:2])
        information, weight = np.transpose(found)
        return information[0] - information[1:].mean(), weight[0] * points.cell

    def _score(self, points: Points, matrix: Floats) -> tuple[Fit, Floats]:
        """Return the fit at `matrix`, and its score's derivative by the matrix's top three rows."""
        to_index, edge_places = (self.to_index @ matrix)[:3].T, points.places[points.on_edges]
        levels = measures.read_field(self.levels, points.places @ to_index)
        shared, weight, by_shared = measures.shared_information(points.bins, levels)
        local, by_local = measures.local_information(points.layers, points.windows, levels)
        edges, by_edges, by_back = measures.explained_edges(
            points.gradients,
            measures.read_field(self.gradients, edge_places @ to_index),
            matrix[:3, :3].T.copy(),
        )
        parts = np.maximum([shared, local, edges], 0) + 1e-6
        score = WEIGHTS @ np.log(parts) + self.cover * np.log(weight * points.cell)
        gains = WEIGHTS / parts
        by_place = gains[0] * by_shared + gains[1] * by_local
        by_place += levels[:, -1, :3] * (self.cover / weight)
        slope = by_place.T @ points.places + gains[2] * by_edges.T @ edge_places
        slope = self.to_index[:3, :3].T @ slope
        slope[:, :3] += gains[2] * by_back.T
        return Fit(matrix, float(score)), slope

    def _scatter_points(self, matrix: Floats) -> Points | None:
        """Return points of the first scan in and around the second, or None if there are too few.

        Each lies anywhere in its cell of a lattice. Points on the voxels' middles would favour
        shifts by half a voxel, at which interpolation averages the other scan's noise away.
        """
        first, last = self.first, np.subtract(self.first.valid.shape, 1)
        spacing = np.linalg.norm(first.affine[:3, :3], axis=0)
        corners = np.linalg.solve(matrix @ first.affine, self.second.corners())[:3]
        margin = 0.2 * np.ptp(corners, axis=1)
        low, high = np.clip([corners.min(axis=1) - margin, corners.max(axis=1) + margin], 0, last)
        if (high <= low).any():
            return None
        sides = (high - low) * spacing
        counts = np.ceil(sides * np.cbrt(self.count / sides.prod())).astype(int)
        cells = np.indices(counts).reshape(3, -1)
        shares = (cells + np.random.default_rng(0).random(cells.shape)) / counts[:, None]
        indices = low[:, None] + shares * (high - low)[:, None]
        level, valid = interpolate_at(first.level[None], first.valid, indices)
        if np.count_nonzero(valid) < FEWEST_POINTS:
            return None
        indices = indices[:, valid]
        layers = interpolate_at(first.layers, first.valid, indices)[0]
        flat = first.gradients.reshape(-1, *first.valid.shape)
        gradients = interpolate_at(flat, first.valid, indices)[0]
        strength = np.einsum("kp,kp->p", gradients, gradients)
        on_edges = np.flatnonzero(strength >= np.quantile(strength, 1 - STRONGEST))
        return Points(
            indices.T @ first.affine[:, :3].T + first.affine[:, 3],
            np.rint(level[0, valid] * (measures.BINS - 1)).astype(np.intp),
            layers.T.copy(),
            _number_windows(indices * (spacing / (WINDOW * first.resolution))[:, None]),
            on_edges,
            gradients.T[on_edges].reshape(len(on_edges), -1, 3),
            float(sides.prod() / counts.prod()),
        )


def _number_windows(places: Floats) -> NDArray[np.intp]:
    """Return the numbers of two unit cubes around each of the (3, points) places.

    The cubes of the second lattice have their middles on the corners of those of the first.
    """
    places = places - places.min(axis=1, keepdims=True)
    shape = places.max(axis=1).astype(int) + 2
    first, second = (np.ravel_multi_index((places + at).astype(int), shape) for at in (0, 0.5))
    return np.column_stack([first, second + shape.prod()])
