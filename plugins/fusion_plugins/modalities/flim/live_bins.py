"""Finds the bins of a decay that recorded photons in full, and the direction of time."""

import numpy as np

from fusion import Floats

NEIGHBOURS = 4
ENOUGH = 25
"""A fall from a lower level than this many photons in a bin may be chance."""


def find_live_bins(decay: Floats) -> slice:
    """Return the bins between the dead ones at either end, which timing electronics often have."""
    lit = np.flatnonzero(decay > 0)
    first, last = int(lit[0]), int(lit[-1]) + 1
    start = max(first, _count_dead(decay, first))
    stop = min(last, len(decay) - _count_dead(decay[::-1], len(decay) - last, is_end=True))
    return slice(start, stop) if stop - start >= 2 * NEIGHBOURS else slice(0, len(decay))


def runs_backwards(decay: Floats) -> bool:
    """Tell whether a decay has many photons before its peak, and far fewer after it."""
    excess, reach = np.roll(decay - np.quantile(decay, 0.05), -decay.argmax()), len(decay) // 4
    before, after = excess[-reach:-1].sum(), excess[2 : reach + 1].sum()
    return bool(before > max(3 * after, 0.2 * excess.sum(), 10 * np.sqrt(decay.sum())))


def _count_dead(decay: Floats, empty: int, is_end: bool = False) -> int:
    """Count the bins before a step up to a level stretch, and those that the step cuts short.

    The pulse is a step too, but to the peak, and not to a level that is well below it.
    """
    peak = decay.max()
    for step in range(max(1, empty), min(empty + len(decay) // 4, len(decay) - 2 * NEIGHBOURS)):
        level = decay[step + 2 : step + 2 + NEIGHBOURS]
        low, high = level.min(), level.max()
        is_level = low >= ENOUGH and high < 1.5 * low and (is_end or high < 0.5 * peak)
        if is_level and decay[:step].max() < 0.3 * low <= decay[step]:
            return step + 2
    return 0
