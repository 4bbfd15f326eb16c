"""Finds the bins of a decay that recorded photons in full."""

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
