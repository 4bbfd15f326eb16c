"""Estimates a registration from coarse to fine: a wide search, then refinement of the best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import block_diag

from fusion import MICROMETRES, Floats, spacing_of
from fusion_plugins.steps.registration.pictures import (
    Picture,
    detail,
    matrix_of,
    picture_of,
    reduce_picture,
)
from fusion_plugins.steps.registration.refinement import Method, Transform, refine
from fusion_plugins.steps.registration.search import best_shifts, distinctness, turns_within

if TYPE_CHECKING:
    from xarray import DataArray

SIDES = {2: (96, 256, 768), 3: (32, 64, 128)}
"""The pixels along the longest side at which to search, judge and finish, for 2D and 3D."""
STRIDE = 4.0
"""Neighbouring turns and scales of the search differ by this, in pixels over the longest side."""
CANDIDATES = 4
CLEAR = 4.0
"""A volume of at least this quality without a tilt is not searched again with tilts."""
TILT_STRIDE = np.radians(10)


@dataclass(frozen=True)
class Search:
    """What to look for. Its angles are in radians."""

    kind: Transform
    method: Method
    max_rotation: float
    max_tilt: float
    max_scale: float

    @property
    def reaches(self) -> Floats:
        """The largest turns about z, y and x."""
        reaches = np.array([self.max_rotation, self.max_tilt, self.max_tilt])
        return np.zeros(3) if self.kind == "translation" else reaches


class Pyramid:
    """The fixed and the moving channels, at any resolution."""

    def __init__(self, fixed: Sequence[DataArray], moving: Sequence[DataArray]) -> None:
        self.spacing, self.shape = np.array(spacing_of(fixed[0])), np.array(fixed[0].shape)
        self.sides = SIDES[len(self.shape)]
        self.fixed, self.moving = (
            picture_of([each.values for each in side], self.sides[-1]) for side in (fixed, moving)
        )

    def level(self, at: int, matrix: Floats) -> tuple[Picture, Picture]:
        """Return both pictures with pixels of one size, for searching, judging or finishing."""
        steps = np.maximum((self.shape * self.spacing).max() / self.sides[at] / self.spacing, 1)
        theirs = np.linalg.norm(matrix[:-1, :-1] * steps, axis=1)
        return reduce_picture(self.fixed, steps), reduce_picture(self.moving, theirs)

    def details(self, at: int, matrix: Floats) -> tuple[Picture, Picture]:
        fixed, moving = self.level(at, matrix)
        return detail(fixed), detail(moving)


def estimate(
    fixed: Sequence[DataArray], moving: Sequence[DataArray], search: Search
) -> tuple[Floats, float]:
    """Return the matrix from the fixed channels' indices to the moving ones', and its quality."""
    if fixed[0].shape[:-2] == moving[0].shape[:-2] == (1,):
        ours, theirs = ([each[0] for each in side] for side in (fixed, moving))
        flat, quality = estimate(ours, theirs, search)
        return block_diag(np.eye(1), flat), quality
    pyramid, guesses = Pyramid(fixed, moving), starting_matrices(fixed[0], moving[0])
    found = _estimate(pyramid, guesses, search, _turns_in_plane)
    if fixed[0].ndim == 3 and search.reaches[1] and found[1] < CLEAR:
        tilted = _estimate(pyramid, guesses, search, _turns_in_space)
        return max(found, tilted, key=lambda each: each[1])
    return found


def _estimate(
    pyramid: Pyramid,
    guesses: list[Floats],
    search: Search,
    turns: Callable[[Pyramid, Search, float], list[Floats]],
) -> tuple[Floats, float]:
    improve = partial(refine, spacing=pyramid.spacing, kind=search.kind, by=search.method)
    found = []
    for guess in guesses:
        coarse, middle = pyramid.level(0, guess), pyramid.level(1, guess)
        searched, judged = ([detail(each, unlike=True) for each in at] for at in (coarse, middle))
        stages = [(detail(ours), detail(theirs)) for ours, theirs in (coarse, middle)]
        linears = turns(pyramid, search, STRIDE / max(coarse[0].valid.shape))
        starts = [guess @ _about_middle(each, pyramid) for each in linears]
        for matrix in best_shifts(searched[0], searched[1], starts, CANDIDATES):
            found.append((improve(*stages[0], matrix), stages[1], judged))
    if len(found) > 1:
        found = [max(found, key=lambda each: distinctness(each[2][0], each[2][1], each[0]))]
    matrix, stage, judged = found[0]
    for pair in (stage, pyramid.details(2, matrix)):
        matrix = improve(*pair, matrix)
    return matrix, distinctness(judged[0], judged[1], matrix)


def _turns_in_plane(pyramid: Pyramid, search: Search, stride: float) -> list[Floats]:
    """Return the turns of the y-x plane, each at every scale."""
    reach = np.log(search.max_scale) if search.kind in ("similarity", "affine") else 0
    found = []
    for angle in _spread(search.reaches[0], stride):
        linear = np.eye(len(pyramid.shape))
        linear[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        found += [scale * linear for scale in np.exp(_spread(reach, stride))]
    return found


def _turns_in_space(pyramid: Pyramid, search: Search, stride: float) -> list[Floats]:
    """Return turns about all three axes, but no tilt that leaves little of a slab in the other."""
    depth, height, width = pyramid.shape * pyramid.spacing
    steepest = [np.pi, *(2 * np.arctan(depth / side) for side in (width, height))]
    return turns_within(np.minimum(search.reaches, steepest), max(stride, TILT_STRIDE))


def starting_matrices(fixed: DataArray, moving: DataArray) -> list[Floats]:
    """Return the starting matrices, which put the middle of one image on that of the other.

    Without pixel sizes, there may be two: one for equal pixels, and one for equal fields of view.
    """
    linear = [np.diag(np.divide(spacing_of(fixed), spacing_of(moving)))]
    units = [MICROMETRES.get(each.attrs.get("unit", "")) for each in (fixed, moving)]
    located = fixed.ndim == 3 and "affine" in fixed.attrs and "affine" in moving.attrs
    if located:
        linear = [np.linalg.solve(moving.attrs["affine"], fixed.attrs["affine"])[:-1, :-1]]
    elif units[0] and units[1]:
        linear = [linear[0] * units[0] / units[1]]
    else:
        linear = [np.eye(fixed.ndim)] if any(units) else linear
        if fixed.shape != moving.shape:
            ratio = np.sqrt(np.prod(np.divide(moving.shape, fixed.shape)[-2:]))
            depth = np.divide(moving.shape, fixed.shape)[:-2]
            linear.append(np.diag([*depth, ratio, ratio]))
    ours, theirs = (np.subtract(each.shape, 1) / 2 for each in (fixed, moving))
    return [matrix_of(each, theirs - each @ ours) for each in linear]


def _spread(reach: float, stride: float) -> Floats:
    count = int(np.ceil(reach / stride))
    return np.linspace(-reach, reach, 2 * count + 1)


def _about_middle(linear: Floats, pyramid: Pyramid) -> Floats:
    """Return the matrix of indices that turns and scales about the middle of the fixed image."""
    linear = linear * pyramid.spacing / pyramid.spacing[:, None]
    middle = (pyramid.shape - 1) / 2
    return matrix_of(linear, middle - linear @ middle)
