"""Hashes an image's pixels, so that copies are found whatever their bit depth or windows."""

from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.windows import Window

PIXELS_AT_ONCE = 2**15
"""So many pixels stay in the processor's cache while they are hashed."""


def pixel_digest(pixels: np.ndarray) -> str:
    """Return a hash of the pixels' values, or "" for a blank image.

    A copy that was saved with another bit depth has the same hash.
    """
    if not (pixels.size and (pixels != pixels.flat[0]).any()):
        return ""
    for narrower in (np.int32, np.float32):
        if pixels.dtype.kind == "f" and pixels.dtype != narrower:
            with np.errstate(over="ignore", invalid="ignore"):
                copy = pixels.astype(narrower)
            pixels = copy if np.array_equal(copy, pixels) else pixels
    if pixels.dtype.kind in "iu" and pixels.dtype != np.uint8:
        low, high = int(pixels.min()), int(pixels.max())
        pixels = pixels.astype(
            np.min_scalar_type(high if low >= 0 else min(low, -high - 1)), copy=False
        )
    digest = sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


class Fingerprint:
    """A hash of an image that is built up window by window.

    Each row of pixels is summed with a fixed random weight for each column, modulo 2**64.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape
        self._weights = np.random.default_rng(0).integers(2**64, size=shape[-1], dtype=np.uint64)
        self._sums = np.zeros(shape[:-1], np.uint64)
        self._extremes: set[int] = set()

    def add(self, window: Window, pixels: NDArray[Any]) -> None:
        sums, weights = self._sums[..., window[0]], self._weights[window[1]]
        step = max(PIXELS_AT_ONCE * len(pixels) // pixels.size, 1)
        for part in (slice(start, start + step) for start in range(0, len(pixels), step)):
            # Adding 0 turns -0 into 0.
            bits = np.add(pixels[part], 0.0, dtype=float).view(np.uint64)
            if len(self._extremes) < 2:
                self._extremes |= {int(bits.min()), int(bits.max())}
            bits ^= bits >> np.uint64(32)  # Whole numbers differ only in their high bits.
            sums[part] += np.einsum("...x,x->...", bits, weights)

    @property
    def digest(self) -> str:
        """The hash, or "" if the image is blank."""
        content = repr(self._shape).encode() + self._sums.tobytes()
        return sha256(content).hexdigest() if len(self._extremes) > 1 else ""
