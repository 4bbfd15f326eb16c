"""Retrieves Raman-like spectra from CARS spectra, by the Kramers-Kronig relation.

CARS measures the square of the sum of a resonant and a non-resonant susceptibility. Only the
imaginary part of the first is linear in concentration. The errors of phase and scale are corrected
after Camp, Lee and Cicerone 2016, https://doi.org/10.1002/jrs.4824.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.spectroscopy.axis import describe, read_columns
from fusion_plugins.spectroscopy.baseline import fit_under, polynomials, without
from fusion_plugins.spectroscopy.stack import Stack

FEWEST_BANDS = 20
SAMPLED = 1000
DARKEST = 1e-3
"""Lower values, as a share of their spectrum's mean, are raised to this to take a logarithm."""
WAVENUMBERS_PER_DEGREE, BANDS_PER_DEGREE = 300, 60
"""How far an unknown background is taken to run without a turn, with and without an axis."""


@dataclass(frozen=True)
class Retrieval:
    """What is the same for all spectra of a stack."""

    to_phase: Floats
    """The matrix that takes the logarithm of an amplitude to its phase."""
    to_amplitude: Floats
    """The inverse transform, for a phase that is 0 beyond the ends."""
    reference: Floats
    """The logarithm of the non-resonant spectrum."""
    errors: Floats
    """An orthonormal basis of the phases that a smooth error of the reference causes."""

    @classmethod
    def for_stack(cls, stack: Stack, nonresonant: Path | None) -> Retrieval:
        """Prepare for a stack, with a measured non-resonant spectrum or an estimated one."""
        axis = stack.axis
        if len(axis) < FEWEST_BANDS:
            raise InputError(
                f"Phase retrieval needs a spectrum of at least {FEWEST_BANDS} bands, and there are "
                f"{len(axis)}. Turn it off, and subtract an off-resonance band instead."
            )
        per_degree = WAVENUMBERS_PER_DEGREE if stack.has_axis else BANDS_PER_DEGREE
        degree = int(np.clip(np.ptp(axis) / per_degree + 1.5, 2, 8))
        to_phase, to_amplitude = _hilbert_transforms(axis)
        found = cls(to_phase, to_amplitude, np.zeros(len(axis)), _errors(axis, to_phase, degree))
        spectra = stack.sample(SAMPLED)
        if nonresonant:
            found = replace(found, reference=np.log(_read_reference(nonresonant, stack)))
        if len(spectra) and not stack.has_axis and found._gives_dips(spectra):
            found = replace(found, to_phase=-to_phase, to_amplitude=-to_amplitude)
        if len(spectra) and not nonresonant:
            found = replace(
                found, reference=found._estimate(spectra, polynomials(axis, degree + 1))
            )
        return replace(found, errors=_errors(axis, to_phase, degree - 2))

    def apply(self, spectra: NDArray[Any]) -> Floats:
        """Return the imaginary part of the susceptibility, over the pixel's non-resonant part."""
        phase = self._phase(spectra)
        # The amplitude that belongs to this phase is free of the reference's error, and of scale.
        return np.asarray(np.exp(phase @ self.to_amplitude) * np.sin(phase))

    def _logarithms(self, spectra: NDArray[Any]) -> Floats:
        """Return the logarithm of the amplitude, over that of the reference."""
        least = DARKEST * np.abs(spectra).mean(axis=1, keepdims=True, dtype=float)
        logs = np.log(np.maximum(spectra, np.maximum(least, 1e-300))) - self.reference
        return np.asarray(np.where(least > 0, logs / 2, 0))

    def _phase(self, spectra: NDArray[Any]) -> Floats:
        phase = self._logarithms(spectra) @ self.to_phase
        return phase - fit_under(phase, self.errors)

    def _gives_dips(self, spectra: NDArray[Any]) -> bool:
        """Tell whether the bands run downward, which turns every peak into a dip."""
        phase, edge = self._logarithms(spectra) @ self.to_phase, len(self.reference) // 10
        lag = max(len(self.reference) // 100, 2)
        bends = (2 * phase[:, lag:-lag] - phase[:, 2 * lag :] - phase[:, : -2 * lag])[:, edge:-edge]
        bends -= bends.mean(axis=1, keepdims=True)
        # The top of a peak bends more sharply than its feet do.
        return bool(((bends**3).mean(axis=1) / np.maximum(bends.std(axis=1) ** 3, 1e-18)).sum() < 0)

    def _estimate(self, spectra: NDArray[Any], smooth: Floats) -> Floats:
        """Return the logarithm of the smooth spectrum that lies behind the least resonant ones."""
        roughness = without(self._logarithms(spectra), smooth).std(axis=1)
        plainest = spectra[np.argsort(roughness, kind="stable")[: len(spectra) // 20 + 1]]
        mean = plainest.mean(axis=0, keepdims=True, dtype=float)
        background = self._logarithms(mean) - self._phase(mean) @ self.to_amplitude
        return np.asarray(2 * smooth @ (background[0] @ smooth))


def _hilbert_transforms(axis: Floats) -> tuple[Floats, Floats]:
    """Return `to_phase` and `to_amplitude` for a rising axis, by Maclaurin's rule."""
    bands, steps = np.arange(len(axis)), np.gradient(axis)
    gaps = np.where((bands[:, None] - bands) % 2 == 1, axis[:, None] - axis, np.inf)
    hilbert = 2 / np.pi * steps[:, None] / gaps
    # Beyond the ends, the curve falls back to the mean of both as a resonance's wings do.
    ends, near = np.zeros((2, len(axis))), max(len(axis) // 100, 1)
    ends[0, :near] = ends[1, -near:] = 1 / near
    low, high = axis[0] - steps[0] / 2, axis[-1] + steps[-1] / 2
    place = np.maximum(np.abs(2 * (axis - low) / (high - low) - 1), 1e-9)
    wings = np.outer(ends[1] - ends[0], np.arctanh(place) / place / np.pi)
    return np.outer(ends.mean(axis=0), hilbert.sum(axis=0)) - hilbert - wings, hilbert


def _errors(axis: Floats, to_phase: Floats, degree: int) -> Floats:
    """Return a basis of a straight phase, and of that of a polynomial error of the reference."""
    curves = polynomials(axis, degree)[:, 1:].T @ to_phase if degree > 1 else ()
    return np.linalg.qr(np.column_stack([polynomials(axis, 1), *curves]))[0]


def _read_reference(path: Path, stack: Stack) -> Floats:
    table = read_columns(path)
    if table.shape[1] > 1 and stack.has_axis:
        shifts, values = table[np.argsort(table[:, 0])].T[:2]
        slack = 0.02 * np.ptp(stack.axis)
        if shifts[0] > stack.axis[0] + slack or shifts[-1] < stack.axis[-1] - slack:
            raise InputError(
                f"The {describe(shifts)} of {path} do not cover the stack's "
                f"{describe(stack.axis)}. Give a non-resonant spectrum of that range."
            )
        values = np.interp(stack.axis, shifts, values)
    elif len(table) == len(stack.pixels):
        values = table[stack.order, -1]
    else:
        raise InputError(
            f"{path} has {len(table)} values, and there are {len(stack.pixels)} bands. Give one "
            "for each band, or give both the spectrum and the bands their wavenumbers."
        )
    if (values <= 0).any():
        raise InputError(f"{path} has values of 0 or less. Give a spectrum with signal throughout.")
    return np.asarray(values)
