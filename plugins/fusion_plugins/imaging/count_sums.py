"""The kernel behind the weighted sums of photon counts. It is apart, as Numba is slow to import."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import summing_kernel


@summing_kernel
def sum_counts(
    sums: NDArray[np.float32], counts: NDArray[Any], weights: NDArray[np.float32]
) -> None:
    """Fill (pixels, 3) sums from (pixels, bins) counts and (3, bins) weights, in one pass."""
    for pixel in range(len(counts)):
        first = second = third = np.float32(0)
        for at in range(counts.shape[1]):
            count = np.float32(counts[pixel, at])
            first += count * weights[0, at]
            second += count * weights[1, at]
            third += count * weights[2, at]
        sums[pixel, 0], sums[pixel, 1], sums[pixel, 2] = first, second, third
