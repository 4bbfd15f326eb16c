"""The figures that compare a run's views and candidates."""

from matplotlib.figure import Figure

from fusion.api.plots.by_name import plot_figure
from fusion.results.record import RunData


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
    return plot_figure("by_count", result, "selectors and several numbers of features to keep")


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
    return plot_figure("by_size", result, "two or more views")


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
    return plot_figure("combinations", result, "a scored combination of views")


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
    return plot_figure("honest", result, "a nested score")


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
    return plot_figure("paths", result, "a forward or backward search")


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
    return plot_figure("shapley", result, "two or more views that were scored together")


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
    return plot_figure("budgets", result, "a cost for the views")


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
    return plot_figure("differences", result, "a nested score and two or more views")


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
    return plot_figure("picked", result, "a nested score without a test set, and two or more views")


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
    return plot_figure("stability", result, "selectors")
