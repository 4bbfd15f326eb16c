"""Finds the components of mixed spectra without references."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.spectroscopy.baseline import polynomials, without
from fusion_plugins.spectroscopy.minimum_volume import purest_points, separate
from fusion_plugins.spectroscopy.smooth_part import SmoothPart, under_lines
from fusion_plugins.spectroscopy.subspace import (
    BROAD,
    Noise,
    Subspace,
    choose_degree,
    moments_of,
    peaks_across,
)

SUPPORTED = 0.035
"""The pixels alone settle the components if each is nearly absent from this share of them."""
NEGATIVE = 0.15
"""A spectrum is impossible if it falls this share of its height below 0."""
ALIKE = 0.45
"""Two maps that correlate this much may be one map."""
HIGHEST_TRIED = 5
"""The highest degree of a baseline that is tried to bring the components down to a given count."""
BASELINE_BLUR = 0.01
"""The variance that errors of the baseline add to spectra whose mean square is 1."""
SHARED = 0.15
"""A background that all components share is left in if it is under this share of their size."""


def factorise(
    spectra: NDArray[Any], axis: Floats, count: int | None, degree: int | None
) -> tuple[Floats, int]:
    """Return the components' spectra as (components, bands), and the degree of the baseline.

    Each spectrum has its peak at 1, and those with the most signal come first. Every pixel may have
    any polynomial baseline, which is projected out. That is linear, so mixtures stay mixtures.
    """
    rows = np.asarray(spectra, dtype=float)
    moments = moments_of(rows)
    noise = Noise.of(moments, len(rows))
    level = Subspace.of(moments, noise, polynomials(axis, 0))
    is_broad = len(axis) < BROAD or peaks_across(level, axis) < BROAD
    find = partial(_factorise, rows, moments, noise, axis, count, is_broad)
    if degree is not None:
        return find(degree)[0], degree
    degree = choose_degree(level, rows.mean(axis=0), axis, len(rows))
    if count and degree >= 0:  # Signal beyond that count is background if a polynomial takes it.
        tried = range(degree, max(min(HIGHEST_TRIED, len(axis) // 6), degree) + 1)
        left = (Subspace.of(moments, noise, polynomials(axis, d)).above_noise for d in tried)
        degree = next((d for d, found in zip(tried, left, strict=True) if found <= count), degree)
    found, adds_up = find(degree)
    has_room = 0 <= degree < 2 and len(found) > 1 and len(axis) >= 3 * (len(found) + 3)
    if adds_up and has_room and (needed := _degree_of_shared(found, axis)) > degree:
        return find(needed)[0], needed
    return found, degree


def _factorise(
    rows: Floats,
    moments: Floats,
    noise: Noise,
    axis: Floats,
    count: int | None,
    is_broad: bool,
    degree: int,
) -> tuple[Floats, bool]:
    """Return the spectra, and whether their amounts add up to the same in every pixel."""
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
    shapes, blur = (signal.shapes[:, :count] * np.sqrt(energies)).T, variance / energies
    smooth = SmoothPart.of(rows, points, blur, axis, polynomials(axis, degree))
    restored = partial(smooth.restored, shapes, is_broad=is_broad)
    faces = separate(points, blur)
    found = restored(faces)
    is_negative = (-found.min(axis=1) > NEGATIVE * found.max(axis=1)).any()
    if count > 1 and (is_negative or _support(points @ faces) < SUPPORTED):
        other = _by_spectra(points, blur, restored)
        if other and (is_negative or _are_distinct(points @ other[0], other[1])):
            faces, found = other
    heights = np.abs(found).max(axis=1, keepdims=True)
    totals = np.maximum(points @ faces, 0).mean(axis=0) * np.linalg.norm(found, axis=1)
    adds_up = np.linalg.eigvalsh(smooth.spread)[0] < 0.02
    return (found / heights)[np.argsort(-totals, kind="stable")], bool(adds_up)


def _degree_of_shared(spectra: Floats, axis: Floats) -> int:
    """Return the degree of a background that lies under all components.

    Where the amounts always add up to the same, a fixed background passes for a part of each.
    """
    basis = polynomials(axis, 2)
    sizes = np.linalg.norm(without(spectra, basis), axis=1, keepdims=True)
    under = (spectra @ basis - under_lines(spectra, axis, basis)) / sizes
    return int(np.flatnonzero(np.abs(np.median(under, axis=0)) > SHARED).max(initial=0))


def _support(amounts: Floats) -> float:
    """Return the share of pixels that are nearly free of the component that is most widespread."""
    return float((amounts < 0.1 * amounts.mean(axis=0)).mean(axis=0).min())


def _by_spectra(
    points: Floats, noise: Floats, restored: Callable[[Floats], Floats]
) -> tuple[Floats, Floats] | None:
    """Return the faces that make the spectra as distinct as they can be, and those spectra.

    Where every pixel holds every component, only bands that lack one can tell them apart. There is
    no answer if amounts would be negative.
    """
    faces = np.asarray(np.linalg.pinv(purest_points(points)), float)
    found = restored(faces)
    for _ in range(2):  # Purer spectra show their baselines better.
        left, sizes, right = np.linalg.svd(faces @ found, full_matrices=False)
        blur = np.full(len(found), BASELINE_BLUR + noise.max() / len(points))
        faces = np.linalg.inv(separate(right.T * found.shape[1] ** 0.5, blur).T / sizes @ left.T)
        amounts, found = points @ faces, restored(faces)
        lowest = -3 * np.sqrt(noise @ faces**2) - 0.1 * np.abs(amounts).mean(axis=0)
        if (amounts < lowest).mean(axis=0).max() < 0.02:
            return faces, found
    return None


def _are_distinct(amounts: Floats, spectra: Floats) -> bool:
    """Tell whether each component has a peak of its own, or else a map that is unlike the others.

    Spectra that are pushed further apart than they are give amounts that rise and fall together.
    """
    is_alone = spectra > 0.9 * np.abs(spectra).sum(axis=0)
    has_peak = (is_alone & (spectra > 0.3 * spectra.max(axis=1)[:, None])).any(axis=1)
    return bool(has_peak.all() or np.abs(np.triu(np.corrcoef(amounts.T), 1)).max() < ALIKE)
