"""Bars of importance, the SHAP beeswarm and the greedy paths."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion.analysis.importance.shap import ShapValues
from fusion.analysis.views.greedy_paths import Paths
from fusion.interfaces import Floats
from fusion.report.drawing.style import COLOURS, GREY, INK, label, labels, line_style, room_for
from fusion.report.wording import metric_name

MOST_SHOWN = 15
MOST_PANELS = 4
MOST_NAMED_STEPS = 12


def bars(
    table: pd.DataFrame, by: str, axis: str, hue: str, groups: list[str], figure: Figure
) -> None:
    """The first lines of `table`, named by the column `by` and coloured by the column `hue`."""
    shown = table.head(MOST_SHOWN)
    axes = _named_lines(figure, list(shown[by]), 1)[0]
    palette = dict(zip(groups, COLOURS, strict=False)) if len(groups) <= len(COLOURS) else {}
    axes.barh(
        range(len(shown)),
        shown["importance"],
        xerr=shown["sd"].to_numpy() if "sd" in shown else None,
        color=[palette.get(name, COLOURS[0]) for name in shown[hue]],
        error_kw={"ecolor": INK, "elinewidth": 0.8},
    )
    axes.set_xlabel(axis)


def beeswarm(found: ShapValues, ranked: list[int], figure: Figure) -> None:
    top, outputs = ranked[:MOST_SHOWN], found.outputs[:MOST_PANELS]
    panels = _named_lines(figure, list(found.features["feature"].iloc[top]), len(outputs), 2.6)
    for at, (axes, name) in enumerate(zip(panels, outputs, strict=True)):
        values = found.values[:, top, at].T
        width = np.ptp(values) / 60 or 1
        dots = axes.scatter(
            values,
            [line + _stacked(each, width) for line, each in enumerate(values)],
            c=found.standardised[:, top].T,
            cmap=colormaps["coolwarm"].with_extremes(bad=INK),
            vmin=-2,
            vmax=2,
            s=16,
            edgecolors=GREY,
            linewidths=0.3,
            plotnonfinite=True,
        )
        towards = "Towards\n" if len(outputs) > 1 else "SHAP value, towards "
        axes.set_xlabel(towards + label(name) if name else "SHAP value, in the target's unit")
    figure.colorbar(
        dots, ax=panels, label="Feature, in SDs from its mean", aspect=35, pad=0.02, fraction=0.11
    )


def paths(found: Paths, figure: Figure) -> None:
    figure.set_layout_engine("none")
    axes, steps = figure.add_axes((0.1, 0.14, 0.88, 0.76)), found.steps
    sizes = int(steps["size"].max())
    looks = [("forward", "+", "o", 9), ("backward", "\N{MINUS SIGN}", "x", -16)]
    for number, (direction, sign, marker, rise) in enumerate(looks):
        path, style = steps[steps["direction"] == direction], line_style(number)
        axes.plot(path["size"], path["value"], marker=marker, label=direction, **style)
        for size, value, view in path[["size", "value", "changed"]].itertuples(index=False):
            if view and sizes <= MOST_NAMED_STEPS:
                axes.annotate(
                    sign + label(view),
                    (size, value),
                    (0, rise),
                    textcoords="offset points",
                    ha="center",
                    color=style["color"],
                    fontsize=9 if sizes < 8 else 7,
                    bbox={"color": "white", "alpha": 0.8, "pad": 0},
                )
    axes.set(
        xlabel="Views",
        ylabel=metric_name(found.metric),
        xticks=range(1, sizes + 1, 1 + sizes // 20),
    )
    axes.margins(x=0.1, y=0.15)
    low, high = np.clip(axes.get_ylim(), *found.limits)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= round(tick, 9) <= high])
    figure.legend(loc="upper right", ncols=2, frameon=False)


def _named_lines(figure: Figure, names: list[str], panels: int, least: float = 0) -> list[Axes]:
    """Panels side by side, with one line for each name from the top down."""
    shown = labels(names)
    pitch = 0.38 if any("\n" in name for name in shown) else 0.27
    height = max(0.9 + pitch * len(names), least)
    figure.set_size_inches(9, height)
    figure.set_layout_engine("none")
    edges = {"left": room_for(shown) / 9, "right": 0.975, "wspace": 0.1}
    edges |= {"bottom": (0.55 + 0.17 * (panels > 1)) / height, "top": 1 - 0.1 / height}
    row = list(
        figure.subplots(1, panels, sharex=True, sharey=True, squeeze=False, gridspec_kw=edges)[0]
    )
    row[0].set_yticks(range(len(names)), shown, linespacing=1)
    row[0].set_ylim(len(names) - 0.4, -0.6)
    for axes in row:
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    return row


def _stacked(values: Floats, width: float) -> Floats:
    """Offsets that pile up close values on either side of their line."""
    place = pd.Series(values).groupby(np.round(values / width)).cumcount().to_numpy()
    offsets = (place + 1) // 2 * (-1.0) ** place
    return np.asarray(0.38 * offsets / max(offsets.max(), -offsets.min(), 3))
