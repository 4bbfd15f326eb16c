"""Names the samples' simple measures, and lays them out over the rows of the feature table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.simple_measures import ChannelMeasures
from fusion.features.table.from_measurements import TableLayout
from fusion.interfaces import Floats
from fusion.interfaces.optional import MeasuresBaseline
from fusion.spelling import one_spelling

SIZE, PATCH_SIZE, SIGNAL = "region size", "patch size", "share of signal"
COUNT = "number of cells"
MEAN, PEAK = "mean intensity", "peak intensity"
NAMES_BY_UNIT = {
    "HU": {MEAN: "mean HU", PEAK: "peak HU"},
    "SUV": {MEAN: "SUVmean", PEAK: "SUVmax"},
    "normalised": {MEAN: "mean normalised intensity", PEAK: "peak normalised intensity"},
}
Column = tuple[str, str]
"""What is measured, and the channel that it is measured in."""


def simple_columns(
    recipe: Recipe, samples: Sequence[Mapping[str, ChannelMeasures]], layout: TableLayout
) -> tuple[dict[str, Floats], list[dict[str, str]]]:
    """Return each simple measure in every row, by name, and the baselines that modalities named.

    Each baseline has its modality's `name` and `caution`, and the name of its `measure`.
    """
    modalities = {source.name: source.modality for source in recipe.loader.sources}
    columns: dict[Column, Floats] = {}
    baselines: dict[str, Column] = {}
    for channel, measured in _by_channel(samples).items():
        found = _measures_of(measured, layout)
        units = {each["value_unit"] for each in measured.values()}
        names = dict(NAMES_BY_UNIT.get(units.pop(), {})) if len(units) == 1 else {}
        source = next(iter(measured.values()))["baseline_for"]
        if source and source not in baselines:
            name = modalities[source].baseline
            if isinstance(modalities[source], MeasuresBaseline):
                found[name] = _by_patch({at: m["baselines"] for at, m in measured.items()}, layout)
            else:
                names[MEAN] = name
            baselines[source] = name, channel
        columns |= {(names.get(what, what), channel): values for what, values in found.items()}
    if layout.places and columns:
        cells = np.bincount(layout.record, np.isfinite(np.asarray(layout.places["object"], float)))
        columns[COUNT, next(iter(columns))[1]] = cells[layout.record].astype(float)
    simplest_first = sorted(columns, key=lambda each: [each[0] != w for w in (COUNT, SIGNAL, SIZE)])
    titles = _titles({column: columns[column] for column in simplest_first})
    about = [
        {"name": each.baseline, "caution": each.baseline_caution, "measure": titles[column]}
        for source, each in modalities.items()
        if (column := baselines.get(source))
    ]
    return {title: columns[column] for column, title in titles.items()}, about


def _by_channel(
    samples: Sequence[Mapping[str, ChannelMeasures]],
) -> dict[str, dict[int, ChannelMeasures]]:
    """Return each channel's measures, by the place of each sample that has the channel."""
    places = [(at, channel) for at, sample in enumerate(samples) for channel in sample]
    found: dict[str, dict[int, ChannelMeasures]] = {}
    for (at, channel), usual in zip(places, one_spelling([c for _, c in places]), strict=True):
        name = channel if usual in samples[at] else usual
        found.setdefault(name, {})[at] = samples[at][channel]
    return found


def _measures_of(measured: Mapping[int, ChannelMeasures], layout: TableLayout) -> dict[str, Floats]:
    of_sample = np.full((3, layout.record.max() + 1), np.nan)
    for at, each in measured.items():
        share = each["signal"] / max(each["pixels"], 1)
        of_sample[:, at] = each["pixels"] * each["pixel_size"], each["peak"], share
    size, peak, signal = of_sample[:, layout.record]
    means = _by_patch({at: each["means"] for at, each in measured.items()}, layout)
    found = {SIZE: size, MEAN: means, PEAK: peak, SIGNAL: signal}
    if np.isnan(peak).all():
        del found[PEAK]
    if any(each["patch_pixels"] for each in measured.values()):
        sizes = {
            at: {patch: count * each["pixel_size"] for patch, count in each["patch_pixels"].items()}
            for at, each in measured.items()
        }
        found[PATCH_SIZE] = _by_patch(sizes, layout)
    return found


def _by_patch(values: Mapping[int, Mapping[str, float]], layout: TableLayout) -> Floats:
    """Give each row its patch's value, or else the mean over its sample's patches."""
    means = {at: fmean(each.values()) for at, each in values.items() if each}
    rows = zip(layout.record.tolist(), layout.patch, strict=True)
    return np.array([values[at].get(p, means[at]) if at in means else np.nan for at, p in rows])


def _titles(columns: Mapping[Column, Floats]) -> dict[Column, str]:
    """Name each column, with its channel unless the name is clear without.

    Channels that share a mask have the same sizes, which are kept once.
    """
    channels = {channel for _, channel in columns}
    times = Counter(what for what, _ in columns)
    first: dict[tuple[str, bytes], list[Column]] = {}
    for (what, channel), values in columns.items():
        content = values.tobytes() if what in (SIZE, PATCH_SIZE) else channel.encode()
        first.setdefault((what, content), []).append((what, channel))
    titles = {}
    for (what, channel), *copies in first.values():
        is_specific = times[what] == 1 and not what.endswith(("size", "intensity", "signal"))
        is_clear = is_specific or len(copies) + 1 == len(channels)
        titles[what, channel] = what if is_clear else f"{what} of {channel}"
    return titles
