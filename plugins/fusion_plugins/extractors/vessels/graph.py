"""Turns a skeleton into a graph of junctions and branches."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusion import Floats, Integers, Mask
from fusion_plugins.extractors.vessels.thinning import Voxels, thin
from fusion_plugins.imaging.compiled import kernel

SMOOTHING = 3
"""Centre lines are averaged over this distance each way, in units of a voxel's longest side."""


class Branches(NamedTuple):
    """The paths between a graph's junctions and free ends. A ring starts and ends anywhere."""

    starts: Integers
    """Branch `b` is `line[starts[b] : starts[b + 1]]`."""
    line: Floats
    """The positions along all branches, smoothed to remove the voxels' staircase."""
    ends: Integers
    """The two end vertices of each branch, as (branches, 2)."""
    lengths: Floats
    of_edge: Integers


@dataclass(frozen=True)
class Graph:
    points: Floats
    """The physical position of each vertex, as (vertices, 3)."""
    edges: Integers
    radii: Floats
    """The distance from each vertex to the vessel's wall."""
    voxel: float
    """A voxel's longest side."""

    @cached_property
    def degrees(self) -> Integers:
        return np.bincount(self.edges.ravel(), minlength=len(self.points))

    @cached_property
    def branches(self) -> Branches:
        starts, path, of_edge = _trace(self.edges.ravel(), self.degrees)
        line, lengths = _smooth(self.points[path], starts, SMOOTHING * self.voxel)
        ends = path[np.column_stack([starts[:-1], starts[1:] - 1])]
        return Branches(starts, line, ends, lengths, of_edge)

    def pieces(self) -> int:
        return int(_pieces(self.edges, len(self.points)).max(initial=-1)) + 1

    def contracted(self, chosen: Mask) -> Graph:
        """Return the graph with the vertices that the `chosen` edges join merged at their
        centroid.
        """
        new = _pieces(self.edges[chosen], len(self.points))
        sizes = np.bincount(new)
        points = np.column_stack([np.bincount(new, axis) / sizes for axis in self.points.T])
        radii = np.zeros(len(sizes))
        np.maximum.at(radii, new, self.radii)
        return Graph(points, new[self.edges[~chosen]], radii, self.voxel)

    def without(self, chosen: Mask) -> Graph:
        """Return the graph without the `chosen` edges, and without the vertices that had no
        others.
        """
        edges, kept = self.edges[~chosen], self.degrees == 0
        kept[edges] = True
        new = kept.cumsum() - 1
        return replace(self, points=self.points[kept], edges=new[edges], radii=self.radii[kept])


def graph_of(voxels: Voxels, spacing: Floats, voxel: float) -> Graph:
    """Return the graph of a mask's skeleton.

    Skeleton voxels that touch are joined by an edge, and a cluster of junction voxels is one
    vertex.
    """
    skeleton, radii = thin(voxels, spacing)
    places = np.column_stack(np.unravel_index(skeleton, voxels.shape))
    edges = _find_touching(skeleton, voxels[0].size, voxels.shape[2])
    forks = np.bincount(edges.ravel(), minlength=len(places)) > 2
    return Graph(places * spacing, edges, radii, voxel).contracted(
        forks[edges[:, 0]] & forks[edges[:, 1]]
    )


@kernel
def _find_touching(skeleton: Integers, plane: int, width: int) -> Integers:
    """Return the pairs of 26-neighbours among sorted flat indices, as (edges, 2)."""
    edges = np.empty((13 * len(skeleton), 2), np.int64)
    count = 0
    for row in (0, width, plane - width, plane, plane + width):
        first = 0
        for one, at in enumerate(skeleton):
            while first < len(skeleton) and (first <= one or skeleton[first] < at + row - 1):
                first += 1
            other = first
            while other < len(skeleton) and skeleton[other] <= at + row + 1:
                edges[count, 0], edges[count, 1] = one, other
                count += 1
                other += 1
    return edges[:count]


def _pieces(edges: Integers, vertices: int) -> Integers:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), (vertices, vertices))
    return connected_components(links, directed=False)[1].astype(np.int64)


@kernel
def _trace(tips: Integers, degrees: Integers) -> tuple[Integers, Integers, Integers]:
    """Return each branch's start in the path of vertices, that path, and each edge's branch.

    Edge `e` has the tips `2 e` and `2 e + 1`. At a vertex with two tips, the exclusive or of both
    leads from one to the other.
    """
    both = np.zeros(len(degrees), np.int64)
    for tip, vertex in enumerate(tips):
        both[vertex] ^= tip
    starts, path = np.zeros(len(tips) + 1, np.int64), np.empty(len(tips), np.int64)
    of_edge = np.full(len(tips) // 2, -1, np.int64)
    count = size = 0
    for rings in (False, True):
        for first in range(len(tips)):
            if of_edge[first // 2] < 0 and (rings or degrees[tips[first]] != 2):
                tip, path[size] = first, tips[first]
                size += 1
                while of_edge[tip // 2] < 0:
                    of_edge[tip // 2] = count
                    path[size] = vertex = tips[tip ^ 1]
                    size += 1
                    if degrees[vertex] == 2:
                        tip = both[vertex] ^ tip ^ 1
                count += 1
                starts[count] = size
    return starts[: count + 1], path[:size], of_edge


@kernel
def _smooth(points: Floats, starts: Integers, reach: float) -> tuple[Floats, Floats]:
    """Smooth each branch by a moving average that narrows at its ends, and return its
    length too.
    """
    line, along, lengths = np.empty_like(points), np.zeros(len(points)), np.zeros(len(starts) - 1)
    for at in range(1, len(points)):
        along[at] = along[at - 1] + _step(points, at)
    for branch in range(len(lengths)):
        first, last = starts[branch], starts[branch + 1] - 1
        for at in range(first, last + 1):
            half, most = 0, min(at - first, last - at)
            while half < most and along[at + half] - along[at - half] < 1.99 * reach:
                half += 1
            for axis in range(3):
                total = 0.0
                for other in range(at - half, at + half + 1):
                    total += points[other, axis]
                line[at, axis] = total / (2 * half + 1)
            if at > first:
                lengths[branch] += _step(line, at)
    return line, lengths


@kernel
def _step(points: Floats, to: int) -> float:
    square = 0.0
    for axis in range(3):
        square += (points[to, axis] - points[to - 1, axis]) ** 2
    return float(np.sqrt(square))
