"""Says what a filter reads beyond the edge of an image."""

from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from fusion import Integers
from fusion_plugins.imaging.compiled import frozen

Padding: TypeAlias = Literal["mirror", "nearest", "periodic", "zero"]

NUMPY_MODES: dict[Padding, Literal["symmetric", "edge", "wrap", "constant"]] = {
    "mirror": "symmetric",
    "nearest": "edge",
    "periodic": "wrap",
    "zero": "constant",
}


@lru_cache(maxsize=256)
def padded_indices(length: int, reach: int, padding: Padding) -> Integers:
    """Return the pixel that stands at each place of a padded axis, or -1 where a zero does.

    >>> padded_indices(3, 2, "mirror").tolist()
    [1, 0, 0, 1, 2, 2, 1]
    """
    places = np.arange(-reach, length + reach)
    if padding == "zero":
        places[(places < 0) | (places >= length)] = -1
    elif padding == "nearest":
        places = places.clip(0, length - 1)
    elif padding == "periodic":
        places %= length
    else:
        places %= 2 * length
        places = np.minimum(places, 2 * length - 1 - places)
    return frozen(places)
