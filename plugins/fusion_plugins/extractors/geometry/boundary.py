"""Scans a mask's boundary once, and gathers all that the shape features need.

A cube has eight neighbouring voxel centres as its corners. Bit 4z + 2y + x of its code is set if
corner (z, y, x) is inside the mask. The mesh has a vertex in the middle of each edge that joins an
inside corner to an outside one. Places count from one voxel before the mask's box.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Integers, Mask
from fusion_plugins.imaging.compiled import kernel

Ends: TypeAlias = NDArray[np.int32]
"""The first and last vertex of each line, as (planes, lines, 2), or 0 for a line with none.

Indices and values are in half voxels.
"""
_SOLID = np.uint64(2**64 - 1)


class Boundary(NamedTuple):
    cubes: Integers
    """For each of the 256 codes, the sums of (1, z, y, x) over the boundary's cubes with
    that code.
    """
    moments: Integers
    """The sums over the voxels of the products of (1, z, y, x), in a 4 x 4 lower triangle."""
    along_x: Ends
    """The ends of the lines along x, indexed by z and y."""
    along_y: Ends
    """The ends of the lines along y, indexed by z and x."""


def boundary(mask: Mask) -> Boundary:
    """Scan a (z, y, x) mask that is not empty."""
    outline = np.asarray(mask.any(axis=0))
    filled = map(np.flatnonzero, (mask.any(axis=(1, 2)), outline.any(axis=1), outline.any(axis=0)))
    box = mask[tuple(slice(places[0], places[-1] + 1) for places in filled)]
    depth, height, width = (extent + 2 for extent in box.shape)
    padded = np.zeros((depth, height, width), np.uint8)
    padded[1:-1, 1:-1, 1:-1] = box
    found = Boundary(
        np.zeros((256, 4), np.int64),
        np.zeros((4, 4), np.int64),
        np.zeros((2 * depth, 2 * height, 2), np.int32),
        np.zeros((2 * depth, 2 * width, 2), np.int32),
    )
    words = np.zeros(width // 8 + 1, np.uint64)
    _scan(padded, words.view(np.uint8), words, *found)
    return found


@kernel
def _scan(
    voxels: NDArray[np.uint8],
    codes: NDArray[np.uint8],
    words: NDArray[np.uint64],
    cubes: Integers,
    moments: Integers,
    along_x: Ends,
    along_y: Ends,
) -> None:
    """Fill the fields of a `Boundary` from the padded mask `voxels`.

    `codes` is working space for one row of cubes. `words` is the same memory, by which eight cubes
    are skipped at a time.
    """
    depth, height, width = voxels.shape
    for z in range(depth - 1):
        for y in range(height - 1):
            a, b, c, d = voxels[z, y], voxels[z, y + 1], voxels[z + 1, y], voxels[z + 1, y + 1]
            for x in range(width - 1):
                left = a[x] | b[x] << 2 | c[x] << 4 | d[x] << 6
                right = a[x + 1] | b[x + 1] << 2 | c[x + 1] << 4 | d[x + 1] << 6
                codes[x] = left | right << 1
            count = first = second = 0
            for word in range(len(words)):
                if words[word] == 0 or words[word] == _SOLID:
                    continue
                for x in range(8 * word, 8 * word + 8):
                    code = int(codes[x])
                    if code == 0 or code == 255:
                        continue
                    cubes[code, 0] += 1
                    cubes[code, 1] += z
                    cubes[code, 2] += y
                    cubes[code, 3] += x
                    # Each cube records the three edges at its corner (0, 0, 0).
                    inside = code & 1
                    if inside != code >> 4 & 1:
                        _note(along_x, along_y, 2 * z + 1, 2 * y, 2 * x)
                    if inside != code >> 2 & 1:
                        _note(along_x, along_y, 2 * z, 2 * y + 1, 2 * x)
                    if inside != code >> 1 & 1:
                        _note(along_x, along_y, 2 * z, 2 * y, 2 * x + 1)
                        # A run's sum is the sum up to its end, less the sum before its start.
                        signed = x if inside else -x
                        count += signed
                        first += signed * (x + 1) // 2
                        second += signed * (x + 1) * (2 * x + 1) // 6
            factors = (1, z, y)
            for i in range(3):
                for j in range(i + 1):
                    moments[i, j] += factors[i] * factors[j] * count
                moments[3, i] += factors[i] * first
            moments[3, 3] += second


@kernel
def _note(along_x: Ends, along_y: Ends, z: int, y: int, x: int) -> None:
    """Record a vertex. Those of any one line arrive in order."""
    along_x[z, y, 0] = along_x[z, y, 0] or x
    along_x[z, y, 1] = x
    along_y[z, x, 0] = along_y[z, x, 0] or y
    along_y[z, x, 1] = y
