"""The entries that describe how the classes differ, whatever the model.

The tests and figures are imported where they are used, since scipy.stats and matplotlib are slow.
"""

from functools import partial

import pandas as pd

from fusion import Analysis, Exhibit, Findings, LabelledRows, RunView, try_exhibits
from fusion_plugins.analyses.groups.means import average_subjects

SCALE = "scale"
"""The tag that colours the segmental map, where features have it."""


class GroupTests(Analysis):
    """Tests each feature against the label, and shows a typical sample of each class."""

    def analyse(self, run: RunView) -> Findings:
        make = partial(_describe_groups, run)
        return Findings(exhibits=try_exhibits("group_tests", "Group tests", make))

    def compare_groups(self, rows: LabelledRows, factor: str | None) -> pd.DataFrame:
        from fusion_plugins.analyses.groups.choose_tests import run_tests

        return run_tests(rows, factor).table


class StageTrends(Analysis):
    """Finds the features that rise or fall over ordered classes, and draws the segmental map."""

    def analyse(self, run: RunView) -> Findings:
        if not run.data.outcome.ordered:
            return Findings()
        make = partial(_describe_stages, run)
        return Findings(
            exhibits=try_exhibits("stage_trends", "Features that change with stage", make)
        )


def _describe_stages(run: RunView) -> list[Exhibit]:
    from fusion_plugins.analyses.groups.stage_exhibits import map_exhibit, trend_exhibit
    from fusion_plugins.analyses.groups.trend import trend_tests

    by = SCALE if SCALE in run.table.coords else run.settings.by
    tests = trend_tests(run.labelled_rows())
    views = dict(zip(tests.means.names.tolist(), tests.means.channels.tolist(), strict=True))
    return [trend_exhibit(tests), map_exhibit(tests, views | run.group_features(by), by)]


def _describe_groups(run: RunView) -> list[Exhibit]:
    from fusion_plugins.analyses.groups import group_exhibits
    from fusion_plugins.analyses.groups.choose_tests import run_tests, select_label_tests

    rows = run.labelled_rows()
    tests = run_tests(rows)
    exhibits = [group_exhibits.tests_exhibit(tests)]
    if rows.classes and len(set(rows.site)) > 1:
        exhibits.append(group_exhibits.site_exhibit(run_tests(rows, "site")))
    means = average_subjects(rows)
    subjects = run.table["subject"].values[means.source].tolist()
    exhibits.append(group_exhibits.matrix_exhibit(means, subjects))
    if run.has_images:
        show = partial(_show_typical_samples, run, rows, select_label_tests(tests))
        exhibits += try_exhibits("composites", "Typical samples", show)
    return exhibits


def _show_typical_samples(run: RunView, rows: LabelledRows, ranked: pd.DataFrame) -> list[Exhibit]:
    """Show the images, and what each extractor sees in them. `ranked` has the smallest p first."""
    from fusion_plugins.analyses.groups import typical_samples
    from fusion_plugins.analyses.pictures.composites import sample_exhibits

    p = dict(zip(ranked["feature"], ranked["p"], strict=True))
    channels = list(dict.fromkeys(ranked["channel"]))
    typical = {name: run.open_row(row) for name, row in typical_samples.typical_rows(rows).items()}
    exhibits = sample_exhibits(typical, channels)
    for each in typical_samples.leading_extractors(run.table, p, run.extractors):
        show = partial(typical_samples.extractor_exhibits, each, typical, channels)
        exhibits += try_exhibits(each.name, f"The extractor {each.name}", show)
    return exhibits
