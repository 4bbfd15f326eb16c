"""The figures of a run's held-out predictions."""

from matplotlib.figure import Figure

from fusion.api.plots.by_name import plot_figure
from fusion.results.record import RunData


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
    return plot_figure(
        "calibration", result, f"{needs}, or else subjects followed up to the horizon"
    )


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
    return plot_figure("confusion", result, "a nested score and classes")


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
    return plot_figure("decision", result, needs)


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
    return plot_figure(
        "hazard_ratios", result, "a nested score, a time to an event and a finite ratio"
    )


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
    return plot_figure("kaplan_meier", result, "a nested score and a time to an event")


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
    return plot_figure("predicted", result, "a nested score and a continuous target")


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
    return plot_figure("reference_decision", result, needs)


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
    return plot_figure("roc", result, "a nested score and classes")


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
    return plot_figure("view_confusions", result, "classes and two or more views")
