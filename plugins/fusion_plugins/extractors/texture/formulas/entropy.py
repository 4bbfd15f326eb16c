"""Computes entropy from counts."""

import math

import numpy as np

from fusion import Floats
from fusion_plugins.imaging.compiled import kernel

_LOG2 = np.array([math.log2(max(count, 1)) for count in range(2048)])


@kernel
def log2_count(count: float) -> float:
    """Return the base-2 logarithm of a whole number, or 0 for 0."""
    return _LOG2[np.uint32(count)] if count < len(_LOG2) else math.log2(count)


@kernel
def entropy(counts: Floats, total: float) -> float:
    """Return the entropy in bits of whole counts that add up to `total`."""
    bits, weighted = log2_count(total), 0.0
    for index in range(len(counts)):
        weighted += counts[index] * (bits - log2_count(counts[index]))
    return weighted / total
