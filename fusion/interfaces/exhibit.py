"""The tables and figures that entries add to a report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import floor, log10
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Exhibit:
    """A table, a figure or both, with a title and a caption. The report only lays it out.

    Examples
    --------
    >>> def draw(figure):
    ...     figure.subplots().plot([1, 4, 9])
    >>> Exhibit("squares", "Squares", "The first three.", draw=draw).table is None
    True
    """

    name: str
    """Its key in `result.explanations`, and its files' name."""
    title: str
    caption: str
    table: DataFrame | None = None
    """Columns of numbers or text. The index is dropped."""
    draw: Callable[[Figure], None] | None = None
    """Draws on an empty figure of 9 x 4 inches, which it may resize. The colours "C0" to "C5"
    are the report's, which colour-blind readers can tell apart."""
    reading: str = ""
    """One sentence on how to read the figure. The report prints it above the figure."""


def scale_bar(
    axes: Axes,
    pixel: float = 1,
    unit: str = "pixel",
    edges: tuple[float, float, float] | None = None,
) -> None:
    """Draw a bar of a round length in the lower left corner of the picture on `axes`.

    Parameters
    ----------
    axes : matplotlib.axes.Axes
    pixel : float
        The width of one step along x, in `unit`.
    unit : str
    edges : (float, float, float), optional
        The picture's left, right and bottom, if it does not fill the axes.
    """
    from matplotlib.transforms import offset_copy

    left, right, bottom = edges or (*axes.get_xlim(), axes.get_ylim()[0])
    room = (right - left) * pixel / 3
    length = max(n for n in (0.5, 1, 2, 5) if n * 10 ** floor(log10(room)) <= room)
    length *= 10 ** floor(log10(room))
    inside = offset_copy(axes.transData, axes.get_figure(), 5, 5, "points")  # type: ignore[arg-type]
    for colour, thickness in (("black", 4), ("white", 2)):
        ends = (left, left + length / pixel), (bottom, bottom)
        (line,) = axes.plot(*ends, c=colour, lw=thickness, scalex=False, scaley=False)
        line.set(transform=inside, solid_capstyle="butt")
    axes.annotate(
        f"{length:g} {'px' if unit == 'pixel' else unit}",
        (left, bottom),
        (5, 11),
        textcoords="offset points",
        color="white",
        size=8,
        bbox={"facecolor": "black", "alpha": 0.6, "pad": 1, "linewidth": 0},
        annotation_clip=False,
        in_layout=False,
    )
