"""The figure of cells or patches within their subjects."""

from collections.abc import Sequence
from typing import cast

from matplotlib.figure import Figure

from fusion.analysis.labelled_rows import labelled_rows
from fusion.errors import InputError
from fusion.evaluation.outcomes import stored_outcome
from fusion.features.table.schema import coordinate
from fusion.interfaces import Analysis
from fusion.interfaces.analysis_hooks import ShowsCells
from fusion.registry import create, defaults
from fusion.report.drawing.style import to_figure
from fusion.results.record import RunData


def plot_cells(result: RunData, features: str | Sequence[str] = ()) -> Figure:
    """Plot every cell or patch within its subject, with p-values from the subjects' means.

    Parameters
    ----------
    result : Result
        A result whose subjects have several rows.
    features : str or sequence of str, optional
        The features to draw, as `features.csv` names them. By default, those that follow the
        label most clearly.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(result, RunData):
        raise InputError("plot_cells takes a result. Open a run folder with fusion.load first.")
    table, outcome = result.features, stored_outcome(result.summary)
    rows = labelled_rows(table, outcome.positive, outcome.task, outcome.order)
    named = (features,) if isinstance(features, str) else tuple(features)
    analysis = cast(ShowsCells, create(Analysis, defaults("plot_cells")[0], features=named))
    subjects = coordinate(table, "subject").tolist()
    exhibit = analysis.show_cells(rows, subjects, outcome.ordered)
    if exhibit is None or exhibit.draw is None:
        raise InputError(
            "plot_cells does not apply to this result. It needs subjects with several rows, such "
            "as cells or patches."
        )
    return to_figure(exhibit.draw)
