"""The figures of a run's explanations, and of a run that measures information."""

from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.image import imread

from fusion.errors import InputError, listed
from fusion.report.drawing.style import WIDTH, sheet, to_figure
from fusion.report.information.page import charts
from fusion.results import information
from fusion.results.record import RunData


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
