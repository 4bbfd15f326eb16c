"""How the classes differ, whatever the model: group tests, trends and typical samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from xarray import DataArray

from fusion.analysis.groups.choose_tests import run_tests
from fusion.analysis.groups.subject_means import SubjectMeans, rows_of
from fusion.analysis.groups.trend import trend_tests
from fusion.analysis.groups.typical_samples import (
    Typical,
    examples,
    load_typical,
    telling_extractors,
)
from fusion.evaluation.data.dataset import Dataset
from fusion.features.extraction.recipe import ExtractorSpec
from fusion.features.table.schema import coordinate, view_of_features
from fusion.interfaces import Exhibit
from fusion.report.drawing.render_exhibits import try_exhibits
from fusion.report.figures.composites import composite_exhibit
from fusion.report.sections import groups, stages

if TYPE_CHECKING:
    from fusion.results.input_hashes import Images

SCALE = "scale"
"""The tag that colours the segmental map, where features have it."""


def describe(table: DataArray, data: Dataset, images: "Images | None") -> list[Exhibit]:
    return try_exhibits("group_tests", "Group tests", partial(_describe, table, data, images))


def describe_stages(table: DataArray, data: Dataset, by: str) -> list[Exhibit]:
    """For ordered classes. `by` forms the views."""
    make = partial(_stages, table, data, SCALE if SCALE in table.coords else by)
    return try_exhibits("stage_trends", "Features that change with stage", make)


def _stages(table: DataArray, data: Dataset, by: str) -> list[Exhibit]:
    tests = trend_tests(_rows(table, data))
    group = dict(zip(coordinate(table, "name").tolist(), view_of_features(table, by), strict=True))
    return [stages.trend_exhibit(tests), stages.map_exhibit(tests, group, by)]


def _rows(table: DataArray, data: Dataset) -> SubjectMeans:
    return rows_of(table, data.outcome.positive, data.outcome.task, data.outcome.order)


def _describe(table: DataArray, data: Dataset, images: "Images | None") -> list[Exhibit]:
    rows = _rows(table, data)
    tests = run_tests(rows)
    exhibits = [groups.tests_exhibit(tests)]
    if rows.classes and len(set(rows.site)) > 1:
        exhibits.append(groups.site_exhibit(run_tests(rows, "site")))
    means = rows.per_subject()
    exhibits.append(
        groups.matrix_exhibit(means, coordinate(table, "subject")[means.source].tolist())
    )
    if images:
        ranked = groups.of_label(tests)
        p = dict(zip(ranked["feature"], ranked["p"], strict=True))
        pictures = partial(
            _pictures, table, rows, images, p, list(dict.fromkeys(ranked["channel"]))
        )
        exhibits += try_exhibits("composites", "Typical samples", pictures)
    return exhibits


def _pictures(
    table: DataArray,
    rows: SubjectMeans,
    images: "Images",
    p: Mapping[str, float],
    channels: Sequence[str],
) -> list[Exhibit]:
    typical = load_typical(table, rows, *images)
    exhibits = [composite_exhibit(typical, channels)]
    for each in telling_extractors(table, p, images[0]):
        own = partial(_of_extractor, each, typical, channels)
        exhibits += try_exhibits(each.name, f"The extractor {each.name}", own)
    return exhibits


def _of_extractor(
    wanted: ExtractorSpec, typical: Sequence[Typical], channels: Sequence[str]
) -> list[Exhibit]:
    regions = examples(typical, wanted, channels)
    return [
        replace(each, title=f"{each.title} ({wanted.name})")
        for each in (wanted.extractor.explain(regions) if regions else ())
    ]
