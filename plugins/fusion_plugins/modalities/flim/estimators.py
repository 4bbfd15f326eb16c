"""Chooses weights for the bins, so that a pixel's weighted sums are what is to be measured.

A sum of counts has the same expectation per photon however few the photons are. So a dim pixel is
noisier than a bright one, but not biased, as a fit to its decay would be.
"""

import numpy as np

from fusion import Floats
from fusion_plugins.modalities.flim.decay_model import semicircle
from fusion_plugins.modalities.flim.global_fit import GlobalFit, variance_of

NEARBY = np.exp(np.linspace(-0.5, 0.5, 7))
"""A pixel's lifetimes are expected within these factors of those of the summed decay."""
RARE = 1e-3
"""The weight of any other lifetime, for objects that are too small to show in the summed decay."""
PRECISION = 1e5
"""Noise is traded against error as it would best be for this many photons."""
FREE_OR_BOUND = 1.0
"""The lifetime in ns that divides short from long, where the summed decay has only one."""


def weights_for(fit: GlobalFit, period: float) -> Floats:
    """Return weights of shape (5, bins), which are 0 in the dead bins.

    The sums are the photons of a whole period without background, those times g and times s at the
    frequency of `period`, the amplitude, and the amplitude of the long lifetimes. An amplitude is
    photons over lifetime.
    """
    present = fit.photons >= 1e-6 * fit.photons.max()
    fitted, shares = fit.lifetimes[present], (fit.photons[present] + 1) / (fit.photons.sum() + 1)
    near, others = np.outer(fitted, NEARBY).ravel(), np.geomspace(0.25, 8, 24)
    lifetimes = np.concatenate([fitted, near, others])
    spread = np.repeat(np.minimum(1, 5 * shares) ** 2, len(NEARBY)) / len(NEARBY)
    variances = np.concatenate([np.full(len(fitted), 10), spread, np.full(24, RARE / 24)])

    short, long = _two_lifetimes(fitted, shares / fitted)
    if short < long:
        # The two lifetimes are held for all pixels, or the fraction would be mostly noise.
        is_long = (np.concatenate([fitted, near, others.clip(short, long)]) - short) / (
            long - short
        )
    else:
        is_long = np.full(len(lifetimes), float(long > FREE_OR_BOUND))
    rates = 1 / lifetimes
    wanted = np.array([np.ones_like(rates), *semicircle(lifetimes, period), rates, is_long * rates])

    # The background is one more component, of which nothing is wanted.
    bins, total = fit.instrument.bins, fit.decay.sum()
    shapes = np.vstack([fit.instrument.decays(lifetimes), np.full(bins, 1 / bins)])[:, fit.live]
    variances = np.append(variances, (20 * fit.background * bins / total + 0.01) ** 2)
    wanted = np.column_stack([wanted, np.zeros(len(wanted))])

    noise = (variance_of(fit.decay, fit.instrument)[fit.live] / total + 0.02 / bins) / PRECISION
    system = (shapes / noise) @ shapes.T + np.diag(1 / variances)
    weights = np.zeros((len(wanted), bins))
    weights[:, fit.live] = wanted @ np.linalg.solve(system, shapes / noise)
    return weights


def _two_lifetimes(lifetimes: Floats, amplitudes: Floats) -> tuple[float, float]:
    """Return the short and the long lifetime that stand for any number, as in a fit of two.

    They keep the mean, the variance and the skewness of the lifetimes.
    """
    mean = float(np.average(lifetimes, weights=amplitudes))
    variance, third = (np.average((lifetimes - mean) ** n, weights=amplitudes) for n in (2, 3))
    if variance < (0.01 * mean) ** 2:
        return mean, mean
    middle = third / variance / 2
    half = np.sqrt(middle**2 + variance)
    return mean + middle - half, mean + middle + half
