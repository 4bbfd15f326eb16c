"""Table 1: the subjects' characteristics, overall and by their outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fusion import (
    Analysis,
    Covariate,
    Dataset,
    Exhibit,
    Findings,
    Floats,
    Mask,
    ReportSection,
    RunView,
    hazards,
)
from fusion_plugins.analyses.cohort import cells
from fusion_plugins.analyses.cohort.characteristics import SEVERAL, combine, list_characteristics

NAME, TITLE = "table_1", "Table 1: the subjects"
QUARTILES = "median [IQR]"
Row = list[str]


class TableOne(Analysis):
    """Describes the subjects by class or by event, as the first table of a paper does."""

    views: list[str] | None = None
    """The views whose columns are listed. By default: a reference, and any that looks clinical."""

    def analyse(self, run: RunView) -> Findings:
        data, notes = run.cohort, list[str]()
        columns = list_characteristics(run, self.views, notes)
        is_timed = data.outcome.is_time_to_event
        if not (columns or is_timed):
            return Findings()
        groups = _form_groups(data, is_timed)
        owner = data.subject[data.first_row]
        rows = list(_describe_times(data, groups, run.summary["unit"])) if is_timed else []
        if not (is_timed or data.outcome.classes):
            columns.insert(0, Covariate("Target", data.truth[:, 0]))
        for column in columns:
            by_subject = [
                combine(
                    replace(column, values=column.values[inside]), pd.factorize(owner[inside])[0]
                )
                for _, inside in groups
            ]
            rows += _describe_column(column, by_subject)
        if data.sample[-1] + 1 > data.subjects:
            counts = [len(np.unique(data.sample[inside[data.unit]])) for _, inside in groups]
            rows.append(["Samples", "n", *map(str, counts)])
        headings = [f"{name} (n = {len(np.unique(owner[inside]))})" for name, inside in groups]
        table = pd.DataFrame(rows, columns=["Characteristic", "Level", *headings])
        exhibit = Exhibit(NAME, TITLE, " ".join([*_explain(data, is_timed), *notes]), table)
        section = ReportSection("table-1", TITLE, cells.CHAPTER).listing(exhibit, len(groups))
        return Findings(sections=[section])


def _form_groups(data: Dataset, is_timed: bool) -> list[tuple[str, Mask]]:
    """Return each column's heading and its units."""
    if is_timed:
        parts = {"Event": data.truth[:, 1] == 1, "Censored": data.truth[:, 1] == 0}
    else:
        members = data.outcome.membership(data.truth, np.arange(len(data.truth)))
        parts = dict(zip(data.outcome.classes, members.T, strict=False))
    external = data.external[data.first_row]
    if not external.any():
        groups = [(cells.OVERALL, ~external), *parts.items()]
    else:
        groups = []
        for title, inside in ((cells.TRAINING, ~external), (cells.TEST, external)):
            groups += [(title, inside), *((f"{title}: {n}", inside & p) for n, p in parts.items())]
    return [(name, inside) for name, inside in groups if inside.any()]


def _describe_times(data: Dataset, groups: list[tuple[str, Mask]], unit: str) -> Iterator[Row]:
    truths, unit = [data.truth[inside] for _, inside in groups], f" ({unit})" if unit else ""
    events = [cells.format_share(int(each[:, 1].sum()), len(each)) for each in truths]
    yield ["Events", "n (%)", *events]
    # Those who are chosen for their outcome have no follow-up of their own to estimate.
    whole = [name in (cells.OVERALL, cells.TRAINING, cells.TEST) for name, _ in groups]
    followed = [hazards.quantiles(hazards.reverse(each), [0.5, 0.25, 0.75]) for each in truths]
    said = cells.format_quartiles(followed, "not reached")
    yield [f"Follow-up{unit}", QUARTILES, *np.where(whole, said, "").tolist()]
    observed = cells.format_quartiles([cells.quartiles(each[:, 0]) for each in truths])
    yield [f"Time to the event or censoring{unit}", QUARTILES, *observed]


def _describe_column(column: Covariate, groups: Sequence[Floats]) -> Iterator[Row]:
    """Yield the rows of one characteristic, from the values of each group's subjects."""
    gaps = [int(np.isnan(each).sum()) for each in groups]
    if not column.categories:
        yield [column.name, QUARTILES, *cells.format_quartiles([*map(cells.quartiles, groups)])]
    for code, level in enumerate((*column.categories, SEVERAL) if column.categories else ()):
        counts = [int((each == code).sum()) for each in groups]
        known = (len(each) - missing for each, missing in zip(groups, gaps, strict=True))
        if any(counts):
            yield [column.name, level, *map(cells.format_share, counts, known)]
    if any(gaps):
        yield [column.name, "missing", *map(str, gaps)]


def _explain(data: Dataset, is_timed: bool) -> Iterator[str]:
    yield (
        "The subjects that the run used. Quantities are given as the median [first quartile, third "
        "quartile], and categories as n (% of those whose value is known)."
    )
    if data.rows > data.subjects:
        yield "A subject counts once, with the mean of its samples."
    if data.outcome.classes and data.label_level == "sample":
        yield "One with samples of several classes counts in each, so the columns overlap."
    if is_timed:
        yield "Follow-up is the reverse Kaplan-Meier estimate."
