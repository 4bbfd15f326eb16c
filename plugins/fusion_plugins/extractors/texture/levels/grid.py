"""Holds grey levels in one flat, padded array, where a neighbour is a fixed shift away."""

from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, Integers
from fusion_plugins.extractors.texture.levels.lanes import LANES, filled_blocks
from fusion_plugins.imaging.compiled import ZERO, frozen, kernel

Cells: TypeAlias = NDArray[np.uint16]
Places: TypeAlias = NDArray[np.uint32]
"""Indices of cells."""
Offsets: TypeAlias = tuple[tuple[int, int, int], ...]
"""Steps of (z, y, x) pixels."""


class Layout(NamedTuple):
    """Where a box's pixels lie in the flat array: (z, y, x) at `margin + z * plane + y *
    row + x`.
    """

    shape: tuple[int, ...]
    reach: int
    plane: int
    row: int
    margin: int
    """The number of empty cells before the first pixel, and after the last."""
    size: int

    @property
    def numbers(self) -> tuple[int, ...]:
        """The depth, height, width, `margin`, `plane`, `row` and `size`, as a tuple for kernels."""
        return *self.shape, self.margin, self.plane, self.row, self.size


class Grid(NamedTuple):
    """A quantised region. Shifts from a pixel stay inside `cells`, so kernels check no bounds."""

    cells: Cells
    """The grey levels: 1 to `levels` inside the mask, and 0 outside it and in the padding."""
    levels: int
    layout: Layout


@lru_cache(256)
def layout(shape: tuple[int, ...], reach: int) -> Layout:
    """Return the layout of a (z, y, x) box, with one gap between each row or plane and the next."""
    depth, height, width = shape
    gap_z, gap_y, gap_x = (min(reach, extent - 1) for extent in shape)
    row = width + gap_x
    plane = (height + gap_y) * row
    margin = gap_z * plane + gap_y * row + gap_x
    filled = (depth - 1) * plane + (height - 1) * row + width
    if reach:  # Kernels read whole blocks of cells.
        filled += -filled % LANES
    if filled + 2 * margin >= 2**31:
        raise InputError(
            f"A region of {depth} x {height} x {width} pixels is too large for texture features. "
            "Cut it into patches, or resample it."
        )
    return Layout(shape, reach, plane, row, margin, filled + 2 * margin)


@lru_cache(256)
def shifts(places: Layout, offsets: Offsets) -> Integers:
    """Return each offset as a number of cells, or 0 if the box is too small to hold such a pair."""
    found = np.zeros(len(offsets), np.int64)
    for index, (z, y, x) in enumerate(offsets):
        if max(abs(z), abs(y), abs(x)) > places.reach:
            raise ValueError(f"The offset {(z, y, x)} exceeds the grid's reach of {places.reach}.")
        if all(abs(step) < extent for step, extent in zip((z, y, x), places.shape, strict=True)):
            found[index] = z * places.plane + y * places.row + x
    return frozen(found)


@kernel
def inside(cells: Cells) -> Places:
    """Return the indices of the cells that hold a pixel of the region, in order."""
    places, count = np.empty(len(cells), np.uint32), np.uint64(0)
    ragged = len(cells) % LANES
    for start in filled_blocks(cells[: len(cells) - ragged], ZERO):
        for lane in range(LANES):
            places[count] = start + lane
            count += np.uint64(cells[np.uint64(start + lane)] != 0)
    for place in range(len(cells) - ragged, len(cells)):
        places[count] = place
        count += np.uint64(cells[place] != 0)
    return places[: np.int64(count)]


@cache
def directions(ndim: int, distance: int = 1) -> Offsets:
    """Return one offset from each opposite pair of neighbours: 4 in 2D, and 13 in 3D.

    A diagonal goes `distance` pixels along each of its axes.
    """
    steps = product((-distance, 0, distance), repeat=3)
    return tuple((z, y, x) for z, y, x in steps if (z, y, x) > (0, 0, 0) and (ndim == 3 or z == 0))
