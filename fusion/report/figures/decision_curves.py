"""Draws net benefit against the threshold."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from fusion.report.drawing.style import GREY, INK, SIDE, Chart, Legend, line_style, one_axes
from fusion.report.sections.decision_curves import side_curves
from fusion.report.sections.reference import event, is_asked, side_names
from fusion.results.record import RunData


def against_reference(record: RunData) -> Chart | None:
    found = record.summary["reference"]
    if not (found and is_asked(record.summary) and found["scores"] and event(record.summary)):
        return None
    titles = {side: f"Act by {name}" for side, name in side_names(found).items()}
    return chart_of(side_curves(record), titles, 1.5 * SIDE)


def chart_of(table: pd.DataFrame, titles: Mapping[str, str], width: float = SIDE) -> Chart:
    """Draw the columns of `table` that have `titles`, beside acting on everyone and on no one."""
    return Chart(table, one_axes(partial(_curves, table, titles), (width, SIDE)))


def _curves(table: pd.DataFrame, titles: Mapping[str, str], axes: Axes) -> Legend:
    at, top = table["threshold"], table["all"].iloc[0] + 0.01
    legend = {
        title: axes.plot(at, table[column], zorder=3, **line_style(number))[0]
        for number, (column, title) in enumerate(titles.items())
    }
    legend["Act on everyone"] = axes.plot(at, table["all"], color=GREY, linewidth=1.2)[0]
    legend["Act on no one"] = axes.axhline(0, color=INK, linewidth=1, linestyle=":")
    axes.set(xlim=(0, 1), ylim=(-0.25 * top, 1.08 * top))
    axes.set(xlabel="Threshold probability", ylabel="Net benefit")
    return legend
