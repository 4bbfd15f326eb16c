"""The 93 features of PyRadiomics' default set, from the IBSI definitions (arXiv:1612.07003)."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Region
from fusion_plugins.extractors.texture.formulas import first_order, pair_features, size_features
from fusion_plugins.extractors.texture.formulas.entropy import entropy
from fusion_plugins.extractors.texture.formulas.pair_features import add_pair_features
from fusion_plugins.extractors.texture.formulas.size_features import add_size_features
from fusion_plugins.extractors.texture.formulas.spectrum import spectral_radius
from fusion_plugins.extractors.texture.levels.crop import as_line, crop, floats
from fusion_plugins.extractors.texture.levels.grid import (
    Cells,
    Grid,
    Offsets,
    directions,
    inside,
    shifts,
)
from fusion_plugins.extractors.texture.levels.order import sort_whole_numbers
from fusion_plugins.extractors.texture.levels.quantise import (
    bins_by_count,
    bins_by_width,
    bins_from,
    quantise,
    spread_over,
)
from fusion_plugins.extractors.texture.matrices import neighbours
from fusion_plugins.extractors.texture.matrices.neighbours import count_neighbours, tone_features
from fusion_plugins.extractors.texture.matrices.pairs_and_runs import (
    LONGEST,
    add_pairs,
    add_reached,
    steps_at_once,
    tally_pairs_and_runs,
)
from fusion_plugins.extractors.texture.matrices.runs import count_reached, end_runs, spans
from fusion_plugins.extractors.texture.matrices.zones import (
    count_zones,
    label_zones,
    links,
    ring_for,
)
from fusion_plugins.imaging.compiled import kernel

_RUN_NAMES, _ZONE_NAMES, _DEPENDENCE_NAMES = zip(*size_features.FEATURES, strict=True)
_FAMILIES = {
    "firstorder": (*first_order.FEATURES, "Entropy", "Uniformity"),
    "glcm": pair_features.FEATURES,
    "glrlm": _RUN_NAMES,
    "glszm": _ZONE_NAMES,
    "gldm": _DEPENDENCE_NAMES,
    "ngtdm": neighbours.TONE_FEATURES,
}
"""The features of each family, in the order in which the kernels write them."""
_WRITTEN = [f"{family}_{name}" for family, names in _FAMILIES.items() for name in names]
_PAIRS, _RUNS, _ZONES, _DEPENDENCES, _TONES, _END = np.cumsum(
    [len(names) for names in _FAMILIES.values()]
).tolist()

NAMES: tuple[str, ...] = tuple(
    f"{family}_{name}"
    for family, names in _FAMILIES.items()
    for name in sorted(filter(None, names))
)
_ORDER = np.array([_WRITTEN.index(name) for name in NAMES])
_IS_INTENSITY = np.less(_ORDER, len(first_order.FEATURES))
_BATCH_CELLS = 2**17
_SMALL = 2**14
_TURN = Lock()
"""A lock that threads hold while they prepare a batch of small regions.

That takes many short calls, and with the lock they hand over the GIL once a batch instead of at
every call.
"""


def measure(
    regions: Sequence[Region],
    *,
    bins: int | None,
    bin_width: float | None,
    intensity_range: tuple[float, float] | None,
    merged: bool,
    bin_origin: float | None = None,
    by_slice: bool = False,
    energy_shift: float = 0.0,
) -> Floats:
    """Return the features `NAMES` of regions that are not empty, with one row for each.

    `bin_width` overrides `bins`, and its bins start at `bin_origin` if that is given. `merged` sums
    the directions' matrices instead of averaging their features. `by_slice` takes no neighbours
    along the first axis of a volume. `energy_shift` is added to the intensities for the two
    energies and the root mean square.
    """

    def grey_levels(region: Region, row: Floats) -> Grid:
        """Return a region's grey levels, and write its first-order features to `row`."""
        # A large region is quantised without the rest of its box. For a small one, the further
        # calls would cost more than that saves.
        values, is_small = floats(region.values), region.image.size < _SMALL
        box = crop(region) if is_small else as_line(values, region)
        if bin_width is None:
            chosen = bins_by_count(box, bins or 0, intensity_range)
        elif bin_origin is not None:
            chosen = bins_from(box, bin_origin, bin_width)
        else:
            chosen = bins_by_width(box, bin_width, intensity_range)
        grid = quantise(box, chosen, reach=1 if is_small else 0)
        if region.image.dtype.kind == "f":
            values.sort()
        else:
            sort_whole_numbers(values, box.low, box.high)
        _measure_intensities(values, region, energy_shift, row)
        return grid if is_small else spread_over(grid, region.mask)

    rows = np.zeros((len(regions), _END))
    volumes = not by_slice and any(region.image.ndim == 3 for region in regions)
    done = 0
    while done < len(regions):
        grids: list[Grid] = []
        held = 0
        with _TURN if regions[done].image.size < _SMALL else nullcontext():
            while held < _BATCH_CELLS and done < len(regions):
                grids.append(grey_levels(regions[done], rows[done]))
                held += grids[-1].layout.size
                done += 1
        _measure_grids(grids, directions(2 + volumes), merged, rows[done - len(grids) : done])
    return rows.take(_ORDER, axis=1)


def overwrite_intensities(row: Floats, region: Region, energy_shift: float) -> None:
    """In a row of `measure`, replace the features that need no grey levels by those of `region`."""
    written = np.zeros(_END)
    _measure_intensities(np.sort(floats(region.values)), region, energy_shift, written)
    np.copyto(row[: len(NAMES)], written.take(_ORDER), where=_IS_INTENSITY)


def _measure_intensities(
    ordered: first_order.Values, region: Region, shift: float, row: Floats
) -> None:
    first_order.first_order(ordered, float(shift), float(math.prod(region.spacing)), row)


def _measure_grids(grids: Sequence[Grid], offsets: Offsets, merged: bool, rows: Floats) -> None:
    """Measure all the grids in one kernel call, so that other threads seldom wait for the GIL."""
    cells = grids[0].cells if len(grids) == 1 else np.concatenate([grid.cells for grid in grids])
    boxes = np.array([(*grid.layout.numbers, grid.levels) for grid in grids])
    steps = np.array([shifts(grid.layout, offsets) for grid in grids])
    _textures(cells, boxes, steps, np.array(offsets), links(offsets), bool(merged), rows)


@kernel
def _textures(
    batch: Cells,
    boxes: Integers,
    all_steps: Integers,
    offsets: Integers,
    joins: NDArray[np.uint64],
    merged: bool,
    rows: Floats,
) -> None:
    """Write the texture features, and the histogram's entropy and uniformity, to `rows`.

    The grids lie end to end in `batch`.
    """
    start = 0
    for region in range(len(boxes)):
        box, steps, out = boxes[region], all_steps[region], rows[region]
        margin, size, top = box[3], box[6], box[7]
        cells = batch[start : start + size]
        start += size
        alike = np.empty(size, np.uint16)
        counts, differences = count_neighbours(cells, margin, steps, top, alike)
        add_size_features(counts, np.arange(counts.shape[1]), out[_DEPENDENCES:])
        histogram, levels, present = np.zeros(top + 1), np.zeros(top, np.int64), 0
        pixels = 0.0
        for level in range(1, top + 1):
            for column in range(counts.shape[1]):
                histogram[level] += counts[level, column]
            pixels += histogram[level]
            levels[present] = level
            present += histogram[level] > 0
        levels = levels[:present]
        out[_PAIRS - 2], out[_PAIRS - 1] = entropy(histogram, pixels), out[_DEPENDENCES + 1]
        tone_features(histogram, differences, int(pixels), out[_TONES:])
        if pixels == 1:
            for column in range(_TONES, _END):
                out[column] = np.nan

        _, parts, of_parts = label_zones(cells, margin, steps, alike, joins, ring_for(margin))
        counts, sizes = count_zones(parts, of_parts, top, int(pixels))
        add_size_features(counts, sizes, out[_ZONES:])

        shape = (top + 1, max(box[0], box[1], box[2]) + 1)
        counts, run_terms, waiting = np.zeros(shape, np.int64), 0, False
        matrix, pair_terms, total = np.zeros((present, present)), 0, 0.0
        longest = min(shape[1], LONGEST)
        most, places = steps_at_once(top, longest), np.empty(0, np.uint32)
        for first in range(0, len(steps), most):
            tallies = tally_pairs_and_runs(cells, margin, steps[first : first + most], top, longest)
            for own in range(tallies.shape[1]):
                index = first + own
                is_last = not merged or index == len(steps) - 1
                pairs = add_pairs(tallies, own, levels, matrix)
                total += pairs
                if total and is_last:
                    add_pair_features(matrix, levels, total, out[_PAIRS:])
                    out[_RUNS - 1] += spectral_radius(matrix) if present > 1 else 1.0
                    matrix, pair_terms, total = np.zeros((present, present)), pair_terms + 1, 0.0
                if pairs or spans(cells, box, offsets[index], steps[index]):
                    if not add_reached(tallies, own, counts):
                        places = places if len(places) else inside(cells)
                        count_reached(cells, places, steps[index], counts)
                    waiting = True
                if waiting and is_last:
                    add_size_features(counts, np.arange(end_runs(counts) + 1), out[_RUNS:])
                    counts, run_terms, waiting = np.zeros(shape, np.int64), run_terms + 1, False
        # With no direction to average over, features come out as 0 / 0.
        for column in range(_PAIRS, _ZONES):
            out[column] /= pair_terms if column < _RUNS else run_terms
