"""Draws importances as bars, and SHAP values as a beeswarm."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion import Exhibit, Floats
from fusion.drawing import COLOURS, GREY, INK, WIDTH, fit_label, labels, room_for

MOST_SHOWN = 15
MOST_PANELS = 4


def rank(table: pd.DataFrame) -> pd.DataFrame:
    """Put the most important line first."""
    return table.sort_values("importance", ascending=False, kind="stable")


def bar_exhibit(
    method: str, by: str, caption: str, table: pd.DataFrame, axis: str, hue: str, noun: str = ""
) -> Exhibit:
    """Show a table of importances as bars, named by the column `by` and coloured by `hue`.

    `noun` is what the text calls a line of the table, if that is not `by`.
    """
    groups, table = list(table[hue].unique()), rank(table)
    name, title = f"{method}_by_{by}", f"{method.title()} importance by {noun or by}"
    if not table["importance"].fillna(0).any():
        return Exhibit(
            name, title, f"No single {noun or by} makes a difference here. {caption}", table
        )
    if len(table) > MOST_SHOWN:
        caption += f" The top {MOST_SHOWN} of {len(table):,} are drawn."
    return Exhibit(
        name,
        title,
        caption,
        table,
        partial(_draw_bars, table, by, axis, hue, groups),
        reading="The longer the bar, the more the model relies on what it names.",
    )


def _draw_bars(
    table: pd.DataFrame, by: str, axis: str, hue: str, groups: list[str], figure: Figure
) -> None:
    shown = table.head(MOST_SHOWN)
    axes = _make_panels(figure, list(shown[by]), 1)[0]
    palette = dict(zip(groups, COLOURS, strict=False)) if len(groups) <= len(COLOURS) else {}
    axes.barh(
        range(len(shown)),
        shown["importance"],
        xerr=shown["sd"].to_numpy() if "sd" in shown else None,
        color=[palette.get(name, COLOURS[0]) for name in shown[hue]],
        error_kw={"ecolor": INK, "elinewidth": 0.8},
    )
    axes.set_xlabel(axis)


def draw_beeswarm(
    names: list[str], outputs: Sequence[str], shap: Floats, standardised: Floats, figure: Figure
) -> None:
    """Draw a panel for each output of `shap`, which is (rows, features, outputs)."""
    panels = _make_panels(figure, names, len(outputs), 2.6)
    for at, (axes, name) in enumerate(zip(panels, outputs, strict=True)):
        values = shap[..., at].T
        width = np.ptp(values) / 60 or 1
        dots = axes.scatter(
            values,
            [line + _pile_up(each, width) for line, each in enumerate(values)],
            c=standardised.T,
            cmap=colormaps["coolwarm"].with_extremes(bad=INK),
            vmin=-2,
            vmax=2,
            s=16,
            edgecolors=GREY,
            linewidths=0.3,
            plotnonfinite=True,
        )
        towards = "Towards\n" if len(outputs) > 1 else "SHAP value, towards "
        room = 0.85 * axes.get_position().width * WIDTH if len(outputs) > 1 else 3
        axes.set_xlabel(
            towards + fit_label(name, room, 10)
            if name
            else "SHAP value, towards a higher prediction"
        )
    figure.colorbar(
        dots, ax=panels, label="Feature, in SDs from its mean", aspect=35, pad=0.02, fraction=0.11
    )


def _make_panels(figure: Figure, names: list[str], panels: int, least: float = 0) -> list[Axes]:
    """Make panels side by side, with one line for each name from the top down."""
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


def _pile_up(values: Floats, width: float) -> Floats:
    """Return offsets that pile up close values on either side of their line."""
    place = pd.Series(values).groupby(np.round(values / width)).cumcount().to_numpy()
    offsets = (place + 1) // 2 * (-1.0) ** place
    return np.asarray(0.38 * offsets / max(offsets.max(), -offsets.min(), 3))
