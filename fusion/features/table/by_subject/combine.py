"""Applies a cohort's `lesions` and `visits` to its feature table."""

from collections.abc import Collection, Sequence

import numpy as np
from xarray import DataArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.manifest.visits import number_visits
from fusion.errors import listed
from fusion.features.extraction.settings.recipe import ExtractorSpec
from fusion.features.table.by_subject.change import change_between_columns, change_between_rows
from fusion.features.table.by_subject.lesions import SUM, pool_across_rows
from fusion.features.table.by_subject.merge_rows import group_rows
from fusion.features.table.schema import coordinate, is_category
from fusion.interfaces import Floats, Integers
from fusion.study import Cohort


def combine_rows(
    table: DataArray,
    cohort: Cohort,
    records: Sequence[ManifestRow],
    weights: Floats,
    wanted: Sequence[ExtractorSpec],
    changing: Collection[str] | None,
) -> DataArray:
    """Pool each subject's lesions at each visit, and then take the change between the visits.

    `records` has each row's record, and `weights` the weights of the measured features, from
    `pool_within_samples`. Samples that are new to a predictor have `changing`: the channels that
    had a change in its study.
    """
    relative, visit = cohort.change == "relative", np.zeros(len(table), int)
    if cohort.visit and cohort.visits:
        visit = number_visits(cohort, records)
        if others := dict.fromkeys(r.visit for r, at in zip(records, visit, strict=True) if at < 0):
            table.attrs["notes"].append(
                f"The rows of other visits were left out: {listed(others, 8)}."
            )
    if cohort.merges_rows:
        rows = np.flatnonzero((visit >= 0) & ~coordinate(table, "augmented"))
        groups = group_rows(table, rows, visit)
        visit = visit[[group[0] for group in groups]]
        if cohort.lesions:
            table = _pool_lesions(table, groups, cohort, records, weights, wanted)
        else:
            table = _average(table, groups)
    if cohort.visit and cohort.visits:
        table = change_between_rows(table, visit, cohort.visits, relative, changing)
    elif cohort.visits:
        table = change_between_columns(table, cohort.visits, relative, changing is not None)
    return table


def _pool_lesions(
    table: DataArray,
    groups: Sequence[Integers],
    cohort: Cohort,
    records: Sequence[ManifestRow],
    weights: Floats,
    wanted: Sequence[ExtractorSpec],
) -> DataArray:
    """Pool each group of rows. Features from tables are weighed by the column `lesion_size`."""
    sizes = np.array([record.cells.get(cohort.lesion_size or "", np.nan) for record in records])
    sizes = np.ones(len(table)) if cohort.lesions == "mean" else np.where(sizes > 0, sizes, np.nan)
    given = np.broadcast_to(sizes[:, None], (len(table), table.shape[1] - weights.shape[1]))
    weights = np.hstack([weights, given])
    additive = [each.name for each in wanted if each.extractor.is_additive]
    rules = np.where(np.isin(coordinate(table, "extractor"), additive), SUM, str(cohort.lesions))
    weights, ways = _choosing_categories(table, weights, rules)
    return pool_across_rows(table, groups, weights, ways, size_column=cohort.lesion_size)


def _average(table: DataArray, groups: Sequence[Integers]) -> DataArray:
    if any(len(rows) > 1 for rows in groups):
        table.attrs["notes"].append("A subject's samples or patches of one visit were averaged.")
    weights, rules = _choosing_categories(table, np.ones(table.shape), np.array("mean"))
    return pool_across_rows(table, groups, weights, rules, adds_sizes=False)


def _choosing_categories(
    table: DataArray, weights: Floats, rules: np.ndarray
) -> tuple[Floats, list[str]]:
    """A category has no mean, so it takes the value of the heaviest row that has one."""
    categorical = is_category(table)
    weights = np.where(categorical & np.isnan(table.values), 0, weights)
    return weights, np.where(categorical, "largest", rules).tolist()
