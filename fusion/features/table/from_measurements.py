"""Lays the samples' measurements out as rows and columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fusion.errors import refuse
from fusion.features.extraction.blocks import Block
from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.inspection.unknown_scopes import note_unmeasured
from fusion.features.table.schema import FeatureInfo, check_table
from fusion.interfaces import Floats, Integers
from fusion.spelling import one_spelling


@dataclass(frozen=True)
class TableLayout:
    record: Integers
    """Each row's position in the manifest."""
    patch: list[str]
    augmented: list[bool]
    values: Floats
    columns: list[FeatureInfo]
    places: Mapping[str, Floats] = field(default_factory=dict)
    """The number and the centroid of each row's object, if an extractor gave them."""


def lay_out(
    measurements: Sequence[Measurement], wanted: Sequence[ExtractorSpec], notes: list[str]
) -> TableLayout:
    by_patch = all(each.facts.aligned for each in measurements)
    if not by_patch:
        notes.append("Channels lie on different grids, so patches were averaged in each sample.")

    measurements = _with_one_spelling(measurements)
    kinds: dict[tuple[int, str, tuple[str, ...]], Block] = {}
    for measurement in measurements:
        for number, block in _in_view_order(measurement, wanted):
            kinds.setdefault((number, block.view, tuple(block.names)), block)
    used = {number for number, _, _ in kinds}
    busy = {wanted[number].label for number in used}
    filtered = {origin for each in measurements for origin in each.facts.filtered} if used else ()
    idle = [each for each in wanted if each.label not in busy and each.source not in filtered]
    refuse(
        [_explain_unused_extractor(each) for each in idle if not (used and _may_idle(each, wanted))]
    )
    notes += note_unmeasured(wanted, [each.facts for each in measurements])
    views = list(dict.fromkeys(view for _, view, _ in kinds))
    features: dict[tuple[int, str, str], int] = {}
    places, blocks_of = {}, {}
    for kind in sorted(kinds, key=lambda kind: (views.index(kind[1]), kind[0])):
        number, view, names = kind
        places[kind] = [features.setdefault((number, view, n), len(features)) for n in names]
        blocks_of[number, view] = kinds[kind]

    rows = sum(each.rows for each in measurements) if by_patch else len(measurements)
    check_table(rows, sum(len(wanted[number].sets) for number, _, _ in features))

    parts, patch, augmented = [], [], []
    record: list[int] = []
    objects: dict[str, Floats] = defaultdict(lambda: np.full(rows, np.nan))
    for position, measurement in enumerate(measurements):
        found = [(n, block) for n, blocks in enumerate(measurement.blocks) for block in blocks]
        tiled = next((block for _, block in found if block.patches and by_patch), None)
        names_of_rows = tiled.patches if tiled and tiled.patches else [""]
        values = np.full((len(names_of_rows), len(features)), np.nan)
        for number, block in found:
            place = places[number, block.view, tuple(block.names)]
            values[:, place] = block.values if by_patch else _mean_of_patches(block)
            for key, where in block.places.items() if by_patch else ():
                objects[key][len(record) : len(record) + len(where)] = where
        parts.append(values)
        record += [position] * len(values)
        patch += names_of_rows
        augmented += tiled.augmented if tiled else [False]

    distinct = {(wanted[number].label, view, name) for number, view, name in features}
    times = Counter(f"{view}_{name}" for _, view, name in distinct)
    columns, order, units = [], [], _agreed_units(measurements)
    for (number, view, name), index in features.items():
        each = wanted[number]
        title = f"{view}_{name}" if times[f"{view}_{name}"] == 1 else f"{view}_{each.label}_{name}"
        tags = {**blocks_of[number, view].tags, **each.extractor.tags(name)}
        channel, source = view, blocks_of[number, view].source or view
        if each.of_masks:  # Its blocks are named for their masks, and together form one view.
            channel = source = each.name
        unit = units[number, view].get(name, "")
        for in_set in each.sets:
            columns.append(FeatureInfo(title, channel, source, each.name, in_set, tags, unit=unit))
            order.append(index)
    values = np.concatenate(parts)[:, order]
    return TableLayout(np.array(record), patch, augmented, values, columns, dict(objects))


def _agreed_units(measurements: Sequence[Measurement]) -> dict[tuple[int, str], dict[str, str]]:
    """Return the features' units by extractor and view. Where samples disagree, there is none."""
    agreed: dict[tuple[int, str], dict[str, str]] = {}
    for measurement in measurements:
        for number, blocks in enumerate(measurement.blocks):
            for block in blocks:
                units = agreed.setdefault((number, block.view), {})
                for name in block.names:
                    own = block.units.get(name, "")
                    if units.setdefault(name, own) != own:
                        units[name] = ""
    return agreed


def _in_view_order(
    measurement: Measurement, wanted: Sequence[ExtractorSpec]
) -> list[tuple[int, Block]]:
    """Return the blocks with their extractors' numbers, in the order that the views get.

    Giving some channels other settings does not change that order.
    """
    found = [(number, block) for number, own in enumerate(measurement.blocks) for block in own]
    names = [each.name for each in wanted]
    divided = {each.name for each in wanted if each.declined or each.scope.names}
    places = {channel: at for at, channel in enumerate(measurement.facts.origins)}

    def position(pair: tuple[int, Block]) -> tuple[int, int]:
        number, block = pair
        if names[number] not in divided:
            return number, 0
        return names.index(names[number]), places.get(block.view, len(places))

    return sorted(found, key=position)


def _with_one_spelling(measurements: Sequence[Measurement]) -> Sequence[Measurement]:
    """Give each channel one spelling, so that `DAPI` and `dapi` in different files are one view.

    Nothing is changed if some sample has both.
    """
    views = [{block.view for blocks in each.blocks for block in blocks} for each in measurements]
    names = [name for each in views for name in each]
    spelling = dict(zip(names, one_spelling(names), strict=True))
    if all(name == usual for name, usual in spelling.items()) or any(
        len({spelling[name] for name in each}) < len(each) for each in views
    ):
        return measurements
    return [
        replace(
            each, blocks=[[replace(b, view=spelling[b.view]) for b in bs] for bs in each.blocks]
        )
        for each in measurements
    ]


def _mean_of_patches(block: Block) -> Floats:
    values = block.values[~np.array(block.augmented)]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0))


def _may_idle(spec: ExtractorSpec, wanted: Sequence[ExtractorSpec]) -> bool:
    """Tell whether it is no mistake that an extractor measured nothing."""
    adjusting = {each.source for each in wanted if each.label == spec.label}
    is_skipped = any(set(e.declined) - adjusting for e in wanted if e.label == spec.label)
    return is_skipped or bool(spec.rivals) or spec.of_masks


def _explain_unused_extractor(wanted: ExtractorSpec) -> str:
    needs = [*wanted.extractor.needs_channels, *wanted.extractor.needs_masks]
    cause = f"No sample has all of {', '.join(needs)}" if needs else "No sample has an image for it"
    return f"The extractor '{wanted.label}' measured nothing. {cause}; check the manifest."
