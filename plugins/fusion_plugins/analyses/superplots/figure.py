"""Draws SuperPlots: small dots for the rows, and large markers for the subjects' means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fusion import Floats
from fusion.drawing import COLOURS, GREY, INK, WIDTH, label, labels
from fusion_plugins.analyses.superplots.panels import Panels

MOST_SIDE_BY_SIDE, MOST_NAMED = 30, 64
"""With more means than these, a panel takes the whole width, and subjects are not named."""
GAP = 0.08
"""The room between two classes, as a share of all the columns."""
# In inches.
HEIGHT, LEFT, RIGHT, ABOVE, BELOW, LETTER = 1.9, 0.85, 0.15, 0.6, 0.45, 0.065


@dataclass(frozen=True)
class _Places:
    """Where the marks lie along x and how they look, which is the same in every panel."""

    means: Floats
    dots: Floats
    colours: NDArray[np.str_]
    """The colour of each mean."""
    is_open: NDArray[np.bool_]
    size: float
    """The area of a large marker, in square points."""


def draw(panels: Panels, figure: Figure) -> None:
    means, count = panels.means, len(panels.means.names)
    is_wide = bool(means.classes) and len(means.label) > MOST_SIDE_BY_SIDE
    columns = 1 if is_wide or count == 1 else 2
    lines, width = -(-count // columns), WIDTH / columns - LEFT - RIGHT
    places = _place(panels, width)
    named = [label(name, 14) for name in panels.subjects]
    named = named if means.classes and len(named) <= MOST_NAMED else []
    names_room = LETTER * max(map(len, named), default=0)
    classes = [label(name, 24) for name in means.classes]
    longest = 1.3 * LETTER * max(map(len, classes), default=0)
    is_upright = longest * len(classes) > width
    pitch = ABOVE + HEIGHT + BELOW + (longest if is_upright else 0)
    height = lines * pitch + names_room + 0.1
    figure.set_layout_engine("none")
    figure.set_size_inches(WIDTH, height)
    for at, title in enumerate(labels(means.names.tolist())):
        line, column = divmod(at, columns)
        left, bottom = column / columns + LEFT / WIDTH, height - line * pitch - ABOVE - HEIGHT
        axes = figure.add_axes((left, bottom / height, width / WIDTH, HEIGHT / height))
        _plot(axes, panels, places, at)
        axes.set_title(f"{title}\n{_verdict(panels, at)}", size=8.5, y=1)
        axes.set_ylabel(label(means.units.get(means.names[at], "")))
        axes.tick_params(labelsize=8)
        if not means.classes:
            axes.set_xlabel("Label" if means.times is None else "Duration", size=8, labelpad=2)
            continue
        is_lowest = at >= count - columns
        _mark_classes(axes, panels, places, at, classes)
        pad = 4 + 72 * names_room if is_lowest else 4
        axes.tick_params("x", length=0, pad=pad, labelsize=9, rotation=90 if is_upright else 0)
        style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "top", "size": 6.5}
        for x, name in zip(places.means, named if is_lowest else (), strict=False):
            axes.text(x, -0.02, name, transform=axes.get_xaxis_transform(), **style)


def _place(panels: Panels, width: float) -> _Places:
    """Give each mean a column within its class, or put it at its label or duration."""
    means, count = panels.means, len(panels.means.label)
    is_open = ~panels.is_tested
    if means.classes:
        x = np.empty(count)
        lengths = np.array(list(map(len, panels.subjects)))  # They put m2 before m10.
        x[np.lexsort((means.subject, lengths, means.label))] = np.arange(count)
        x += means.label * max(GAP * count, 0.5)
        reach, points = 0.38, 72 * width / float(np.ptp(x) + 1)
    else:
        x = means.label if means.times is None else means.times[:, 0]
        is_open = is_open if means.times is None else means.times[:, 1] == 0
        reach, points = 0.012 * (np.ptp(x) or 1), 300 / count
    is_paired = len(set(means.subject)) < count
    colour = means.label.astype(int) if means.classes and not is_paired else means.subject
    jitter = np.random.default_rng(0).uniform(-reach, reach, len(panels.owner))
    colours = np.array(COLOURS)[colour % len(COLOURS)]
    return _Places(x, x[panels.owner] + jitter, colours, is_open, np.clip(points, 4.5, 8) ** 2)


def _plot(axes: Axes, panels: Panels, places: _Places, at: int) -> None:
    values, means = panels.dots.values[:, at], panels.means.values[:, at]
    size, alpha = (9, 0.5) if len(values) < 600 else (4, 0.35)
    for colour in np.unique(places.colours):  # Dots of one colour are drawn much faster.
        own = (places.colours == colour)[panels.owner]
        dots = axes.scatter(places.dots[own], values[own], size, colour, alpha=alpha, linewidths=0)
        dots.set_rasterized(True)
    ends, subject = np.column_stack([places.means, means]), panels.means.subject
    joined = np.flatnonzero(subject[1:] == subject[:-1])
    segments = list(np.stack([ends[joined], ends[joined + 1]], axis=1))
    axes.add_collection(LineCollection(segments, colors=GREY, linewidths=0.6))
    faces = np.where(places.is_open, "white", places.colours).tolist()
    axes.scatter(places.means, means, places.size, faces, edgecolors=INK, linewidths=0.8, zorder=4)
    low, high = _limits(values, means)
    if low < high:
        axes.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))


def _limits(values: Floats, means: Floats) -> tuple[float, float]:
    """Span all the means and the dots, but for outliers that would squash the rest."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0, 0
    least, low, high, most = np.quantile(values, [0, 0.01, 0.99, 1])
    low, high = max(least, low - (high - low) / 4), min(most, high + (high - low) / 4)
    return min(low, np.nanmin(means)), max(high, np.nanmax(means))


def _mark_classes(axes: Axes, panels: Panels, places: _Places, at: int, names: list[str]) -> None:
    """Name each class, and draw the mean of its subjects that were tested."""
    means, middles = panels.means, {}
    for number in np.unique(means.label).astype(int).tolist():
        x = places.means[means.label == number]
        middles[number] = x.mean()
        values = means.values[(means.label == number) & panels.is_tested, at]
        if not np.isnan(values).all():
            ends = x.min() - 0.5, x.max() + 0.5
            axes.plot(ends, [np.nanmean(values)] * 2, color=INK, linewidth=1.2, zorder=3)
    axes.set_xticks(list(middles.values()), [names[number] for number in middles])
    axes.set_xlim(places.means.min() - 0.8, places.means.max() + 0.8)


def _verdict(panels: Panels, at: int) -> str:
    test = panels.tests.iloc[at]
    if np.isnan(test["p"]):
        return "not tested"
    return (
        f"{test['test']}, {test['subjects']:,} subjects: p = {test['p']:.2g}, q = {test['q']:.2g}"
    )
