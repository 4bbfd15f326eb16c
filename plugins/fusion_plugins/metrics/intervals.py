"""The 95% limits that a cohort's size puts on a score."""

import numpy as np

from fusion import Floats

Z = 1.959963984540054
"""The normal distribution's 97.5th percentile."""


def wilson(shares: Floats, trials: Floats | float) -> tuple[Floats, Floats]:
    """Return Wilson's score interval for proportions of `trials`."""
    return _wilson_low(shares, trials), 1 - _wilson_low(1 - shares, trials)


def newcombe(areas: Floats, positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Return Newcombe's score interval for AUCs (method 5 of doi:10.1002/sim.2324).

    The variance is Hanley and McNeil's, with both sizes in its numerator replaced by their
    mean. That is the variance of a proportion whose number of trials depends weakly on the
    AUC, so each limit is the fixed point of Wilson's. Ten rounds reach it within 1e-6.
    """
    pairs, others = positives * negatives, (positives + negatives) / 2 - 1
    low = observed = np.stack([areas, 1 - areas])
    for _ in range(10):
        inflation = 1 + others * ((1 - low) / (2 - low) + low / (1 + low))
        low = _wilson_low(observed, pairs / inflation)
    return low[0], 1 - low[1]


def fisher(correlations: Floats, subjects: int) -> tuple[Floats, Floats]:
    """Return Fisher's interval for Pearson correlations of more than three subjects."""
    # The addition formula of tanh stays finite at 1 and -1, where arctanh does not.
    step = float(np.tanh(Z / np.sqrt(subjects - 3)))
    return (
        (correlations - step) / (1 - correlations * step),
        (correlations + step) / (1 + correlations * step),
    )


def _wilson_low(shares: Floats, trials: Floats | float) -> Floats:
    # This form of the root has no subtraction, so a share of 0 gives exactly 0.
    half = Z * Z / 2 / trials
    spread = np.sqrt(half * (half + 2 * np.maximum(shares * (1 - shares), 0)))
    low: Floats = shares * shares / (shares + half + spread)
    return low
