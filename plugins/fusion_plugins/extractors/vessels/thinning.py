"""Thins a mask to curves one voxel wide, keeping its pieces, tunnels and cavities."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask
from fusion_plugins.imaging.compiled import kernel

Voxels = NDArray[np.uint8]
Depths = NDArray[np.float32]
NEEDED = 3
"""Marks a voxel that cannot be removed until a neighbour is. Its lowest bit is the mask."""
STEEP = 0.3
"""A tip points at the wall, and is eroded, if the depth behind it rises faster than this."""

# Sets within a 3 x 3 x 3 neighbourhood, as the bits 9 z + 3 y + x.
_PLACES = np.indices((3, 3, 3)).reshape(3, -1)
_BITS, _STEPS = 1 << np.arange(27, dtype=np.int64), abs(_PLACES - 1).sum(axis=0)
AROUND, FACES = int(_BITS[_STEPS > 0].sum()), int(_BITS[_STEPS == 1].sum())
FACES_AND_EDGES = FACES | int(_BITS[_STEPS == 2].sum())
LOW_Y, LOW_X = (int(_BITS[axis < 2].sum()) for axis in _PLACES[1:])


def pad_mask(mask: Mask) -> Voxels:
    """Return the mask as (z, y, x) bytes, with a margin of one empty voxel."""
    volume = mask.reshape((-1, *mask.shape[-2:]))
    voxels = np.zeros([length + 2 for length in volume.shape], np.uint8)
    voxels[1:-1, 1:-1, 1:-1] = volume
    return voxels


def thin(voxels: Voxels, spacing: Floats) -> tuple[Integers, Floats]:
    """Return the skeleton of a padded mask as sorted flat indices, and its distances to the wall.

    Voxels are removed in the order of their physical depth, from each side in turn. One is removed
    only if another lies behind it, so an object of even width is not eaten from its end.
    """
    flat, (_, height, width) = voxels.flatten(), voxels.shape
    plane = height * width
    strides = [1, width, plane][: 2 if len(voxels) == 3 else 3]
    queue = np.flatnonzero(flat.view(bool))
    depths, squares = np.zeros(len(flat), np.float32), np.zeros(0, np.float32)
    for stride, size in zip(strides, spacing[::-1], strict=False):
        depths[queue] = squares = _nearest(depths, flat, queue, stride, size)
    levels = np.ceil(np.sqrt(squares) / spacing.min() - 1e-3).clip(max=2**16 - 1).astype(np.uint16)
    queue = queue[np.argsort(levels, kind="stable")]
    stops = np.bincount(levels).cumsum()
    start = 0
    sides = [sign * stride for stride in strides for sign in (1, -1)]
    for stop in stops:
        for outward in (*sides, 0):
            start += _peel(flat, depths, queue[start:stop], outward, spacing, plane, width)
    for last in (sides, [0]):
        before = -1
        while start != before:
            before = start
            for outward in last:
                start += _peel(flat, depths, queue[start:], outward, spacing, plane, width)
    skeleton = np.sort(queue[start:])
    return skeleton, np.sqrt(depths[skeleton], dtype=float)


def trim_dim_voxels(volume: Mask, signal: Depths, spacing: Floats, share: float) -> Mask:
    """Remove the voxels whose `signal` is under `share` of the highest in their cross-section.

    A voxel stays if removing it would change the volume's pieces or loops.
    """
    voxels = pad_mask(volume)
    flat, (_, height, width) = voxels.ravel(), voxels.shape
    inside, values = np.flatnonzero(flat.view(bool)), signal[volume]
    line = thin(voxels, spacing)[0]
    section = _sections(flat.copy(), line, height * width, width)[inside]
    # The last entry is for voxels that are attached only by an edge or a corner.
    crests = np.zeros(len(line) + 1, values.dtype)
    np.maximum.at(crests, section, values)
    _pare(flat, inside[values < share * crests[section]], height * width, width)
    return voxels[1:-1, 1:-1, 1:-1].view(bool)


@kernel
def _sections(left: Voxels, line: Integers, plane: int, width: int) -> NDArray[np.int32]:
    """Return, for each voxel, the index of the voxel of `line` that is the fewest steps away."""
    found, queue = np.full(len(left), -1, np.int32), list(line)
    found[line], left[line], done = np.arange(len(line)), 0, 0
    while done < len(queue):
        at, done = queue[done], done + 1
        for other in (at - 1, at + 1, at - width, at + width, at - plane, at + plane):
            if left[other]:
                left[other], found[other] = 0, found[at]
                queue.append(other)
    return found


@kernel
def _pare(flat: Voxels, queue: Integers, plane: int, width: int) -> None:
    left, before = len(queue), -1
    while left != before:
        before, left = left, 0
        for at in queue[:before]:
            if _is_simple(_neighbours(flat, at, plane, width)):
                flat[at] = 0
            else:
                queue[left] = at
                left += 1


@kernel
def _nearest(depths: Depths, flat: Voxels, inside: Integers, stride: int, size: float) -> Depths:
    """Compute one axis of the squared distance transform for the voxels `inside`. x comes first."""
    found = np.empty(len(inside), np.float32)
    for number, at in enumerate(inside):
        best = np.inf if stride == 1 else float(depths[at])
        for steps in range(1, len(flat)):
            square = (steps * size) ** 2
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
def _peel(
    flat: Voxels,
    depths: Depths,
    queue: Integers,
    outward: int,
    spacing: Floats,
    plane: int,
    width: int,
) -> int:
    """Remove the queue's layer that faces `outward`, and return how many voxels it had.

    If `outward` is 0, voxels that face any way are removed, but never two that touch. The voxels
    that stay move to the queue's end.
    """
    chosen, seen = np.empty(len(queue), np.int64), np.empty(len(queue), np.int32)
    found = 0
    for at in queue:
        facing = (flat[np.uint64(at + outward)] == 0) & (flat[np.uint64(at - outward)] != 0)
        if (facing | (outward == 0)) & (flat[np.uint64(at)] != NEEDED):
            near = _neighbours(flat, at, plane, width)
            is_tip = near & (near - 1) == 0
            if _is_simple(near) and (
                not is_tip or _is_steep(depths, at, near, spacing, plane, width)
            ):
                chosen[found], seen[found] = at, near
                found += 1
            else:
                flat[at] = NEEDED
    for number in range(found):
        at = chosen[number]
        near = _neighbours(flat, at, plane, width)
        if near == seen[number] or (outward != 0 and _is_simple(near)):
            flat[at] = 0
            for z in (-plane, 0, plane):
                for y in (-width, 0, width):
                    for x in range(-1, 2):
                        flat[np.uint64(at + z + y + x)] &= 1
    removed = len(queue) if found else 0
    for number in range(removed - 1, -1, -1):
        queue[removed - 1] = at = queue[number]
        removed -= flat[np.uint64(at)] & 1
    return removed


@kernel
def _is_steep(depths: Depths, at: int, near: int, spacing: Floats, plane: int, width: int) -> bool:
    """Whether the depth rises steeply behind a tip, whose only neighbour is the one bit of
    `near`.
    """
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
                near |= int(flat[np.uint64(row + x)] & 1) << (9 * z + 3 * y + x)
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
