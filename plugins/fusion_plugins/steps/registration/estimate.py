"""Estimates a registration from coarse to fine: a wide search, then refinement of the best."""

from __future__ import annotations

from collections.abc import Sequence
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
from fusion_plugins.steps.registration.search import best_shifts, distinctness

if TYPE_CHECKING:
    from xarray import DataArray

SIDES = {2: (96, 256, 768), 3: (32, 64, 128)}
"""The pixels along the longest side at which to search, judge and finish, for 2D and 3D."""
STRIDE = 4.0
"""Neighbouring turns and scales of the search differ by this, in pixels over the longest side."""
CANDIDATES = 4


def estimate(
    fixed: Sequence[DataArray],
    moving: Sequence[DataArray],
    kind: Transform,
    method: Method,
    max_rotation: float,
    max_scale: float,
) -> tuple[Floats, float]:
    """Return the matrix from the fixed channels' indices to the moving ones', and its quality."""
    if fixed[0].shape[:-2] == moving[0].shape[:-2] == (1,):
        ours, theirs = ([each[0] for each in side] for side in (fixed, moving))
        flat, quality = estimate(ours, theirs, kind, method, max_rotation, max_scale)
        return block_diag(np.eye(1), flat), quality
    spacing, shape = np.array(spacing_of(fixed[0])), np.array(fixed[0].shape)
    sides = SIDES[len(shape)]
    whole = [picture_of([each.values for each in side], sides[-1]) for side in (fixed, moving)]

    def level(side: int, matrix: Floats) -> tuple[Picture, Picture]:
        steps = np.maximum((shape * spacing).max() / side / spacing, 1)
        theirs = np.linalg.norm(matrix[:-1, :-1] * steps, axis=1)
        return reduce_picture(whole[0], steps), reduce_picture(whole[1], theirs)

    found = []
    for guess in _guesses(fixed[0], moving[0]):
        coarse, middle = level(sides[0], guess), level(sides[1], guess)
        searched, judged = ([detail(each, unlike=True) for each in at] for at in (coarse, middle))
        stages = [[detail(each) for each in at] for at in (coarse, middle)]
        stride = STRIDE / max(coarse[0].valid.shape)
        angles = _spread(0 if kind == "translation" else np.radians(max_rotation), stride)
        scales = np.exp(_spread(np.log(max_scale) * (kind in ("similarity", "affine")), stride))
        starts = [guess @ _turn(a, s, shape, spacing) for a in angles for s in scales]
        for matrix in best_shifts(searched[0], searched[1], starts, CANDIDATES):
            matrix = refine(stages[0][0], stages[0][1], matrix, spacing, kind, method)
            found.append((distinctness(judged[0], judged[1], matrix), matrix, stages[1], judged))
    _, matrix, stage, judged = max(found, key=lambda each: each[0])
    for pair in (stage, [detail(each) for each in level(sides[2], matrix)]):
        matrix = refine(pair[0], pair[1], matrix, spacing, kind, method)
    return matrix, distinctness(judged[0], judged[1], matrix)


def _guesses(fixed: DataArray, moving: DataArray) -> list[Floats]:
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


def _turn(angle: float, scale: float, shape: Floats, spacing: Floats) -> Floats:
    """Return the matrix that turns and scales the y-x plane about the middle of the fixed image."""
    linear = np.eye(len(shape))
    linear[-2:, -2:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    linear = scale * linear * spacing / spacing[:, None]
    middle = (shape - 1) / 2
    return matrix_of(linear, middle - linear @ middle)
