"""The tail of the studentised range, for thousands of values at once."""

from functools import cache

import numpy as np
from scipy.special import gammaln, ndtr

from fusion import Floats

_RANGES = np.linspace(0, 50, 5001)
_NODES = np.linspace(0, 1, 129)[:, None]
_BATCH = 4096


def tail(q: Floats, groups: int, df: Floats) -> Floats:
    """Return P(Q > q), by integrating the normal range's tail over the log of the deviation."""
    parts = []
    for start in range(0, len(q), _BATCH):
        x, v = q[start : start + _BATCH], df[start : start + _BATCH]
        low, high = -20 / v - 6 / np.sqrt(v), np.minimum(7 / np.sqrt(v), 3)
        # The integrand peaks further down, the larger q is.
        log_s = low + _NODES * (high - low) - np.log1p(x**2 / (2 * v)) / 2
        s = np.exp(log_s)
        log_density = np.log(2) + v / 2 * np.log(v / 2) - gammaln(v / 2) + v * (log_s - s**2 / 2)
        integrand = np.exp(log_density + np.interp(x * s, _RANGES, _log_range_tail(groups)))
        parts.append(integrand.sum(axis=0) * (high - low) * _NODES[1])
    return np.asarray(np.minimum(np.concatenate(parts), 1))


@cache
def _log_range_tail(groups: int) -> Floats:
    """Return the log of the chance that standard normal values span more than `_RANGES`."""
    highest = _RANGES / 2 + np.arange(-8, 8, 0.25)[:, None]
    below = ndtr(highest)
    with np.errstate(divide="ignore"):
        some_far = -np.expm1((groups - 1) * np.log1p(-ndtr(highest - _RANGES) / below))
    density = groups * np.exp(-(highest**2) / 2) / np.sqrt(2 * np.pi) * below ** (groups - 1)
    return np.asarray(np.log((density * some_far).sum(axis=0) * 0.25))
