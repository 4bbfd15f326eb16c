"""Models a pixel as a weighted sum of the four neighbours that come before it, plus noise."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.extractors.texture.levels.crop import Crop
from fusion_plugins.imaging.compiled import kernel

NAMES = ("Teta1", "Teta2", "Teta3", "Teta4", "Sigma")
_DEPENDENT = 1e-10
"""A neighbour adds nothing if the ones before it leave less than this share of its variance."""


def autoregression(box: Crop, mean: float) -> Floats:
    """Fit the weights of the left, upper left, upper and upper right neighbour, and the noise.

    The fit is by least squares. All five values are NaN unless the region determines the weights
    and leaves a residual to measure.
    """
    fitted, scale = np.full(len(NAMES), np.nan), box.high - box.low
    if scale:
        products = np.zeros((5, 5))
        count = _add_products(box.pixels, box.mask, mean, scale, products)
        if count > 4 and _solve(products, fitted):
            fitted[4] = scale * math.sqrt(max(products[4, 4], 0) / count)
    return fitted


@kernel
def _add_products(
    pixels: NDArray[np.floating[Any]],
    mask: NDArray[np.uint8],
    mean: float,
    scale: float,
    products: Floats,
) -> int:
    """Sum the products among each pixel and its four neighbours, and return how many were used.

    A pixel is used only if all five lie inside the mask.
    """
    depth, height, width = mask.shape
    count = 0
    for z in range(depth):
        for y in range(1, height):
            row, above = pixels[z, y], pixels[z, y - 1]
            inside, over = mask[z, y], mask[z, y - 1]
            for x in range(width - 2):
                if inside[x] and over[x] and over[x + 1] and over[x + 2] and inside[x + 1]:
                    count += 1
                    terms = (
                        (row[x] - mean) / scale,
                        (above[x] - mean) / scale,
                        (above[x + 1] - mean) / scale,
                        (above[x + 2] - mean) / scale,
                        (row[x + 1] - mean) / scale,
                    )
                    for i in range(5):
                        for j in range(5):
                            products[i, j] += terms[i] * terms[j]
    return count


@kernel
def _solve(products: Floats, weights: Floats) -> bool:
    """Solve for `weights` by Gauss-Jordan elimination, and return whether they are determined.

    The residual sum of squares is left in the last cell of `products`.
    """
    least = _DEPENDENT * (products[0, 0] + products[1, 1] + products[2, 2] + products[3, 3])
    for pivot in range(4):
        if products[pivot, pivot] <= least:
            return False
        for i in range(5):
            if i != pivot:
                factor = products[i, pivot] / products[pivot, pivot]
                for j in range(5):
                    products[i, j] -= factor * products[pivot, j]
    for i in range(4):
        weights[i] = products[i, 4] / products[i, i]
    return True
