"""Finds the even grid of a stack, and resamples a stack that has several slice steps onto it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError, check_size
from fusion_plugins.readers.dicom.frames import Frame

UNEVEN = 0.25
"""How far a slice may lie from its place on an even grid, in slices. Positions are rounded."""
SAME_STEP = 0.1
"""The gaps in one run of slices spread over no more than this fraction of their mean."""


def even_grid(stack: Sequence[Frame]) -> tuple[Floats, Floats | None]:
    """Return the affine of the stack's grid.

    If the stack has several steps, also return where each slice of that grid lies among the
    stack's own slices, as a fractional index.
    """
    first, normal = stack[0], stack[0].normal
    positions = np.array([frame.position for frame in stack])
    if len(stack) == 1:
        return first.affine(normal * (first.thickness or 1), positions[0]), None
    depths = (positions - positions[0]) @ normal
    gaps, direction = np.diff(depths), (positions[-1] - positions[0]) / depths[-1]
    usual = _median_gap(gaps)
    even = np.linspace(0, depths[-1], len(stack))
    is_even = max(np.abs(gaps - usual).max(), np.abs(depths - even).max()) <= UNEVEN * usual
    runs = [] if is_even else _runs(gaps)
    _check_none_missing(stack, gaps, runs)
    has_steps = sum(len(run) > 1 for run in runs) > 1

    expected = positions[0] + np.outer(depths if has_steps else even, direction)
    strays = np.linalg.norm(positions - expected, axis=1)
    if strays.max() > UNEVEN * usual:
        raise InputError(
            f"{stack[strays.argmax()].name} lies {strays.max():g} mm from its place in an even "
            "stack. Keep an evenly spaced run of slices, or resample the scan."
        )
    if not has_steps:
        return first.affine(direction * even[1], positions[0]), None

    # The grid continues the finest run, whose slices therefore keep their values.
    finest = min((run for run in runs if len(run) > 1), key=lambda run: gaps[run].mean())
    step, anchor = gaps[finest].mean(), depths[finest.start]
    below, above = round(anchor / step), round((depths[-1] - anchor) / step)
    check_size((below + above + 1, first.file.tags.Rows, first.file.tags.Columns))
    grid = anchor + step * np.arange(-below, above + 1)
    indices = np.interp(grid, depths, np.arange(len(stack)))
    indices = np.where(np.abs(indices - indices.round()) < 0.02, indices.round(), indices)
    return first.affine(direction * step, positions[0] + direction * grid[0]), indices


def resample_slices(pixels: NDArray[Any], indices: Floats, nearest: bool) -> NDArray[Any]:
    """Interpolate (time, z, ...) pixels at fractional `indices` along z, linearly or not at all."""
    if nearest:
        return pixels[:, np.floor(indices + 0.5).astype(int)]
    shape = (len(pixels), len(indices), *pixels.shape[2:])
    values = np.empty(shape, np.result_type(pixels.dtype, np.float32))
    for z, index in enumerate(indices):
        lower, weight = int(index), index % 1
        values[:, z] = pixels[:, lower]
        if weight:
            values[:, z] += weight * (pixels[:, lower + 1] - values[:, z])
    return values


def _runs(gaps: Floats) -> list[range]:
    """Split the gaps' indices into runs of equal gaps."""
    starts = [0]
    for at, gap in enumerate(gaps):
        step = gaps[starts[-1] : at + 1].mean()
        if abs(gap - step) > SAME_STEP * step / 2:
            starts.append(at)
    return list(map(range, starts, [*starts[1:], len(gaps)]))


def _check_none_missing(stack: Sequence[Frame], gaps: Floats, runs: Sequence[range]) -> None:
    """Refuse a stack with missing slices, but accept one whose slice step changes."""
    steps = [gaps[run].mean() for run in runs]
    for at, run in enumerate(runs):
        neighbours = [near for near in (at - 1, at + 1) if 0 <= near < len(runs)]
        around = [steps[near] for near in neighbours if len(runs[near]) > 1]
        others = min(around, default=_median_gap(gaps))
        interrupts = len(around) == 2 and np.isclose(around[0], around[1], rtol=SAME_STEP)
        if len(run) == 1:
            # One odd gap may join two runs of different steps.
            is_hole = len(around) < 2 or interrupts or steps[at] > (1 + SAME_STEP) * max(around)
        else:
            is_hole = interrupts and _spans(steps[at], others, round(steps[at] / others))
        lost = [i for i in run if _spans(gaps[i], others, _number_jump(stack[i], stack[i + 1]))]
        if lost or (is_hole and abs(steps[at] - others) > UNEVEN * others):
            first = [*lost, run.start][0]
            raise InputError(
                f"{stack[first].name} and {stack[first + 1].name} lie {gaps[first]:g} mm apart, "
                f"and other slices {others:g} mm. Add the missing slices, or keep an evenly "
                "spaced run of them."
            )


def _median_gap(gaps: Floats) -> float:
    return float(np.sort(gaps)[(len(gaps) - 1) // 2])


def _spans(gap: float, step: float, count: float) -> bool:
    """Whether a gap is `count` steps long, and so has room for slices that are missing."""
    return bool(count > 1 and abs(gap / step - count) < SAME_STEP)


def _number_jump(first: Frame, second: Frame) -> float:
    """Return how far apart two slices' instance numbers are, or 0 if they have none."""
    numbers = first.file.numbers("InstanceNumber") + second.file.numbers("InstanceNumber")
    return abs(numbers[1] - numbers[0]) if len(numbers) == 2 else 0
