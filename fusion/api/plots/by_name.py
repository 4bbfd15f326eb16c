"""Draws one of the report's figures by its name."""

from matplotlib.figure import Figure

from fusion.errors import InputError
from fusion.report.drawing.style import to_figure
from fusion.report.figures.catalogue import FIGURES
from fusion.results.record import RunData


def plot_figure(name: str, result: RunData, needs: str) -> Figure:
    """Return the figure, or refuse a result that lacks what it `needs`."""
    if not isinstance(result, RunData):
        raise InputError(f"plot_{name} takes a result. Open a run folder with fusion.load first.")
    if (chart := FIGURES[name](result)) is None:
        raise InputError(f"plot_{name} does not apply to this result. It needs {needs}.")
    return to_figure(chart.draw)
