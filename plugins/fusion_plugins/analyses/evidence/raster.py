"""Paints the patches' evidence onto a grid of pixels, and saves that as an ImageJ TIFF."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fusion import Floats, Footprint, PlacedSample

MOST_VALUES = 2**25
"""The most values in a TIFF. A larger one gets coarser pixels, and says so in its calibration."""


def sample_at(footprint: Footprint, centres: Sequence[Floats]) -> tuple[tuple[slice, ...], Any]:
    """Return the part of a grid that lies in a footprint's box, and the footprint's pixels there.

    `centres` holds the places of the grid's pixels along each axis of the file.
    """
    low, high, pixels = footprint
    box = tuple(slice(*c.searchsorted(ends)) for c, *ends in zip(centres, low, high, strict=True))
    if pixels is None:
        return box, ...
    for axis, size in enumerate(pixels.shape):
        shares = (centres[axis][box[axis]] - low[axis]) / (high[axis] - low[axis])
        pixels = pixels.take((shares * size).astype(int), axis, mode="clip")
    return box, pixels


class Painting:
    """Which patches cover each pixel of a grid. A pixel under several gets their mean."""

    def __init__(self, patches: Sequence[Footprint], centres: Sequence[Floats]) -> None:
        self.areas = np.zeros([len(each) for each in centres], np.int32)
        """For each pixel, the number of its set of patches. The empty set is 0."""
        sets: list[tuple[int, ...]] = [()]
        for number, patch in enumerate(patches):
            box, inside = sample_at(patch, centres)
            under = self.areas[box][inside]
            if under.any():
                earlier, which = np.unique(under, return_inverse=True)
            else:
                earlier, which = np.zeros(1, np.int32), np.zeros((), np.intp)
            self.areas[box][inside] = len(sets) + which
            sets += [(*sets[at], number) for at in earlier]
        members = np.array([number for each in sets for number in each], int)
        self._cover = csr_array(
            (np.ones(len(members)), members, np.cumsum([0, *map(len, sets)])),
            shape=(len(sets), len(patches)),
        )

    def by_area(self, values: Floats) -> NDArray[np.float32]:
        """Turn (patches, channels) into the values that `areas` indexes. Gaps are NaN."""
        with np.errstate(invalid="ignore"):
            means = (self._cover @ np.nan_to_num(values)) / (self._cover @ ~np.isnan(values))
        return np.asarray(means, np.float32)


def paint_file(placed: PlacedSample, patches: Sequence[Footprint], channels: int) -> Painting:
    """Lay the patches on the file's own pixels or, if those are too many, on coarser ones."""
    *depth, height, width = placed.shape
    step = math.ceil(math.sqrt(math.prod(placed.shape) * channels / MOST_VALUES))
    sizes = [*depth, math.ceil(height / step), math.ceil(width / step)]
    scales = np.divide(placed.shape, sizes)
    return Painting(patches, [(np.arange(n) + 0.5) * s for n, s in zip(sizes, scales, strict=True)])


def as_tiff(
    placed: PlacedSample, painting: Painting, values: Floats, channels: Sequence[str], full: float
) -> bytes:
    """Return a calibrated hyperstack of (patches, channels) values, shown within ±`full`."""
    from tifffile import imwrite

    sizes = painting.areas.shape
    by_area, slices = painting.by_area(values).T, painting.areas.reshape(-1, *sizes[-2:])
    *dz, dy, dx = (np.divide(placed.shape, sizes) * placed.spacing).tolist()

    def planes() -> Iterator[NDArray[np.float32]]:
        return (channel.take(areas) for areas in slices for channel in by_area)

    metadata = {
        "axes": "ZCYX",
        "mode": "grayscale",
        "unit": placed.unit.replace("µ", "u"),
        "Labels": list(channels) * len(slices),
        "Ranges": (-full, full) * len(channels),
        **({"spacing": dz[0]} if dz else {}),
    }
    imwrite(
        file := BytesIO(),
        planes(),
        shape=(len(slices), len(channels), *sizes[-2:]),
        dtype=np.float32,
        imagej=True,
        resolution=(1 / dx, 1 / dy),
        metadata=metadata,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
    )
    return file.getvalue()
