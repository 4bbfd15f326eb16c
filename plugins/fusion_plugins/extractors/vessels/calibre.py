"""Measures the width of a vessel mask, only where its skeleton needs it."""

from __future__ import annotations

import math

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.extractors.vessels.graph import Graph
from fusion_plugins.extractors.vessels.thinning import Voxels
from fusion_plugins.imaging.compiled import kernel

RAYS = 8
"""The number of rays in each cross-section of a volume."""
GOLDEN = (math.sqrt(5) - 1) / 2
"""The golden ratio's multiples spread sections and rays so that they never align with the grid."""


def diameters(voxels: Voxels, spacing: Floats, most: int, graph: Graph, chosen: Integers) -> Floats:
    """Return the `chosen` branches' mean width or, in a volume, their mean section's diameter.

    Rays run from the centre line to the wall, at right angles. Up to `most` sections keep clear
    of junctions, where rays would run along another vessel.
    """
    starts, line = graph.branches.starts, graph.branches.line
    skipped = skipped_shares(graph, chosen, spacing.min(), 1.5)
    return _sections(voxels, spacing, line, starts[chosen], starts[chosen + 1] - 1, skipped, most)


def skipped_shares(graph: Graph, chosen: Integers, shortest: float, radii: float) -> Floats:
    """Return the share of each `chosen` branch, at either end, that is too near the end to use.

    At a junction, that is so many of its `radii`.
    """
    ends, lengths = graph.branches.ends[chosen], graph.branches.lengths[chosen]
    within = radii * graph.radii[ends] * (graph.degrees[ends] > 2)
    return np.asarray(np.clip(within / np.maximum(lengths, shortest)[:, None], 0.05, 0.45))


@kernel
def _sections(
    voxels: Voxels,
    spacing: Floats,
    line: Floats,
    firsts: Integers,
    lasts: Integers,
    skipped: Floats,
    most: int,
) -> Floats:
    flat = voxels.shape[0] == 3
    rays, power = (2, 1) if flat else (RAYS, 2)
    found, start = np.zeros(len(firsts)), np.empty(3)
    for branch in range(len(found)):
        first, last = firsts[branch], lasts[branch]
        low, high = skipped[branch, 0], 1 - skipped[branch, 1]
        sections, total = min(last - first + 1, most), 0.0
        for section in range(sections):
            jitter = (0.5 + section * GOLDEN) % 1
            place = (low + (high - low) * (section + jitter) / sections) * (last - first)
            at, share = first + int(place), place % 1
            for axis in range(3):
                start[axis] = line[at, axis] + share * (line[at + 1, axis] - line[at, axis])
            ahead, behind = min(at + 3, last), max(at - 2, first)
            tz = line[ahead, 0] - line[behind, 0]
            ty, tx = line[ahead, 1] - line[behind, 1], line[ahead, 2] - line[behind, 2]
            turn, tilt = math.atan2(ty, tx), math.atan2(tz, math.hypot(ty, tx))
            sin, cos, rise, run = math.sin(turn), math.cos(turn), math.sin(tilt), math.cos(tilt)
            for ray in range(rays):
                angle = 2 * math.pi * (ray + (0 if flat else jitter)) / rays
                side, up = math.cos(angle), 0.0 if flat else math.sin(angle)
                way = up * run, side * cos - up * rise * sin, -side * sin - up * rise * cos
                total += _to_wall(voxels, spacing, start, way) ** power
        mean = total / (sections * rays)
        found[branch] = 2 * (mean if flat else math.sqrt(mean))
    return found


@kernel
def _to_wall(
    voxels: Voxels, spacing: Floats, start: Floats, way: tuple[float, float, float]
) -> float:
    """Return how far a ray runs before it enters an empty voxel."""
    z, dz, next_z, every_z = _crossings(start[0], way[0], spacing[0])
    y, dy, next_y, every_y = _crossings(start[1], way[1], spacing[1])
    x, dx, next_x, every_x = _crossings(start[2], way[2], spacing[2])
    distance = 0.0
    while voxels[z, y, x]:
        distance = min(next_z, next_y, next_x)
        if distance == next_x:
            x, next_x = x + dx, next_x + every_x
        elif distance == next_y:
            y, next_y = y + dy, next_y + every_y
        else:
            z, next_z = z + dz, next_z + every_z
    return distance


@kernel
def _crossings(start: float, way: float, size: float) -> tuple[int, int, float, float]:
    """Describe how a ray crosses the voxels along one axis.

    Return its first voxel, its step of 1 or -1, the distance to its first crossing, and the
    distance between later ones.
    """
    index, step = int(start / size + 0.5), 1 if way > 0 else -1
    if way == 0:
        return index, 0, np.inf, np.inf
    return index, step, ((index + step / 2) * size - start) / way, size / abs(way)
