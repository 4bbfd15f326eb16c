"""Leaves a large image's pixels in its file, until a window of them is needed."""

import math
from collections.abc import Sequence
from typing import Any

LARGE_VALUES = 2**25
LARGE_PLANE = 2**22
CHUNK_PIXELS = 2**18
"""The fewest pixels to read at once. Smaller tiles and strips are read several at a time."""


def is_large(shape: Sequence[int], axes: Sequence[str]) -> bool:
    """Whether an image is large enough to be read lazily. `axes` has a letter for each axis."""
    plane = math.prod(size for size, axis in zip(shape, axes, strict=True) if axis in "YX")
    return plane >= LARGE_PLANE and math.prod(shape) > LARGE_VALUES


def lazily(stored: Any, chunks: Sequence[int], axes: Sequence[str]) -> Any:
    """Return a Dask array for anything that can be sliced and is stored in `chunks`."""
    import numpy as np
    from dask.array.core import from_array

    sizes, y, x = list(chunks), axes.index("Y"), axes.index("X")
    sizes[x] *= max(math.isqrt(CHUNK_PIXELS) // sizes[x], 1)
    sizes[y] *= max(CHUNK_PIXELS // (sizes[x] * sizes[y]), 1)
    blank = np.empty((0,) * len(sizes), stored.dtype)
    return from_array(stored, tuple(sizes), name=False, meta=blank)  # type: ignore[no-untyped-call]
