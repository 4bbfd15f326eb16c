"""Seeds a perturbation by the pixels that it changes."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray


def generator_for(pixels: NDArray[Any], seed: int) -> np.random.Generator:
    """Return a generator that depends on no name or order, and that equal arrays share.

    Channels that have one mask thus keep one, and each image gets noise of its own.
    """
    return np.random.default_rng([seed, crc32(np.ascontiguousarray(pixels).tobytes())])
