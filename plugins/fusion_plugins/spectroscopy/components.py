"""Finds the components of mixed spectra without references, and their amounts in a stack."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.spectroscopy.baseline import baselines, polynomials, without
from fusion_plugins.spectroscopy.minimum_volume import separate
from fusion_plugins.spectroscopy.subspace import (
    Subspace,
    choose_degree,
    moments_of,
    relative_noise,
)

TAILS = 1.5, 1.2
"""A spectrum may keep this many times the area that its most flexible baseline would leave: the
first if its smooth part is well known, and the second if a varying background hides that."""


def factorise(
    spectra: NDArray[Any], axis: Floats, count: int | None, degree: int | None
) -> tuple[Floats, int]:
    """Return the components' spectra as (components, bands), and the degree of the baseline.

    Each spectrum has its peak at 1, and those with the most signal come first. Every pixel may have
    any polynomial baseline, which is projected out. That is linear, so mixtures stay mixtures.
    """
    rows = np.asarray(spectra, dtype=float)
    moments = moments_of(rows)
    noise = relative_noise(moments, len(rows))
    degree = choose_degree(moments, noise, axis, len(rows)) if degree is None else degree
    if degree + 1 + (count or 1) > len(axis):
        raise InputError(
            f"{len(axis)} bands cannot separate {count or 1} components from a baseline of degree "
            f"{degree}. Lower `components` or `baseline_degree`."
        )
    signal = Subspace.of(moments, noise, polynomials(axis, degree), count or 0)
    count = count or signal.components
    energies = signal.energies[:count]
    if (real := int((energies > 1e-12 * np.trace(moments)).sum())) < count:
        raise InputError(
            f"The spectra hold only {real} independent components besides their baseline, not "
            f"{count}. Lower `components` or `baseline_degree`, or check that these are spectra."
        )
    points = rows @ (signal.filters[:, :count] / np.sqrt(energies))
    rest = len(axis) - degree - 1 - count
    variance = max(signal.total - energies.sum(), 0) / rest if rest else 0
    faces = separate(points, variance / energies)
    found = np.linalg.solve(faces, (signal.shapes[:, :count] * np.sqrt(energies)).T)
    if degree >= 0:
        found = _with_lowest_baseline(found, rows, points @ faces, axis, degree)
    peaks = np.abs(found).max(axis=1, keepdims=True)
    totals = np.maximum(points @ faces, 0).mean(axis=0) * np.linalg.norm(found, axis=1)
    return (found / peaks)[np.argsort(-totals, kind="stable")], degree


def _with_lowest_baseline(
    found: Floats, rows: Floats, amounts: Floats, axis: Floats, degree: int
) -> Floats:
    """Give spectra, which are known only up to a polynomial, the one that puts them on zero.

    This changes no amount. Each first gets back the smooth part that varies with its amount, and
    then loses only as flexible a baseline as it needs, so that the tails of its peaks stay.
    """
    basis = polynomials(axis, degree)
    centred, smooth = amounts - amounts.mean(axis=0), rows @ basis
    regression = np.linalg.pinv(centred, 0.05)
    own = regression @ smooth
    whole = without(found, basis) + own @ basis.T
    errors = np.linalg.norm(regression, axis=1) * np.linalg.norm((smooth - centred @ own).std(0))
    tails = np.where(errors < 0.05 * np.linalg.norm(found, axis=1), *TAILS)
    tried = np.array([whole - baselines(whole, each, axis) for each in range(degree + 1)])
    areas = np.abs(tried).sum(axis=2)
    enough = (areas <= tails * areas[-1]).argmax(axis=0)
    return np.asarray(tried[enough, np.arange(len(found))])


def amounts_in(spectra: NDArray[Any], components: Floats, baseline: Floats) -> Floats:
    """Fit the components and a baseline to each spectrum. Return (components, spectra) amounts."""
    from fusion_plugins.modalities.nnls import solve_pixels

    shapes = without(components, baseline)
    lengths = np.linalg.norm(shapes, axis=1, keepdims=True)
    shapes = shapes / lengths
    amounts = np.ascontiguousarray((spectra @ shapes.T.astype(spectra.dtype)).T, float)
    solve_pixels(shapes @ shapes.T, amounts)
    return np.asarray(amounts / lengths)
