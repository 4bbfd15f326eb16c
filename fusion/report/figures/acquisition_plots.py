"""Plots what varies in the acquisition by batch, for the top of the contact sheet."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from fusion.report.drawing.style import COLOURS, label, to_figure

MOST_PLOTS, ACROSS = 9, 3
MOST_TICKS = 14
PLOT_SIZE = 4.6, 2.8
"""A plot's width and height, in inches of 100 pixels."""


def plot_by_batch(
    quantities: Mapping[str, "pd.Series[Any]"], by: "pd.Series[Any]", classes: "pd.Series[Any]"
) -> Image.Image:
    """Plot the first quantities against `by`, with a dot for each sample in its class's colour.

    Text is plotted as categories. Unknown values are NaN or None, and get no dot.
    """
    shown = list(quantities.items())[:MOST_PLOTS]
    names = sorted(classes.dropna().unique())
    names = names if len(names) <= len(COLOURS) else []
    colours = classes.map(dict(zip(names, COLOURS, strict=False))).fillna("grey")

    def draw(figure: Figure) -> None:
        lines = -(-len(shown) // ACROSS)
        figure.set_size_inches(ACROSS * PLOT_SIZE[0], lines * PLOT_SIZE[1] + 0.4)
        for number, (name, values) in enumerate(shown, 1):
            axes = figure.add_subplot(lines, ACROSS, number)
            _plot(axes, by, values, colours)
            axes.set_title(label(name, 56), loc="left")
        dots = [Line2D([], [], color=each, marker="o", linestyle="") for each in COLOURS]
        if names:
            legend = figure.legend(
                dots[: len(names)], ["name"] * len(names), loc="outside upper left", ncols=6
            )
            # Set afterwards, since a legend drops labels that start with an underscore.
            for text, name in zip(legend.get_texts(), names, strict=True):
                text.set_text(label(name, 24))

    to_figure(draw).savefig(png := BytesIO(), format="png", dpi=100)
    return Image.open(png).convert("RGB")


def _plot(
    axes: Axes, by: "pd.Series[Any]", values: "pd.Series[Any]", colours: "pd.Series[Any]"
) -> None:
    rng = np.random.default_rng(0)
    known = (by.notna() & values.notna()).to_numpy()
    places = []
    for axis, series, spread in ((axes.xaxis, by, 0.3), (axes.yaxis, values, 0.2)):
        if pd.api.types.is_numeric_dtype(series):
            places.append(series.to_numpy(float))
            continue
        codes, categories = pd.factorize(series, sort=True)
        places.append(codes + rng.uniform(-spread, spread, len(codes)))
        ticks = range(0, len(categories), -(-len(categories) // MOST_TICKS) or 1)
        texts = [label(categories[at], 22) for at in ticks]
        is_crowded = axis is axes.xaxis and len(texts) * max(map(len, texts), default=0) > 40
        slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
        axis.set_ticks(ticks, texts, **(slant if is_crowded else {}))
        axes.set(**{"xlim" if axis is axes.xaxis else "ylim": (-0.6, len(categories) - 0.4)})
    if pd.api.types.is_numeric_dtype(values):
        axes.ticklabel_format(axis="y", useOffset=False)
    order = rng.permutation(np.flatnonzero(known))  # No class is always drawn on top.
    size = 22 if len(order) < 300 else 7
    x, y = (each[order] for each in places)
    axes.scatter(x, y, size, colours.iloc[order].tolist(), alpha=0.75, linewidths=0)
    axes.set_xlabel(label(str(by.name)))
