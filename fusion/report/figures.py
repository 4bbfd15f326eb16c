"""The list of a result's figures, and their files."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fusion.report import held_out_figures, row_figures, view_figures
from fusion.report.canvas import Chart, to_files
from fusion.results.folder import write_explanations
from fusion.results.record import Explanation, Record

FIGURES: dict[str, Callable[[Record], Chart | None]] = {
    "combinations": view_figures.combinations,
    "by_size": view_figures.by_size,
    "shapley": row_figures.shapley,
    "picked": row_figures.picked,
    "budgets": row_figures.budgets,
    "paths": view_figures.paths,
    "by_count": view_figures.by_count,
    "honest": row_figures.honest,
    "differences": row_figures.differences,
    "stability": row_figures.stability,
    "roc": held_out_figures.roc,
    "calibration": held_out_figures.calibration,
    "decision": held_out_figures.decision,
    "confusion": held_out_figures.confusion,
    "view_confusions": held_out_figures.view_confusions,
    "predicted": held_out_figures.predicted,
}
"""Each gives None where it does not apply."""


def charts(record: Record) -> dict[str, Chart]:
    return {name: chart for name, make in FIGURES.items() if (chart := make(record))}


def written(charts: Mapping[str, Chart], folder: Path) -> dict[str, Explanation]:
    """Each chart, once it is in `folder/figures` as SVG, PNG and CSV."""
    drawn = {
        name: Explanation(name, "", table, *to_files(draw))
        for name, (table, draw) in charts.items()
    }
    write_explanations(drawn, folder, "figures")
    return drawn
