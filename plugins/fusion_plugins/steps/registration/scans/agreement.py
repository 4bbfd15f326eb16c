"""Moves one scan until it agrees best with another, in its edges and in its brightness.

The score is the logarithm of the evidence: of the agreement at each point times the volume that
both scans cover. A little is taken off for leaving the place that the files state.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from fusion import Floats, Mask
from fusion_plugins.steps.registration.pictures import matrix_of
from fusion_plugins.steps.registration.refinement import FEWEST_POINTS, Transform, generators
from fusion_plugins.steps.registration.scans import measures
from fusion_plugins.steps.registration.scans.edges import Edges

STRONGEST = 0.25
"""The share of the first scan's points that count as edges."""
EDGES, PRIOR = 0.35, 0.1
"""The weight in the score of the edges, beside the mutual information, and of the stated place."""
USUAL_SHIFT, USUAL_TURN = 20.0, 0.3
"""How far files are commonly off, in millimetres and in radians."""


@dataclass(frozen=True)
class Fit:
    matrix: Floats
    """The matrix from the first scan's coordinates to the second's."""
    score: float = -np.inf
    information: float = 0.0
    """The mutual information of the two scans' brightness, in nats."""


class ScanPair:
    """Two scans at one resolution: points of the first, which are looked up in the second."""

    def __init__(self, first: Edges, second: Edges, most_points: int) -> None:
        self.order = np.random.default_rng(0).permutation(np.count_nonzero(first.valid))
        self.places, self.gradients = first.places(), first.gradients[first.valid]
        self.bins = np.rint(first.level[first.valid] * (measures.BINS - 1)).astype(np.intp)
        strength = np.einsum("pka,pka->p", self.gradients, self.gradients)
        self.is_edge = strength >= np.quantile(strength, 1 - STRONGEST)
        self.cell, self.most_points = abs(np.linalg.det(first.affine)), most_points
        # A border of no weight lets each point fade out of the overlap smoothly.
        values = np.concatenate([second.gradients[..., 0, :], second.level[..., None]], axis=-1)
        padded = np.pad(values, [(1, 1)] * 3 + [(0, 0)], "edge")
        weight = np.pad(second.valid, 1)[..., None]
        self.field = np.concatenate([padded, weight], axis=-1, dtype=np.float32)
        self.to_index = matrix_of(np.eye(3), np.ones(3)) @ np.linalg.inv(second.affine)

    def fit(self, matrix: Floats, kind: Transform, rounds: int, cover: float = 1.0) -> Fit:
        """Return the best matrix near `matrix`, after about `rounds` evaluations at most.

        `cover` is the weight in the score of the volume that both scans cover.
        """
        indices = self.places @ (self.to_index @ matrix)[:3].T
        is_near = np.asarray(((indices > -2) & (indices < np.add(self.field.shape[:3], 1))).all(1))
        anywhere = self._pick(is_near, self.most_points)
        on_edges = self._pick(is_near & self.is_edge, self.most_points // 2)
        if len(anywhere) < FEWEST_POINTS:
            return Fit(matrix)
        centring = matrix_of(np.eye(3), self.places[anywhere, :3].mean(axis=0))
        uncentring = np.linalg.inv(centring)
        points = self.places[np.r_[anywhere, on_edges]] @ uncentring.T
        bins, gradients, count = self.bins[anywhere], self.gradients[on_edges], len(anywhere)
        cell = self.cell * np.count_nonzero(is_near) / count
        moves = generators(kind, 3)
        reach = np.sqrt(np.square(moves @ points[:: count // 200 + 1].T).sum(1).mean(1))
        moves *= np.cbrt(self.cell) / reach[:, None, None]
        usual = np.array([*[USUAL_TURN * 2**0.5] * 3, USUAL_SHIFT])
        fits = []

        def loss(amounts: Floats) -> tuple[float, Floats]:
            moved = matrix @ centring @ linalg.expm(np.tensordot(amounts, moves, 1))
            read = measures.read_field(self.field, points @ (self.to_index @ moved)[:3].T)
            information, weight, by_information = measures.shared_information(bins, read[:count])
            share, by_share, by_back = measures.explained_edges(
                gradients, read[count:], moved[:3, :3].T.copy()
            )
            information, share = max(information, 0) + 1e-6, share + 1e-6
            away = (moved - centring)[:3] / usual
            distance = 1 + np.square(away).sum()
            logs = np.log([information, share, weight * cell, distance])
            score = float(logs @ [1 - EDGES, EDGES, cover, -PRIOR])
            fits.append(Fit(moved @ uncentring, score, information))
            by_information *= (1 - EDGES) / information
            by_information += read[:count, measures.WEIGHT, :3] * (cover / weight)
            by_place = np.vstack([by_information, by_share * (EDGES / share)])
            slope = self.to_index[:3, :3].T @ (by_place.T @ points)
            slope[:, :3] += EDGES * by_back.T / share
            slope -= 2 * PRIOR * away / usual / distance
            return -5 * score, -5 * np.tensordot((moved @ moves)[:, :3], slope, 2)

        optimize.minimize(
            loss,
            np.zeros(len(moves)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-5, 5)] * len(moves),
            options={"maxfun": rounds, "maxls": 5, "ftol": 1e-7},
        )
        return max(fits, key=lambda fit: fit.score)

    def _pick(self, allowed: Mask, most: int) -> NDArray[np.intp]:
        """Return a random choice of the allowed points, in the order in which they are stored."""
        return np.sort(self.order[allowed[self.order]][:most])
