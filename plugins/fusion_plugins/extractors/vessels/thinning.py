"""Thins a mask to curves one voxel wide, keeping its pieces, tunnels and cavities."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask
from fusion_plugins.compiled import kernel

Voxels = NDArray[np.uint8]
Depths = NDArray[np.float32]
BURIED, EXPOSED = 1, 2
STEEP = 0.5
OFF = 0.5

# Sets within a 3 x 3 x 3 neighbourhood, as the bits 9 z + 3 y + x.
_PLACES = np.indices((3, 3, 3)).reshape(3, -1)
_BITS, _STEPS = 1 << np.arange(27, dtype=np.int64), abs(_PLACES - 1).sum(axis=0)
AROUND, FACES = int(_BITS[_STEPS > 0].sum()), int(_BITS[_STEPS == 1].sum())
FACES_AND_EDGES = FACES | int(_BITS[_STEPS == 2].sum())
LOW_Y, LOW_X = (int(_BITS[axis < 2].sum()) for axis in _PLACES[1:])


def padded(mask: Mask) -> Voxels:
    """As (z, y, x) bytes, with a margin of one empty voxel."""
    volume = mask.reshape((-1, *mask.shape[-2:]))
    voxels = np.zeros([length + 2 for length in volume.shape], np.uint8)
    voxels[1:-1, 1:-1, 1:-1] = volume
    return voxels


def thin(voxels: Voxels, spacing: Floats) -> tuple[Integers, Floats]:
    """The skeleton of a `padded` mask as sorted flat indices, and its distances to the wall.

    Voxels go in the order of their physical depth, from each side in turn. One goes only if
    another lies behind it, so an object of even width is not eaten from its end.
    """
    flat, (_, height, width) = voxels.flatten(), voxels.shape
    plane = height * width
    strides = [1, width, plane][: 2 if len(voxels) == 3 else 3]
    front = np.flatnonzero(flat.view(bool))
    depths = np.zeros(len(flat), np.float32)
    for stride, size in zip(strides, spacing[::-1], strict=False):
        depths[front] = _nearest(depths, flat, front, stride, size)
    deepest = float(depths[front].max(initial=0)) ** 0.5
    count = _expose(flat, front, plane, width)
    level, step = 0.0, spacing.min()
    for sides in ([sign * stride for stride in strides for sign in (1, -1)], [0]):
        removed = 1
        while removed or level < deepest:
            level, removed = level + step, 0
            for outward in sides:
                count, lost = _peel(flat, depths, front, count, outward, level**2, spacing, plane, width)
                removed += lost
    skeleton = np.sort(front[:count])
    return skeleton, np.sqrt(depths[skeleton], dtype=float)


@kernel
def _nearest(depths: Depths, flat: Voxels, inside: Integers, stride: int, size: float) -> Depths:
    """One axis of a distance transform, x first: squared, to the side of the nearest empty voxel."""
    found = np.empty(len(inside), np.float32)
    for number, at in enumerate(inside):
        best = np.inf if stride == 1 else float(depths[at])
        for steps in range(1, len(flat)):
            square = ((steps - OFF) * size) ** 2
            if square >= best:
                break
            one, other = at - steps * stride, at + steps * stride
            if flat[one] == 0 or flat[other] == 0:
                best = square
            elif stride != 1:
                best = min(best, square + min(depths[one], depths[other]))
        found[number] = best
    return found


@kernel
def _expose(flat: Voxels, inside: Integers, plane: int, width: int) -> int:
    """Move the voxels that have an open face to the start of `inside`, and count them."""
    count = 0
    for at in inside:
        covered = flat[at - 1] and flat[at + 1] and flat[at - width] and flat[at + width]
        if not (covered and (len(flat) == 3 * plane or (flat[at - plane] and flat[at + plane]))):
            flat[at] = EXPOSED
            inside[count] = at
            count += 1
    return count


@kernel
def _peel(
    flat: Voxels, depths: Depths, front: Integers, count: int, outward: int, level: float, spacing: Floats, plane: int, width: int
) -> tuple[int, int]:
    """Remove one layer facing `outward`, or any way for 0. The front's new size, and the loss."""
    chosen = np.empty((count, 2), np.int64)
    found = 0
    for at in front[:count]:
        facing = outward == 0 or (flat[at + outward] == 0 and flat[at - outward] != 0)
        if facing and depths[at] <= level:
            near = _neighbours(flat, at, plane, width)
            if _is_simple(near) and (near & (near - 1) or _is_steep(depths, at, near, spacing, plane, width)):
                chosen[found, 0], chosen[found, 1] = at, near
                found += 1
    removed = 0
    for number in range(found):
        at = chosen[number, 0]
        near = _neighbours(flat, at, plane, width)
        if near == chosen[number, 1] or (outward != 0 and _is_simple(near)):
            flat[at] = 0
            removed += 1
            for step in (1, -1, width, -width, plane, -plane):
                if flat[at + step] == BURIED:
                    flat[at + step] = EXPOSED
                    front[count] = at + step
                    count += 1
    kept = 0
    for at in front[:count]:
        front[kept] = at
        kept += flat[at] != 0
    return kept, removed


@kernel
def _is_steep(depths: Depths, at: int, near: int, spacing: Floats, plane: int, width: int) -> bool:
    """Whether a tip's one neighbour is so much deeper that it points at the wall."""
    bit = int(math.log2(near) + 0.5)
    z, y, x = bit // 9 - 1, bit // 3 % 3 - 1, bit % 3 - 1
    rise = math.sqrt(depths[at + z * plane + y * width + x]) - math.sqrt(depths[at])
    run = math.sqrt((z * spacing[0]) ** 2 + (y * spacing[1]) ** 2 + (x * spacing[2]) ** 2)
    return rise > STEEP * run


@kernel
def _neighbours(flat: Voxels, at: int, plane: int, width: int) -> int:
    near = 0
    for z in range(3):
        for y in range(3):
            row = at + (z - 1) * plane + (y - 1) * width - 1
            for x in range(3):
                near |= np.int64(flat[np.uint64(row + x)] != 0) << (9 * z + 3 * y + x)
    return near & AROUND


@kernel
def _is_simple(near: int) -> bool:
    """Whether the centre touches one piece of the mask (26-connected) and one of the rest (6)."""
    open_faces = ~near & FACES
    if near == 0 or open_faces == 0:
        return False
    piece, before = near & -near, 0
    while piece != before and piece != near:
        before = piece
        piece |= (piece & LOW_X) << 1 | (piece >> 1) & LOW_X
        piece |= (piece & LOW_Y) << 3 | (piece >> 3) & LOW_Y
        piece = (piece | piece << 9 | piece >> 9) & near
    if piece != near:
        return False
    piece, before = open_faces & -open_faces, 0
    while piece != before and open_faces & ~piece:
        before = piece
        sideways = (piece & LOW_X) << 1 | (piece >> 1) & LOW_X
        sideways |= (piece & LOW_Y) << 3 | (piece >> 3) & LOW_Y
        piece = (piece | sideways | piece << 9 | piece >> 9) & ~near & FACES_AND_EDGES
    return open_faces & ~piece == 0
