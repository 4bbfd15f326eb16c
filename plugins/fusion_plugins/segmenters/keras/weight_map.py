"""Extra weight on the background between objects that nearly touch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Mask

NEGLIGIBLE = 1e-7
"""Added to the base weight of 1, it is lost in float32."""


def separate_objects(mask: Mask, numbers: NDArray[Any]) -> Mask:
    """Return the mask with a line of background wherever two numbered objects touch.

    Objects that meet only at a corner count as touching.
    """
    numbers = np.where(mask, numbers, 0)
    return np.asarray(mask & (ndimage.maximum_filter(numbers, 3) == numbers))


def weight_map(mask: Mask, amplitude: float = 100, sigma: float = 5) -> NDArray[np.float32]:
    """1 + amplitude * exp(-(d1 + d2)^2 / (2 sigma^2)) on the background, and 1 on the objects.

    d1 and d2 are the distances to the two nearest 8-connected objects (arXiv:1505.04597). Each
    object's distances are taken only as far out as they can change a weight.
    """
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    if count < 2 or amplitude <= NEGLIGIBLE:
        return np.ones(mask.shape, np.float32)
    margin = int(sigma * np.sqrt(2 * np.log(amplitude / NEGLIGIBLE)))
    nearest, second = np.full((2, *mask.shape), np.inf, np.float32)
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        near = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in box)
        distance = ndimage.distance_transform_edt(labels[near] != label).astype(np.float32)
        np.minimum(second[near], np.maximum(nearest[near], distance), out=second[near])
        np.minimum(nearest[near], distance, out=nearest[near])
    extra = amplitude * np.exp(-0.5 * ((nearest + second) / sigma) ** 2)
    return np.asarray(1 + extra * ~mask, np.float32)
