"""Removes what thinning adds to a network: spurs, and crossings split into several junctions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from fusion import Floats, Integers, Mask
from fusion_plugins.extractors.vessels.graph import Graph

Widths = Callable[[Graph, Integers], Floats]
"""A function that returns the diameters of some of a graph's branches."""


def tidy_graph(graph: Graph, widths: Widths, min_spur: float | None, merge: bool) -> Graph:
    before = None
    while graph is not before:
        while (spurs := _spurs(graph, widths, min_spur)).any():
            graph = graph.without(spurs[graph.branches.of_edge])
        before = graph
        while merge and (links := _links(graph)).any():
            graph = graph.contracted(links[graph.branches.of_edge])
    return graph


def _spurs(graph: Graph, widths: Widths, least: float | None) -> Mask:
    """Return which branches are short with a free end.

    A junction keeps its two longest branches, so that no vessel vanishes.
    """
    ends, lengths = graph.branches.ends, graph.branches.lengths
    degrees = graph.degrees[ends]
    roots = np.where(degrees[:, 0] > 2, ends[:, 0], ends[:, 1])
    free = np.flatnonzero((degrees.min(axis=1) == 1) & (degrees.max(axis=1) > 2))
    if least is None:
        wider = np.maximum(2 * graph.radii[roots[free]], widths(graph, free))
        short = free[lengths[free] < wider + graph.voxel]
    else:
        short = free[lengths[free] < least]
    short = short[np.lexsort((lengths[short], roots[short]))]
    rank = np.arange(len(short)) - np.searchsorted(roots[short], roots[short])
    spurs = np.zeros(len(lengths), bool)
    spurs[short] = rank < graph.degrees[roots[short]] - 2
    return spurs


def _links(graph: Graph) -> Mask:
    """Return which branches join junctions whose inscribed spheres touch.

    Each must be the shortest at both its ends, or a row of junctions would collapse into one.
    """
    ends, lengths = graph.branches.ends, graph.branches.lengths
    near = lengths < np.maximum(graph.radii[ends], graph.voxel).sum(axis=1) + graph.voxel
    short = np.flatnonzero(near & (graph.degrees[ends] > 2).all(axis=1))
    short = short[np.argsort(lengths[short], kind="stable")]
    ranks, best = np.arange(len(short))[:, None], np.full(len(graph.points), len(short))
    np.minimum.at(best, ends[short], ranks)
    links = np.zeros(len(lengths), bool)
    links[short] = (best[ends[short]] == ranks).all(axis=1)
    return links
