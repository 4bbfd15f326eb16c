"""Measures a prepared sample, giving a block of features for each extractor and view."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.features.extraction.by_window import WindowedSample
from fusion.features.extraction.empty_parts import shows_nothing
from fusion.features.extraction.measure import zeros
from fusion.features.extraction.objects import measure_objects
from fusion.features.extraction.regions import ranged_regions, regions_of
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.extraction.simple_measures import complete_measures
from fusion.features.extraction.steps.apply_steps import PreparedSample, SampleInfo
from fusion.features.extraction.steps.intensity_ranges import (
    MOST_VALUES,
    extent,
    extent_of,
    thinned,
)
from fusion.features.table.schema import check_table
from fusion.interfaces import Extractor, Floats, MeasuresObjects, Range, Region
from fusion.interfaces.optional import TagsViews

Measure = Callable[[Extractor, Sequence[Region], int], Floats]


@dataclass(frozen=True)
class Block:
    """One extractor's features of one view."""

    view: str
    source: str
    names: list[str]
    patches: list[str] | None
    """The patch of each row, or None for features of the whole sample."""
    augmented: list[bool]
    values: Floats = field(repr=False)
    extents: dict[str, Range | None] = field(default_factory=dict)
    """The range that each of its channels would need, if the extractor needs one."""
    tags: dict[str, str] = field(default_factory=dict)
    sizes: list[float] | None = None
    """The size of each row's lesion, if the patches are lesions."""
    units: dict[str, str] = field(default_factory=dict)
    """The physical unit of each feature that has one."""
    places: dict[str, list[float]] = field(default_factory=dict)
    """Each row's object number and centroid, if the rows are objects. They are no features."""


def blocks_of(
    sample: PreparedSample | WindowedSample,
    wanted: Sequence[ExtractorSpec],
    measure: Measure,
    ranges: Mapping[str, Range],
) -> tuple[SampleInfo, list[list[Block]]]:
    """Return the blocks of each wanted extractor. A large sample is read once for them all."""
    if isinstance(sample, PreparedSample):
        whole = replace(sample.facts, simple=complete_measures([sample.facts.simple]))
        return whole, [_extract(sample, each, measure, ranges) for each in wanted]
    area = sum(math.prod(span.stop - span.start for span in p.box) for p in sample.patches)
    facts, parts = [], []
    empty: list[list[list[Block]]] = []
    drawn: dict[str, list[NDArray[Any]]] = {}
    for part in sample.parts():
        facts.append(part.facts)
        if shows_nothing(part.sample, part.facts.missing):
            empty = empty or [[_extract(part, each, measure, ranges) for each in wanted]]
            continue
        parts.append([_extract(part, each, measure, ranges) for each in wanted])
        regions = dict(pair for each in wanted for pair in ranged_regions(part, each).values())
        for name in {name for blocks in parts[-1] for block in blocks for name in block.extents}:
            values = regions[name].values
            most = math.ceil(values.size * MOST_VALUES / max(area, 1))
            drawn.setdefault(name, []).append(thinned(values, most))
    extents = {name: extent_of(np.concatenate(each)) for name, each in drawn.items()}
    parts = parts or empty
    shown = {name for part in parts for blocks in part for b in blocks for name in b.patches or ()}
    order = {name: at for at, name in enumerate(p.name for p in sample.patches if p.name in shown)}
    return sample.joined(facts), [
        [_joined(view, order, extents) for view in zip(*each, strict=True)]
        for each in zip(*parts, strict=True)
    ]


def _extract(
    prepared: PreparedSample, wanted: ExtractorSpec, measure: Measure, ranges: Mapping[str, Range]
) -> list[Block]:
    if isinstance(wanted.extractor, MeasuresObjects):
        return _extract_objects(prepared, wanted, is_outline=measure is zeros)
    blocks, seen = [], ranged_regions(prepared, wanted)
    for view, source, patches, regions, channels in regions_of(prepared, wanted, ranges):
        ndim = regions[0].image.ndim
        ranged = [seen[name] for name in channels if wanted.extractor.needs_range]
        keeps_all = all(prepared.sample.images[c].attrs.get("keeps_all_features") for c in channels)
        kept = wanted.kept_features("" if channels and keeps_all else source, ndim)
        values = measure(wanted.extractor, regions, ndim)
        if len(kept) < values.shape[1]:
            # An outline repeats one column, and stays that small.
            values = values[:, list(kept.values())] if values.strides[1] else values[:, : len(kept)]
        value = _value_unit(prepared, wanted, channels)
        units = wanted.extractor.feature_units(ndim, regions[0].unit, value)
        blocks.append(
            Block(
                view=view,
                source=source,
                names=list(map(sys.intern, kept)),
                patches=[patch.name for patch in patches] or None,
                augmented=[patch.augmented for patch in patches] or [False],
                values=values,
                extents={name: extent(region) for name, region in ranged},
                tags=view_tags(wanted.extractor, view, ndim),
                sizes=[patch.size for patch in patches if patch.size is not None] or None,
                units={name: str(units[name]) for name in kept if units.get(name)},
            )
        )
    return blocks


def _extract_objects(
    prepared: PreparedSample, wanted: ExtractorSpec, is_outline: bool
) -> list[Block]:
    blocks = []
    for found in measure_objects(prepared, wanted, is_outline):
        region = prepared.regions[found.channels[0]]
        value = _value_unit(prepared, wanted, found.channels)
        units = wanted.extractor.feature_units(region.image.ndim, region.unit, value)
        blocks.append(
            Block(
                view=found.view,
                source=prepared.sources.get(found.view, ""),
                names=list(map(sys.intern, found.names)),
                patches=[patch.name for patch in found.patches] or None,
                augmented=[False] * len(found.values),
                values=found.values,
                tags=view_tags(wanted.extractor, found.view, region.image.ndim),
                units={name: str(units[name]) for name in found.names if units.get(name)},
                places=found.places,
            )
        )
    return blocks


def _value_unit(prepared: PreparedSample, wanted: ExtractorSpec, channels: Sequence[str]) -> str:
    """Return the unit that the channels share as the extractor sees them. Grey levels have none."""
    units = set()
    for channel in channels:
        sees_stored = prepared.sources.get(channel) in wanted.unscaled
        is_rescaled = channel in prepared.unscaled and not sees_stored
        units.add(
            "" if is_rescaled else prepared.sample.images[channel].attrs.get("value_unit", "")
        )
    return str(units.pop()) if len(units) == 1 else ""


def _joined(
    parts: Sequence[Block], order: Mapping[str, int], extents: Mapping[str, Range | None]
) -> Block:
    """Join the blocks of one view's windows, and put the patches in `order`."""
    first = parts[0]
    if first.patches is None:
        return first
    check_table(len(order), len(first.names))
    # An outline repeats one column, and stays that small.
    width = len(first.names) if first.values.strides[1] else 1
    values, augmented = np.empty((len(order), width)), np.zeros(len(order), bool)
    for part in parts:
        rows = [order[name] for name in part.patches or ()]
        values[rows], augmented[rows] = part.values[:, :width], part.augmented
    return replace(
        first,
        patches=list(order),
        augmented=augmented.tolist(),
        values=np.broadcast_to(values, (len(order), len(first.names))),
        extents={name: extents.get(name) for name in first.extents},
    )


def view_tags(extractor: Extractor, view: str, ndim: int) -> dict[str, str]:
    return dict(extractor.view_tags(view, ndim)) if isinstance(extractor, TagsViews) else {}
