"""Finds the components of mixed spectra without references, and their amounts in a stack."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.modalities.unmixing import WORST_CONDITION
from fusion_plugins.spectroscopy.baseline import baselines, polynomials, without
from fusion_plugins.spectroscopy.minimum_volume import separate
from fusion_plugins.spectroscopy.subspace import (
    BROAD,
    Subspace,
    choose_degree,
    moments_of,
    peaks_across,
    relative_noise,
)

KNOWN = 0.15
"""The smooth part of a spectrum is well known if its error is under this share of the spectrum."""
SUPPORTED = 0.035
"""The pixels alone settle the components if each is nearly absent from this share of them."""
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
    level = Subspace.of(moments, noise, polynomials(axis, 0))
    degree = choose_degree(level, rows.mean(axis=0), axis, len(rows)) if degree is None else degree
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
    shapes, errors = _with_smooth_part(
        signal.shapes[:, :count] * np.sqrt(energies), rows, points, polynomials(axis, degree)
    )
    faces = separate(points, variance / energies)
    if _support(points @ faces) < SUPPORTED:
        is_known = _is_known(faces, shapes, errors).all()
        peaks = shapes if is_known else _off_peak_removed(shapes, points.mean(axis=0), axis, degree)
        faces = _by_spectra(peaks, points, variance / energies, faces)
    found = np.linalg.solve(faces, shapes)
    if degree >= 0:
        is_broad = len(axis) < BROAD or peaks_across(level, axis) < BROAD
        found = _on_zero(found, _is_known(faces, shapes, errors), axis, degree, is_broad)
    heights = np.abs(found).max(axis=1, keepdims=True)
    totals = np.maximum(points @ faces, 0).mean(axis=0) * np.linalg.norm(found, axis=1)
    return (found / heights)[np.argsort(-totals, kind="stable")], degree


def _with_smooth_part(
    directions: Floats, rows: Floats, points: Floats, basis: Floats
) -> tuple[Floats, Floats]:
    """Give each direction back the polynomial that varies with it, which changes no amount.

    Return the spectra as (directions, bands), and the covariance of that polynomial's errors.
    """
    centred, smooth = points - points.mean(axis=0), rows @ basis
    spread = centred.T @ centred + 1e-4 * len(points) * np.eye(points.shape[1])
    own = np.linalg.solve(spread, centred.T @ smooth)
    unexplained = (smooth - centred @ own).var(axis=0).sum()
    errors = np.linalg.inv(spread) * unexplained
    # Where the amounts always add up to the same, a fixed background passes for part of each.
    errors += (
        np.linalg.matrix_power(1e-4 * len(points) * np.linalg.inv(spread), 2)
        * np.square(smooth.mean(axis=0)).sum()
    )
    return without(directions.T, basis) + own @ basis.T, errors


def _is_known(faces: Floats, shapes: Floats, errors: Floats) -> NDArray[np.bool_]:
    """Tell for each component whether the smooth part of its spectrum can be trusted."""
    mixes = np.linalg.inv(faces)
    variances = np.einsum("ki,ij,kj->k", mixes, errors, mixes)
    return np.asarray(variances < KNOWN**2 * (mixes @ shapes).var(axis=1) * shapes.shape[1])


def _support(amounts: Floats) -> float:
    """Return the share of pixels that are nearly free of the component that is most widespread."""
    return float((amounts < 0.1 * amounts.mean(axis=0)).mean(axis=0).min())


def _off_peak_removed(shapes: Floats, mean: Floats, axis: Floats, degree: int) -> Floats:
    """Subtract the baselines that run through the bands where the mean spectrum has no peak."""
    spectrum = mean @ shapes
    above = spectrum - baselines(spectrum, degree, axis)[0]
    basis, weights = polynomials(axis, degree), np.where(above < 0.03 * above.max(), 1, 0.01)
    fits = np.linalg.lstsq(basis * weights[:, None], (shapes * weights).T)[0]
    return np.asarray(shapes - (basis @ fits).T)


def _by_spectra(shapes: Floats, points: Floats, noise: Floats, otherwise: Floats) -> Floats:
    """Return the faces that make the spectra as distinct as they can be without going negative.

    Where every pixel holds every component, only bands that lack one can tell them apart. If some
    component has no peak of its own, or amounts would be negative, `otherwise` is returned.
    """
    left, sizes, right = np.linalg.svd(shapes, full_matrices=False)
    scale = shapes.shape[1] ** 0.5
    mixes = separate(right.T * scale, np.full(len(shapes), noise.max() / len(points)))
    faces = np.linalg.inv(mixes.T / sizes @ left.T)
    found = np.linalg.solve(faces, shapes)
    is_own = (found > 0.85 * np.abs(found).sum(axis=0)) & (found > 0.3 * found.max(1)[:, None])
    if not is_own.any(axis=1).all():
        return otherwise
    amounts = points @ faces
    lowest = -3 * np.sqrt(noise @ faces**2) - 0.1 * np.abs(amounts).mean(axis=0)
    return faces if (amounts < lowest).mean(axis=0).max() < 0.02 else otherwise


def _on_zero(
    spectra: Floats, is_known: NDArray[np.bool_], axis: Floats, degree: int, is_broad: bool
) -> Floats:
    """Take from each spectrum only as flexible a baseline as it needs, so that its tails stay."""
    tried = np.array([spectra - baselines(spectra, each, axis) for each in range(degree + 1)])
    areas = np.abs(tried).sum(axis=2)
    enough = (areas <= np.where(is_known, *TAILS) * areas[-1]).argmax(axis=0)
    return np.asarray(tried[np.where(is_known & is_broad, 0, enough), np.arange(len(spectra))])


@dataclass(frozen=True)
class Unmixing:
    """Fits known components, and a baseline beside them, to any spectra on the same bands."""

    components: Floats
    baseline: Floats
    basis: Floats
    """An orthonormal basis of all that the two can describe."""

    @classmethod
    def of(cls, components: Floats, baseline: Floats) -> Unmixing:
        both = np.column_stack([baseline, components.T])
        if both.shape[1] > len(both) or np.linalg.cond(both) > WORST_CONDITION:
            raise InputError(
                f"On its {len(both)} bands, the {len(components)} components cannot be told from "
                "each other and the baseline. Record more bands, or lower `components`."
            )
        return cls(components, baseline, np.linalg.qr(both)[0])

    def amounts(self, spectra: NDArray[Any]) -> Floats:
        """Return the non-negative amounts, as (components, spectra)."""
        from fusion_plugins.modalities.nnls import solve_pixels

        shapes = without(self.components, self.baseline)
        lengths = np.linalg.norm(shapes, axis=1, keepdims=True)
        shapes = shapes / lengths
        amounts = np.ascontiguousarray(shapes.astype(spectra.dtype) @ spectra.T, float)
        solve_pixels(shapes @ shapes.T, amounts)
        return np.asarray(amounts / lengths)

    def baselines(self, spectra: NDArray[Any], amounts: Floats) -> Floats:
        """Return the baseline that goes with these amounts, as (spectra, bands)."""
        own = spectra @ self.baseline - amounts.T @ (self.components @ self.baseline)
        return np.asarray(own @ self.baseline.T)
