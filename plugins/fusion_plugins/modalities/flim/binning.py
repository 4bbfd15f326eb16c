"""Pools each pixel with its neighbours until they have enough photons."""

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import kernel

UNLIKE = 12.0
"""Two phasors differ if their squared distance is this many times what noise would give."""


@kernel
def pool(
    sums: NDArray[np.float32], inside: NDArray[np.bool_], enough: float, reach: int
) -> NDArray[np.float32]:
    """Add rings of neighbours to each pixel, until it has `enough` photons or `reach` rings.

    `sums` is (y, x, sums), and starts with the photons, and their sums of the cosine and the sine
    of the arrival time. A neighbour whose phasor clearly differs is passed over, so that edges stay
    sharp. So is one on the other side of the border of `inside`.
    """
    height, width, count = sums.shape
    pooled = sums.copy()
    for y in range(height):
        for x in range(width):
            own = sums[y, x, 0]
            for ring in range(1, reach + 1):
                if pooled[y, x, 0] >= enough:
                    break
                for row in range(max(y - ring, 0), min(y + ring + 1, height)):
                    step = 1 if abs(row - y) == ring else 2 * ring
                    for column in range(x - ring, min(x + ring + 1, width), step):
                        if column < 0 or inside[row, column] != inside[y, x]:
                            continue
                        other = sums[row, column, 0]
                        if own > 0 and other > 0:
                            g = sums[y, x, 1] / own - sums[row, column, 1] / other
                            s = sums[y, x, 2] / own - sums[row, column, 2] / other
                            cosines = sums[y, x, 1] + sums[row, column, 1]
                            sines = sums[y, x, 2] + sums[row, column, 2]
                            error = 1 / own + 1 / other
                            # The variance per photon, with a margin where it rests on few.
                            variance = 1 - (cosines**2 + sines**2) / (own + other) ** 2 + 5 * error
                            if g * g + s * s > UNLIKE * variance * error:
                                continue
                        for each in range(count):
                            pooled[y, x, each] += sums[row, column, each]
    return pooled
