"""Returns each figure of a report as a matplotlib figure, for users to change and save."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread

from fusion.errors import InputError, listed
from fusion.report.drawing.style import WIDTH, sheet, to_figure
from fusion.report.figures.catalogue import FIGURES
from fusion.report.information.page import charts
from fusion.results import information
from fusion.results.record import RunData

__all__ = [
    "plot_budgets",
    "plot_by_count",
    "plot_by_size",
    "plot_calibration",
    "plot_combinations",
    "plot_confusion",
    "plot_decision",
    "plot_differences",
    "plot_explanation",
    "plot_hazard_ratios",
    "plot_honest",
    "plot_information",
    "plot_kaplan_meier",
    "plot_paths",
    "plot_picked",
    "plot_predicted",
    "plot_reference_decision",
    "plot_roc",
    "plot_shapley",
    "plot_stability",
    "plot_view_confusions",
]


def plot_by_count(result: RunData) -> Figure:
    """Plot each selector's best score at each number of features.

    Parameters
    ----------
    result : Result
        A result with selectors and several numbers of features to keep.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("by_count", result, "selectors and several numbers of features to keep")


def plot_by_size(result: RunData) -> Figure:
    """Plot the best score for each number of views.

    Parameters
    ----------
    result : Result
        A result with two or more views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("by_size", result, "two or more views")


def plot_calibration(result: RunData) -> Figure:
    """Plot observed shares against probabilities that were calibrated on other subjects.

    For a time to an event, it sets Kaplan-Meier's against predicted survival at the horizon.

    Parameters
    ----------
    result : Result
        A result with a nested score, and either a time to an event or two to six classes of at
        least five scored subjects each.

    Returns
    -------
    matplotlib.figure.Figure
    """
    needs = "a nested score, and two to six classes of at least five scored subjects each"
    return _plot("calibration", result, f"{needs}, or else subjects followed up to the horizon")


def plot_combinations(result: RunData) -> Figure:
    """Plot the leading sets of views, as an UpSet chart.

    Parameters
    ----------
    result : Result
        A result with a scored combination of views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("combinations", result, "a scored combination of views")


def plot_confusion(result: RunData) -> Figure:
    """Plot the confusion matrix of the nested, held-out predictions.

    Parameters
    ----------
    result : Result
        A result with a nested score and classes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("confusion", result, "a nested score and classes")


def plot_decision(result: RunData) -> Figure:
    """Plot the net benefit of acting on the nested, held-out predictions, at each threshold.

    Parameters
    ----------
    result : Result
        A result with a nested score, and two classes of at least five scored subjects each.

    Returns
    -------
    matplotlib.figure.Figure
    """
    needs = "a nested score, and two classes of at least five scored subjects each"
    return _plot("decision", result, needs)


def plot_hazard_ratios(result: RunData) -> Figure:
    """Plot the hazard ratios of the nested, held-out risks, with their intervals.

    Parameters
    ----------
    result : Result
        A result with a nested score, a time to an event, and a finite hazard ratio.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("hazard_ratios", result, "a nested score, a time to an event and a finite ratio")


def plot_kaplan_meier(result: RunData) -> Figure:
    """Plot the Kaplan-Meier curves of the nested, held-out risk groups, with the numbers at risk.

    Parameters
    ----------
    result : Result
        A result with a nested score and a time to an event.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("kaplan_meier", result, "a nested score and a time to an event")


def plot_honest(result: RunData) -> Figure:
    """Plot the nested scores of the whole search, the blend and each view alone.

    Parameters
    ----------
    result : Result
        A result with a nested score.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("honest", result, "a nested score")


def plot_paths(result: RunData) -> Figure:
    """Plot the score at each step of the leading stepwise searches.

    Parameters
    ----------
    result : Result
        A result with a forward or backward search.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("paths", result, "a forward or backward search")


def plot_predicted(result: RunData) -> Figure:
    """Plot the nested, held-out predictions against the true values.

    Parameters
    ----------
    result : Result
        A result with a nested score and a continuous target.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("predicted", result, "a nested score and a continuous target")


def plot_reference_decision(result: RunData) -> Figure:
    """Plot the decision curves of the reference, of the other views and of both.

    Parameters
    ----------
    result : Result
        A result with a reference, a nested score, and what a decision curve needs.

    Returns
    -------
    matplotlib.figure.Figure
    """
    needs = "a reference, a nested score, and an outcome that has decision curves"
    return _plot("reference_decision", result, needs)


def plot_roc(result: RunData) -> Figure:
    """Plot the ROC curve of the nested, held-out predictions.

    Parameters
    ----------
    result : Result
        A result with a nested score and classes.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("roc", result, "a nested score and classes")


def plot_shapley(result: RunData) -> Figure:
    """Plot each view's Shapley value.

    Parameters
    ----------
    result : Result
        A result with two or more views that were scored together.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("shapley", result, "two or more views that were scored together")


def plot_budgets(result: RunData) -> Figure:
    """Plot the best set of views for each budget.

    Parameters
    ----------
    result : Result
        A result with a cost for the views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("budgets", result, "a cost for the views")


def plot_differences(result: RunData) -> Figure:
    """Plot the paired differences between single views, with their intervals.

    Parameters
    ----------
    result : Result
        A result with a nested score and two or more views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("differences", result, "a nested score and two or more views")


def plot_picked(result: RunData) -> Figure:
    """Plot how often each view was picked.

    Parameters
    ----------
    result : Result
        A result with a nested score without a test set, and two or more views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("picked", result, "a nested score without a test set, and two or more views")


def plot_stability(result: RunData) -> Figure:
    """Plot how often each feature was selected.

    Parameters
    ----------
    result : Result
        A result with selectors.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("stability", result, "selectors")


def plot_view_confusions(result: RunData) -> Figure:
    """Plot the confusion matrix of each leading view's best method.

    Parameters
    ----------
    result : Result
        A result with classes and two or more views.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _plot("view_confusions", result, "classes and two or more views")


def plot_explanation(result: RunData, name: str) -> Figure:
    """Show the stored picture of an explanation. To edit it, use its `svg` or its `table`.

    Parameters
    ----------
    result : Result
        A result with explanations, most of which need `explain=True`.
    name : str
        A key of `result.explanations`.

    Returns
    -------
    matplotlib.figure.Figure
    """
    drawn = {key: each.png for key, each in result.explanations.items() if each.png}
    if name not in drawn:
        known = f"Choose from {listed(drawn, 30)}." if drawn else "Run with explain=True."
        raise InputError(f"This run has no picture named {name!r}. {known}")
    pixels = imread(BytesIO(drawn[name]))
    height = WIDTH * pixels.shape[0] / pixels.shape[1]

    def draw(figure: Figure) -> None:
        sheet(figure, height).imshow(pixels, extent=(0, WIDTH, height, 0))

    return to_figure(draw)


def plot_information(run: str | Path, number: int = 1) -> Figure:
    """Plot the cumulative variance and the measures of one comparison in an information run.

    Parameters
    ----------
    run : str or Path
        The folder that `information` wrote.
    number : int
        The number of the figure, from 1.

    Returns
    -------
    matplotlib.figure.Figure
    """
    found = charts(information.read(Path(run)))
    if (chart := found.get(f"information_{number}")) is None:
        raise InputError(f"{run} has no figure {number}. Choose from 1 to {len(found)}.")
    return to_figure(chart.draw)


def _plot(name: str, result: RunData, needs: str) -> Figure:
    if not isinstance(result, RunData):
        raise InputError(f"plot_{name} takes a result. Open a run folder with fusion.load first.")
    if (chart := FIGURES[name](result)) is None:
        raise InputError(f"plot_{name} does not apply to this result. It needs {needs}.")
    return to_figure(chart.draw)
