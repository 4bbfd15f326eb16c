"""Finds how many components a set of spectra holds, and how flexible its baseline must be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.spectroscopy.baseline import baselines, polynomials, without

MOST_FOUND = 8
"""The most components that are found unasked."""
ABOVE_NOISE = 2
"""A direction counts as signal if it has this many times the energy of one of noise."""
STRONG, FAINT, GAP = 1e-3, 1e-6, 5
"""A component has a `STRONG` share of the energy. Down to a `FAINT` one will do for the last before
the noise, or for one with `GAP` times the energy of the next."""
BROAD = 10
"""Peaks are broad if fewer than this many would fill the range."""
SMOOTH = 0.02
"""A direction is baseline if a polynomial describes it to within this share."""
FEWEST_FOR_BASELINE, FEWEST_FOR_NOISE = 12, 10
HIGHEST_DEGREE = 10


@dataclass(frozen=True)
class Subspace:
    """The principal directions of spectra, uncentred, with the noisier bands weighted down."""

    energies: Floats
    """The mean square along each direction, from the highest."""
    filters: Floats
    """The matrix of (bands, directions) that takes spectra to their coordinates."""
    shapes: Floats
    """The spectrum of each direction, as (bands, directions)."""
    total: float
    floor: float
    """The energy of a direction that holds only noise, or the errors of rounding."""

    @classmethod
    def of(cls, moments: Floats, noise: Noise, baseline: Floats, most: int = 0) -> Subspace:
        """Decompose the bands' mean products, without what the `baseline` basis describes."""
        from scipy.linalg import eigh

        scale, bands = noise.relative[:, None], len(moments)
        basis = np.linalg.qr(baseline / scale)[0]
        weighted = without(without(moments / (scale * scale.T), basis).T, basis)
        count = min(max(MOST_FOUND + 7, most + 1), bands - baseline.shape[1])
        energies, vectors = eigh(weighted, subset_by_index=(bands - count, bands - 1))
        energies, vectors = np.maximum(energies[::-1], 0), vectors[:, ::-1]
        total = float(np.trace(weighted))
        floor = max(float(energies[-1]), noise.variance, 1e-10 * total)
        return cls(energies, vectors / scale, vectors * scale, total, floor)

    @property
    def above_noise(self) -> int:
        return max(1, int((self.energies > ABOVE_NOISE * self.floor).sum()))

    @property
    def components(self) -> int:
        """The number of components that are both real and large enough to matter."""
        energies = np.append(self.energies, 0)
        for count in range(min(self.above_noise, MOST_FOUND), 1, -1):
            last, after = energies[count - 1 : count + 1]
            stands_out = count == self.above_noise or last > GAP * after
            # The first direction may be a background that is far stronger than any component.
            least = STRONG * energies[1:].sum() + FAINT * self.total
            if last >= STRONG * self.total or (stands_out and last >= least):
                return count
        return 1


def moments_of(spectra: NDArray[Any]) -> Floats:
    """Return the mean product of each two bands."""
    rows = np.asarray(spectra, dtype=float)
    return np.asarray(rows.T @ rows / len(rows))


@dataclass(frozen=True)
class Noise:
    """How noisy the bands are. Shot noise is higher on peaks, and dark bands may have none."""

    relative: Floats
    """Each band's noise over the usual, from 1 to 5."""
    variance: float = 0
    """The usual variance, or 0 if it is not known."""

    @classmethod
    def of(cls, moments: Floats, spectra: int) -> Noise:
        """Take a band's noise to be what a regression on all other bands leaves of it."""
        bands = len(moments)
        if bands < FEWEST_FOR_NOISE or spectra < 2 * bands:
            return cls(np.ones(bands))
        ridge = 1e-8 * np.trace(moments) / bands * np.eye(bands)
        noise = np.diag(np.linalg.inv(moments + ridge)) ** -0.5
        usual = max(np.median(noise), np.quantile(noise, 0.9) / 2)
        return cls(np.clip(noise / usual, 1, 5), float(usual**2))


def choose_degree(signal: Subspace, mean: Floats, axis: Floats, spectra: int) -> int:
    """Return the degree of the baseline, or -1 for none, given the signal without its offset.

    Narrow peaks leave room for a flexible baseline, whereas broad ones get only an offset. The
    degree rises beyond that only as far as a smooth background, which varies on its own, needs it.
    """
    if len(axis) < FEWEST_FOR_BASELINE:
        return -1
    peaks = peaks_across(signal, axis)
    lowest = min(int(peaks / 10), 6) if peaks >= 2 * BROAD else 0
    if peaks >= BROAD:  # A background that all spectra share shows under their mean.
        areas = [
            np.abs(mean - baselines(mean, d, axis)).sum() for d in range(min(int(peaks / 4), 6) + 1)
        ]
        lowest = max(lowest, next(d for d, area in enumerate(areas) if area <= 1.5 * areas[-1]))
    highest = int(np.clip(peaks / 2, 2, min(HIGHEST_DEGREE, len(axis) // 6)))
    count = signal.above_noise
    shapes = signal.shapes[:, :count] / np.linalg.norm(signal.shapes[:, :count], axis=0)
    blur = len(axis) / spectra * signal.floor / np.maximum(signal.energies[:count], signal.floor)
    allowed = SMOOTH**2 * shapes.T @ shapes + np.diag(2 * blur)

    from scipy.linalg import eigh

    rough = without(shapes.T, polynomials(axis, highest))
    misfits, mixes = eigh(rough @ rough.T, allowed)
    smooth = (shapes @ mixes[:, misfits < 1]).T
    if not len(smooth):
        return lowest
    if peaks >= 3 * BROAD or lowest >= highest:
        return max(lowest, highest)
    left = [np.square(without(smooth, polynomials(axis, d))).sum(1) for d in range(highest + 1)]
    hidden = min(0.25, signal.floor / signal.energies[0] / SMOOTH**2)
    return next(d for d in range(lowest, highest + 1) if (left[d] <= 2 * left[-1] + hidden).all())


def peaks_across(signal: Subspace, axis: Floats) -> float:
    """Return how many peaks of the typical width would fit side by side into the range."""
    slopes = np.diff(without(signal.shapes[:, : signal.above_noise].T, polynomials(axis, 2)))
    found = []
    # The slope of a Gaussian peak is uncorrelated with itself at 0.6 of its full width.
    for alike in np.fft.irfft(np.abs(np.fft.rfft(slopes, 2 * len(axis))) ** 2):
        lag = 2 + int(np.argmax(alike[2 : len(axis)] <= 0))
        before, after = max(alike[lag - 1], 0), min(alike[lag], 0)
        found.append(0.6 * len(axis) / (lag - 1 + before / (before - after or 1)))
    # The strongest direction may be a background, and the weakest ones are mostly noise.
    clear = signal.energies[: len(found)] > min(10 * signal.floor, 0.99 * signal.energies[0])
    return float(np.quantile(np.array(found)[clear], 0.5, method="higher")) if clear.any() else 0
