"""Measures the texture families of one grid of grey levels, by IBSI's rules."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.ibsi.distance_zones import Depths, count_distance_zones
from fusion_plugins.extractors.texture.formulas import pair_features, size_features
from fusion_plugins.extractors.texture.formulas.spectrum import spectral_radius
from fusion_plugins.extractors.texture.levels.grid import Cells, Grid, Offsets, inside, shifts
from fusion_plugins.extractors.texture.matrices import neighbours
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences
from fusion_plugins.extractors.texture.matrices.runs import run_lengths
from fusion_plugins.extractors.texture.matrices.zones import (
    Labels,
    count_zones,
    label_zones,
    links,
    ring_for,
)

_RUNS, _ZONES, _DEPENDENCES = zip(*size_features.FEATURES, strict=True)
_PERCENTAGE = _ZONES.index("ZonePercentage")
_FROM_SIZE_TO_DISTANCE = {
    "ZoneVariance": "DistanceVariance",
    "ZoneEntropy": "DistanceEntropy",
    "SizeZoneNonUniformity": "DistanceNonUniformity",
    "SizeZoneNonUniformityNormalized": "DistanceNonUniformityNormalized",
}
FEATURES: dict[str, tuple[str, ...]] = {
    "glcm": pair_features.FEATURES,
    "glrlm": _RUNS,
    "glszm": _ZONES,
    "gldzm": tuple(_FROM_SIZE_TO_DISTANCE.get(n, n.replace("Area", "Distance")) for n in _ZONES),
    "gldm": (
        *(name or zones for name, zones in zip(_DEPENDENCES[:-1], _ZONES, strict=False)),
        *("DependencePercentage", "DependenceEnergy"),
    ),
    "ngtdm": neighbours.TONE_FEATURES,
}
"""The features of each family, in the order of the rows of `Textures.rows`."""


class Textures:
    """The matrices of one grid, each counted when a family first needs it."""

    def __init__(self, grid: Grid, offsets: Offsets, merged: bool, depths: Depths | None) -> None:
        """`depths` has each pixel's distance from the border, which only `gldzm` needs."""
        self._grid, self._offsets, self._merged, self._depths = grid, offsets, merged, depths
        self._places = inside(grid.cells)
        self._steps = shifts(grid.layout, offsets).copy()

    def rows(self, family: str) -> list[Floats]:
        """Return a family's features for each of its matrices. One without counts has no row."""
        return {
            "glcm": self._pairs,
            "glrlm": self._runs,
            "glszm": self._size_zones,
            "gldzm": self._distance_zones,
            "gldm": self._dependences,
            "ngtdm": self._tones,
        }[family]()

    @cached_property
    def _neighbours(self) -> tuple[Integers, Floats, NDArray[np.uint16]]:
        cells, levels, layout = self._grid
        alike = np.zeros(len(cells), np.uint16)
        return *neighbours.count_neighbours(cells, layout.margin, self._steps, levels, alike), alike

    @cached_property
    def _zones(self) -> tuple[Labels, Labels, Cells, Labels]:
        """What `label_zones` returns, and then each cell's part."""
        cells, _, layout = self._grid
        alike, joins, parts = self._neighbours[2], links(self._offsets), ring_for(len(cells))
        return *label_zones(cells, layout.margin, self._steps, alike, joins, parts), parts

    def _pairs(self) -> list[Floats]:
        # The grid's top level stays in the matrix even if it is absent: Idn and Idmn divide by it.
        present = np.flatnonzero(self._neighbours[0].any(axis=1))
        levels = np.union1d(present, self._grid.levels)
        matrices: Iterable[NDArray[np.uint32]]
        matrices = (each for block in cooccurrences(self._grid, self._offsets) for each in block)
        rows = []
        for counts in [sum(matrices, np.zeros((), np.uint32))] if self._merged else matrices:
            matrix, row = np.zeros((len(levels), len(levels))), np.zeros(len(FEATURES["glcm"]))
            if total := pair_features.fold(counts, levels, matrix):
                pair_features.add_pair_features(matrix, levels, total, row)
                row[-1] = spectral_radius(matrix) if len(present) > 1 else 1.0
                rows.append(row)
        return rows

    def _runs(self) -> list[Floats]:
        matrices = run_lengths(self._grid, self._offsets)
        return [_by_size(each) for each in ([matrices.sum(axis=0)] if self._merged else matrices)]

    def _size_zones(self) -> list[Floats]:
        _, sizes, levels, _ = self._zones
        return [_by_size(*count_zones(sizes, levels, self._grid.levels, len(self._places)))]

    def _distance_zones(self) -> list[Floats]:
        assert self._depths is not None
        counts = np.zeros((self._grid.levels + 1, self._depths.max() + 1), np.int64)
        zones, _, levels, parts = self._zones
        count_distance_zones(zones[parts[self._places]], levels, self._depths, counts)
        row = _by_size(counts)
        row[_PERCENTAGE] = counts.sum() / len(self._places)
        return [row]

    def _dependences(self) -> list[Floats]:
        counts = self._neighbours[0]
        row, shares = _by_size(counts), counts / len(self._places)
        row[_PERCENTAGE] = counts.sum() / len(self._places)
        return [np.append(row, np.vdot(shares, shares))]

    def _tones(self) -> list[Floats]:
        """Pixels without any neighbour do not count."""
        cells, places = self._grid.cells, self._places.astype(np.int64)
        for step in self._steps[self._steps != 0].tolist():
            places = places[(cells[places - step] | cells[places + step]) == 0]
        if not (pixels := len(self._places) - len(places)):
            return []
        counts, differences, _ = self._neighbours
        histogram = counts.sum(axis=1) - np.bincount(cells[places], minlength=len(counts))
        row = np.zeros(len(FEATURES["ngtdm"]))
        neighbours.tone_features(histogram.astype(float), differences, pixels, row)
        return [row]


def _by_size(counts: Integers, sizes: Integers | None = None) -> Floats:
    row = np.zeros(len(size_features.FEATURES))
    sizes = np.arange(counts.shape[1]) if sizes is None else sizes
    size_features.add_size_features(counts, sizes, row)
    return row
