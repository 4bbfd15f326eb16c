"""Builds the network of one vessel mask, and measures it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fusion import Floats, Integers, Mask
from fusion_plugins.extractors.vessels.calibre import diameters
from fusion_plugins.extractors.vessels.graph import Graph, graph_of
from fusion_plugins.extractors.vessels.thinning import pad_mask
from fusion_plugins.extractors.vessels.tidying import tidy_graph

ROUGH, FINE = 2, 24
"""The number of cross-sections of a branch, to recognise a spur and to measure a diameter."""


@dataclass(frozen=True)
class Network:
    graph: Graph
    diameters: Floats
    """The diameter of each branch, or NaN if its grey values show no tube."""
    origin: Floats
    """The offset to add to the graph's positions, to measure them from the image's first voxel."""

    @property
    def junction_ends(self) -> Integers:
        """How many of each branch's two ends are junctions."""
        return np.asarray((self.graph.degrees[self.graph.branches.ends] > 2).sum(axis=1))

    @property
    def chords(self) -> Floats:
        ends = self.graph.points[self.graph.branches.ends]
        return np.asarray(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1))

    def measurements(self) -> dict[str, float]:
        graph, lengths, chords = self.graph, self.graph.branches.lengths, self.chords
        pieces, is_known = graph.pieces(), np.isfinite(self.diameters)
        widths, weights = self.diameters[is_known], lengths[is_known]
        diameter = _ratio(float(weights @ widths), weights.sum())
        spread = float(weights @ (widths - diameter) ** 2)
        return {
            "vessels": pieces,
            "junctions": int((graph.degrees > 2).sum()),
            "endpoints": int((graph.degrees == 1).sum()),
            "branches": len(lengths),
            "branches_j2j": int((self.junction_ends == 2).sum()),
            "branches_j2e": int((self.junction_ends == 1).sum()),
            "loops": len(graph.edges) - len(graph.points) + pieces,
            "length": lengths.sum(),
            "branch_length": _ratio(lengths.sum(), len(lengths)),
            "tortuosity": _ratio(lengths[chords > 0].sum(), chords.sum()),
            "diameter": diameter,
            "diameter_sd": _ratio(spread, weights.sum()) ** 0.5,
        }


def network_of(
    mask: Mask, spacing: Sequence[float], min_spur: float | None, merge: bool
) -> Network:
    sizes = np.array([min(spacing), *spacing][-3:])
    box = _box(mask)
    voxels = pad_mask(mask[box])
    graph = graph_of(voxels, sizes, float(max(spacing)))
    graph = tidy_graph(graph, partial(diameters, voxels, sizes, ROUGH), min_spur, merge)
    widths = diameters(voxels, sizes, FINE, graph, np.arange(len(graph.branches.ends)))
    corner = np.array([0, *(side.start for side in box)][-3:])
    return Network(graph, widths, (corner - 1) * sizes)


def _box(mask: Mask) -> tuple[slice, ...]:
    """Return the box of the depths that hold vessels.

    A volume keeps at least two slices, or it would be measured as a plane.
    """
    filled = np.flatnonzero(mask.reshape(len(mask), -1).any(axis=1))
    start, stop = (max(filled[0] - 1, 0), filled[-1] + 2) if len(filled) else (0, 1)
    return (slice(start, stop), *(slice(0, None),) * (mask.ndim - 1))


def _ratio(total: float, count: float) -> float:
    return total / count if count else np.nan
