"""Tells on what scale an image's values were saved, from evidence that dimness cannot give.

A low maximum is no such evidence, since a dim specimen has one too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDENED = {257: "8-bit times 257", 256: "8-bit times 256", 64: "10-bit times 64"}
"""The factors that tell a former depth. Others do not: 16 may be 8 bits in 12, or 12 in 16."""
NARROWED = {255: "8-bit over 255", 4095: "12-bit over 4095"}
"""The divisors by which programs bring whole numbers between 0 and 1."""
FEWEST_LEVELS = 8
"""Fewer distinct values may share a factor by chance, and are too few to show clipping."""
FEWEST_CLIPPED = 5
ODDS_OF_A_STEP = 1e6
"""A common step counts if the odds against its arising by chance are this long."""


def depth_in_use(levels: NDArray[Any], stated_bits: int | None = None) -> str:
    """Name the scale of a band from its sorted distinct values, or return "" if they are too few.

    `stated_bits` is the depth that the file's header gives, if any.
    """
    kind, bits = levels.dtype.kind, 8 * levels.dtype.itemsize
    if kind == "b":
        return "1-bit"
    if len(levels) < FEWEST_LEVELS:
        return "8-bit" if bits == 8 else ""
    step = _step(levels)
    if step > 1 and (len(levels) - 3) * np.log(step) >= np.log(ODDS_OF_A_STEP):
        return WIDENED.get(step, f"steps of {step}")
    if bits == 8:
        return "8-bit"
    if kind != "f":
        return f"{stated_bits or bits}-bit" if step == 1 else ""
    for divisor, name in NARROWED.items() if levels[0] >= 0 and levels[-1] <= 1 else ():
        counts = levels.astype(float) * divisor
        if np.abs(counts - np.rint(counts)).max() < 1e-3:
            return name
    return f"{stated_bits}-bit" if stated_bits else "floating point"


def _step(levels: NDArray[Any]) -> int:
    """Return the power of two, or 257, that the values were stretched by before any offset, or 1.

    The lowest and the highest are left out, since padding and clipping need not keep to it.
    """
    gaps = np.diff(levels[1:-1].astype(float))
    # Large floating-point numbers are evenly spaced merely for want of digits.
    if levels.dtype.kind == "f" and not np.spacing(np.abs(levels).max()) < 1:
        return 1
    step = 1 if (gaps % 1).any() else int(np.gcd.reduce(gaps.astype(np.int64)))
    return step if step in WIDENED or step.bit_count() == 1 else 1


def is_clipped(levels: NDArray[Any], counts: NDArray[Any]) -> bool:
    """Whether pixels pile up at the highest value, and others run up to it without a gap."""
    if len(levels) < 2 * FEWEST_LEVELS or counts[-1] < max(FEWEST_CLIPPED, 3 * counts[-4:-1].max()):
        return False
    lowest, below, highest = levels[[0, -2, -1]].astype(float)
    return bool(highest - below < 0.05 * (highest - lowest))
