"""The contract of analyses."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusion.api.compare import compare
from fusion.interfaces import Analysis, Findings
from fusion.pipeline.analyses import add_findings
from fusion.pipeline.run_view import RunView
from fusion.report.drawing.render_exhibits import FAILED_EXHIBIT
from fusion.results.record import RunData
from fusion.testing.rules import require, rule

SUBJECTS = 24
OUTCOMES: dict[str, dict[str, Any]] = {
    "two classes": {"labels": ["healthy", "ill"] * (SUBJECTS // 2)},
    "several classes": {"labels": ["a", "b", "c"] * (SUBJECTS // 3)},
    "ordered classes": {"labels": ["a", "b", "c"] * (SUBJECTS // 3), "order": ["c", "a", "b"]},
    "a continuous target": {"labels": np.arange(SUBJECTS) / 7},
    "a time to an event": {"durations": np.arange(SUBJECTS), "events": np.arange(SUBJECTS) % 3 > 0},
}


def check_analysis(analysis: Analysis) -> None:
    """Run the analysis twice on a simulated run of each kind of outcome."""
    for outcome, labels in OUTCOMES.items():
        record, view = _simulate_run(labels)
        with rule(f"analyses a run with {outcome}, and writes to nothing that it is given"):
            findings = [analysis.analyse(view) for _ in range(2)]
        with rule("returns Findings that can be stored"):
            first, second = (add_findings(record, "checked", each) for each in findings)
        for each in first.explanations.values():
            failed = each.caption.startswith(FAILED_EXHIBIT)
            require(not failed, "returns exhibits that can be drawn", each.caption)
        require(_content(first) == _content(second), "is deterministic")


def _simulate_run(labels: dict[str, Any]) -> tuple[RunData, RunView]:
    """Return a small run that has a missing view and a covariate, and its view."""
    views: list[RunView] = []

    class KeepView(Analysis):
        def analyse(self, run: RunView) -> Findings:
            views.append(run)
            return Findings()

    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, SUBJECTS, 3))
    second[0] = np.nan
    result = compare(
        {"first": first, "second": second},
        subject_per_row=True,
        covariates={"age": rng.uniform(20, 80, SUBJECTS)},
        folds=3,
        repeats=1,
        permutations=0,
        jobs=1,
        analyses=[KeepView()],
        **labels,
    )
    return replace(result, explanations={}, sections=[]), views[0]


def _content(record: RunData) -> object:
    exhibits = [
        (name, each.caption, each.table is not None and each.table.to_csv(), each.png)
        for name, each in record.explanations.items()
    ]
    return record.summary, record.sections, exhibits
