"""Each figure of a report as a matplotlib figure, to change and save."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread

from fusion.errors import InputError, listed
from fusion.report.drawing.image_panels import WIDTH, sheet
from fusion.report.drawing.style import to_figure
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
    "plot_honest",
    "plot_information",
    "plot_paths",
    "plot_picked",
    "plot_predicted",
    "plot_roc",
    "plot_shapley",
    "plot_stability",
    "plot_view_confusions",
]


def plot_by_count(result: RunData) -> Figure:
    """Each selector's best score at each number of features."""
    return _plot("by_count", result, "selectors and several numbers of features to keep")


def plot_by_size(result: RunData) -> Figure:
    """The best score for each number of views."""
    return _plot("by_size", result, "two or more views")


def plot_calibration(result: RunData) -> Figure:
    """Observed shares against probabilities that were calibrated on other subjects."""
    needs = "a nested score, and two to six classes of at least five scored subjects each"
    return _plot("calibration", result, needs)


def plot_combinations(result: RunData) -> Figure:
    """The leading sets of views, as an UpSet chart."""
    return _plot("combinations", result, "a scored combination of views")


def plot_confusion(result: RunData) -> Figure:
    """The confusion matrix of the honest predictions."""
    return _plot("confusion", result, "a nested score and classes")


def plot_decision(result: RunData) -> Figure:
    """The net benefit of acting on the honest predictions, at each threshold."""
    needs = "a nested score, and two classes of at least five scored subjects each"
    return _plot("decision", result, needs)


def plot_honest(result: RunData) -> Figure:
    """The honest score, the blend and each view alone, all nested."""
    return _plot("honest", result, "a nested score")


def plot_paths(result: RunData) -> Figure:
    """The score at each step of the leading stepwise searches."""
    return _plot("paths", result, "a forward or backward search")


def plot_predicted(result: RunData) -> Figure:
    """The honest predictions against the true values."""
    return _plot("predicted", result, "a nested score and a continuous target")


def plot_roc(result: RunData) -> Figure:
    """The ROC curve of the honest predictions."""
    return _plot("roc", result, "a nested score and classes")


def plot_shapley(result: RunData) -> Figure:
    """Each view's Shapley value."""
    return _plot("shapley", result, "two or more views that were scored together")


def plot_budgets(result: RunData) -> Figure:
    """The best set of views for each budget."""
    return _plot("budgets", result, "a cost for the views")


def plot_differences(result: RunData) -> Figure:
    """The paired differences between single views, with their intervals."""
    return _plot("differences", result, "a nested score and two or more views")


def plot_picked(result: RunData) -> Figure:
    """How often each view was picked."""
    return _plot("picked", result, "a nested score without a test set, and two or more views")


def plot_stability(result: RunData) -> Figure:
    """How often each feature was selected."""
    return _plot("stability", result, "selectors")


def plot_view_confusions(result: RunData) -> Figure:
    """The confusion matrix of each leading view's best method."""
    return _plot("view_confusions", result, "classes and two or more views")


def plot_explanation(result: RunData, name: str) -> Figure:
    """The stored picture of `result.explanations[name]`. To edit it, use its `svg` or `table`."""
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
    """The cumulative variance and measures of a comparison in an information run's folder."""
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
