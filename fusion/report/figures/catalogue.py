"""The list of a result's figures, and their files."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fusion.report.drawing.style import Chart, to_files
from fusion.report.figures import bars, decision_curves, predictions, views
from fusion.report.survival import figures as survival
from fusion.results.folder import write_explanations
from fusion.results.record import Explanation, RunData

FIGURES: dict[str, Callable[[RunData], Chart | None]] = {
    "combinations": views.combinations,
    "by_size": views.by_size,
    "shapley": bars.shapley,
    "picked": bars.picked,
    "budgets": bars.budgets,
    "paths": views.paths,
    "by_count": views.by_count,
    "honest": bars.honest,
    "differences": bars.differences,
    "stability": bars.stability,
    "roc": predictions.roc,
    "calibration": lambda record: predictions.calibration(record) or survival.calibration(record),
    "decision": predictions.decision,
    "reference_decision": decision_curves.against_reference,
    "confusion": predictions.confusion,
    "view_confusions": predictions.view_confusions,
    "predicted": predictions.predicted,
    "kaplan_meier": survival.kaplan_meier,
    "hazard_ratios": survival.hazard_ratios,
}
"""Each function returns None where its figure does not apply to the run."""


def charts(record: RunData) -> dict[str, Chart]:
    return {name: chart for name, make in FIGURES.items() if (chart := make(record))}


def written(charts: Mapping[str, Chart], folder: Path) -> dict[str, Explanation]:
    """Write each chart into `folder/figures` as SVG, PNG and CSV, and return the drawn figures."""
    drawn = {
        name: Explanation(name, "", table, *to_files(draw))
        for name, (table, draw) in charts.items()
    }
    write_explanations(drawn, folder, "figures")
    return drawn
