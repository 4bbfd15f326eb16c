"""Finds the features with the smallest p that can be mapped, and the regions to map them on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import pandas as pd

from fusion import Extractor, ExtractorSpec, MapsWindows, MeasuresObjects, Region, RunView
from fusion_plugins.analyses.groups.choose_tests import run_tests, select_label_tests
from fusion_plugins.analyses.groups.means import average_subjects
from fusion_plugins.analyses.groups.typical_samples import typical_rows

ALIKE = 0.9
"""A feature is passed over if its rank correlation with one that is shown is this strong."""


@dataclass(frozen=True)
class LeadingFeature:
    """A column of the feature table, and how to measure it in each group's typical region."""

    column: str
    rank: int
    """Its place among all features, from 1 for the smallest p."""
    p: float
    extractor: Extractor
    name: str
    """The extractor's own name for it."""
    regions: Mapping[str, tuple[str, Region]]
    """By group, the name of the typical sample and its region."""


def leading_features(run: RunView, count: int) -> list[LeadingFeature]:
    """Return up to `count` features that are unlike each other, with the smallest p first."""
    specs = [spec for spec in run.extractors if _suits_windows(spec.extractor)]
    if not specs:
        return []
    rows, table = run.labelled_rows(), run.table
    ranked = select_label_tests(run_tests(rows)).dropna(subset="p")
    means = pd.DataFrame(average_subjects(rows).values, columns=rows.names)
    about = (table[each].values.tolist() for each in ("name", "extractor", "feature_set"))
    made_by = {name: (by, in_set) for name, by, in_set in zip(*about, strict=True)}
    typical = {group: run.open_row(row) for group, row in typical_rows(rows).items()}

    @cache
    def regions_of(number: int) -> dict[str, dict[str, tuple[str, Region]]]:
        """Return an extractor's regions of single channels, by view and group."""
        found: dict[str, dict[str, tuple[str, Region]]] = {}
        for group, images in typical.items():
            for view, region in images.regions(specs[number]).items():
                if not region.channels and region.image.dtype != bool:
                    found.setdefault(view, {})[group] = images.name, region
        return found

    chosen: list[LeadingFeature] = []
    tested = ranked[["feature", "channel", "p"]].itertuples(index=False)
    for rank, (column, view, p) in enumerate(tested, start=1):
        extractor, feature_set = made_by.get(column, ("", ""))
        for number, spec in enumerate(specs):
            if spec.name != extractor or feature_set not in spec.sets:
                continue
            regions = regions_of(number).get(view)
            if not regions or not (name := _own_name(column, view, spec, regions)):
                continue
            if not _repeats(means, column, [each.column for each in chosen]):
                chosen.append(LeadingFeature(column, rank, p, spec.extractor, name, regions))
            break
        if len(chosen) == count:
            break
    return chosen


def _suits_windows(extractor: Extractor) -> bool:
    """Whether a small window means something to it. A network, say, needs a whole picture."""
    if isinstance(extractor, MapsWindows):
        return True
    needs_more = extractor.needs_channels or extractor.needs_masks or extractor.reads_masks
    needs_more = needs_more or extractor.reads_context or type(extractor).needs_range is True
    return extractor.level == "patch" and not (needs_more or isinstance(extractor, MeasuresObjects))


def _own_name(
    column: str, view: str, spec: ExtractorSpec, regions: Mapping[str, tuple[str, Region]]
) -> str:
    """Return the feature that the column holds as it was measured, or "" if it holds none."""
    _, region = next(iter(regions.values()))
    for name in spec.extractor.features(region.image.ndim):
        if column in (f"{view}_{name}", f"{view}_{spec.label}_{name}"):
            return "" if spec.extractor.tags(name).get("family") == "diagnostics" else name
    return ""


def _repeats(means: pd.DataFrame, column: str, shown: Sequence[str]) -> bool:
    correlations = means[[column, *shown]].corr("spearman").to_numpy()[0, 1:]
    return bool((abs(correlations) >= ALIKE).any())
