"""Finds each band's wavenumber or wavelength, and one axis for files whose bands differ."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError

LEAST_SHARED = 0.5
"""The share of the usual file's range that all files must have in common."""
LEAST_COVERED = 0.95
"""The share of an axis at which a sample must have bands."""


def given_axis(given: Sequence[float] | Path, bands: int, stated: Floats | None) -> Floats:
    """Return the axis that a setting gives: every band's value, both ends, or a file of values.

    An axis that the file has `stated` in the same range is the better one. Elsewhere its numbers
    are taken to be something else, such as the positions of a delay stage.
    """
    values = read_columns(given)[:, 0] if isinstance(given, Path) else np.array(given, dtype=float)
    if stated is not None and values.min() < np.median(stated) < values.max():
        return stated
    if len(values) == 2:
        values = np.linspace(values[0], values[1], bands)
    if len(values) != bands or len(set(values)) < bands:
        raise InputError(
            f"`wavenumbers` has {len(set(values))} different values, and there are {bands} bands. "
            "Give one for each band, or those of the first and the last."
        )
    return values


def read_columns(path: Path) -> Floats:
    """Read a text file of numbers, with or without a header. A single row counts as a column."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").strip().splitlines()
        has_header = not re.match(r"\s*[-+.0-9]", lines[0])
        rows = [re.split(r"[,;\s]+", line.strip(" \t,;")) for line in lines[has_header:]]
        values = np.array(rows, dtype=float)
        if not (values.size and np.isfinite(values).all()):
            raise ValueError
    except (OSError, ValueError, IndexError):
        raise InputError(
            f"{path} cannot be read as a text file of numbers. Give one with a row for each band."
        ) from None
    return values.T if len(values) == 1 else values


def common_axis(axes: Sequence[Floats]) -> Floats:
    """Return the most usual of some rising axes, cut to what all of them cover."""
    counts = Counter(tuple(axis) for axis in axes)
    usual = np.array(min(counts, key=lambda axis: (-counts[axis], len(axis), axis)))
    low, high = max(axis[0] for axis in counts), min(axis[-1] for axis in counts)
    is_shared = (low <= usual) & (usual <= high)
    for axis in counts:
        is_shared &= _is_covered(usual, np.array(axis))
    if is_shared.sum() < max(LEAST_SHARED * len(usual), 2):
        ranges = sorted({describe(np.array(axis)) for axis in counts})
        raise InputError(
            f"The files share too few bands to be unmixed together: {'; '.join(ranges[:5])}. "
            "Check that all use one unit, and give each spectral range a column of its own."
        )
    return np.asarray(usual[is_shared])


def bands_within(own: Floats, axis: Floats) -> slice:
    """Return which of a sample's bands lie on an axis, and refuse bands that do not cover it."""
    if _is_covered(axis, own).mean() < LEAST_COVERED:
        raise InputError(
            f"Its {describe(own)} do not cover the {describe(axis)} on which the components were "
            "found. Record that range, or train again with a narrower `spectral_range`."
        )
    slack = 1e-6 * np.ptp(axis)
    return slice(*np.searchsorted(own, [axis[0] - slack, axis[-1] + slack]))


def resample(spectra: NDArray[Any], own: Floats, axis: Floats) -> NDArray[Any]:
    """Interpolate spectra from their `own` axis to another, by cubic splines."""
    if np.array_equal(own, axis):
        return spectra
    from scipy.interpolate import CubicSpline

    return np.asarray(CubicSpline(own, spectra, axis=1)(np.clip(axis, own[0], own[-1])))


def describe(axis: Floats) -> str:
    return f"{len(axis)} bands from {axis[0]:g} to {axis[-1]:g}"


def _is_covered(axis: Floats, own: Floats) -> NDArray[np.bool_]:
    """Tell at which points of an axis a sample has a band nearby, or else is evenly sampled."""
    after = np.clip(np.searchsorted(own, axis), 1, len(own) - 1)
    nearest = np.minimum(np.abs(axis - own[after - 1]), np.abs(axis - own[after]))
    step = min(max(np.median(np.diff(each)) for each in (own, axis)), np.ptp(axis) / 10)
    return np.asarray(nearest <= 1.001 * step)
