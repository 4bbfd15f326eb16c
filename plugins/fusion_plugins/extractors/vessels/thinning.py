"""Thins a mask to curves one voxel wide, keeping its pieces, tunnels and cavities."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask
from fusion_plugins.compiled import kernel

Voxels = NDArray[np.uint8]
BURIED, EXPOSED = 1, 2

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


def thin(voxels: Voxels, spacing: Floats) -> Integers:
    """The skeleton of a `padded` mask, as sorted flat indices.

    The axes are peeled in turn, each at the same physical speed. A voxel goes only if another
    lies behind it, so an object of even width is not eaten from its end.
    """
    flat, (_, height, width) = voxels.flatten(), voxels.shape
    plane = height * width
    strides = [plane, width, 1]
    inside = np.flatnonzero(flat.view(bool))
    front, count = inside, _expose(flat, inside, plane, width)
    depths = spacing / 2
    axes = [axis for axis in range(3) if voxels.shape[axis] > 3]
    waiting = set(axes)
    while waiting:
        axis = min(waiting, key=lambda axis: depths[axis])
        now = depths[axis]
        depths[axis] += spacing[axis]
        waiting.remove(axis)
        for outward in (strides[axis], -strides[axis]):
            count, removed = _peel(flat, front, count, outward, plane, width)
            if removed:
                waiting = set(axes)
                np.maximum(depths, now, out=depths)
    removed = 1
    while removed:
        count, removed = _peel(flat, front, count, 0, plane, width)
    return np.sort(front[:count])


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
    flat: Voxels, front: Integers, count: int, outward: int, plane: int, width: int
) -> tuple[int, int]:
    """Remove one layer facing `outward`, or any way for 0. The front's new size, and the loss."""
    chosen = np.empty(count, np.int64)
    found = 0
    for at in front[:count]:
        if outward == 0 or (flat[at + outward] == 0 and flat[at - outward] != 0):
            near = _neighbours(flat, at, plane, width)
            if near & (near - 1) and _is_simple(near):
                chosen[found] = at
                found += 1
    removed = 0
    for at in chosen[:found]:
        near = _neighbours(flat, at, plane, width)
        if (outward != 0 or near & (near - 1)) and _is_simple(near):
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
