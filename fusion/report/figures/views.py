"""The figures that compare views and methods."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusion.interfaces import Floats
from fusion.report.drawing.style import (
    COLOURS,
    GUIDE,
    INK,
    PALE,
    Chart,
    Legend,
    label,
    labels,
    line_style,
    name_lines,
    one_axes,
    pitch,
    room_for,
)
from fusion.report.sections import candidates, selectors
from fusion.report.sections.candidates import Row
from fusion.report.terms import Terms, terms_of
from fusion.report.wording import Summary, chance_of, metric_name
from fusion.results.record import RunData

MOST_SETS, MOST_SINGLES = 31, 10
MOST_SELECTORS = 12
"""The most selectors that are drawn, which is the number of distinct line styles."""


def combinations(record: RunData) -> Chart | None:
    """Chart the leading sets of views. The best single views are always there, for comparison."""
    best = candidates.best_of_each_set(record).dropna(subset="value")
    single = best["views"].isin(record.summary["views"])
    if single.all():
        return None
    singles = best[single].head(MOST_SINGLES)
    shown = pd.concat([singles, best[~single].head(MOST_SETS - len(singles))]).sort_index()
    return Chart(shown, partial(_upset, record.summary, terms_of(record), shown))


def by_size(record: RunData) -> Chart | None:
    rows = record.summary["best_by_size"]
    if len(rows) < 2:
        return None
    return Chart(_table(rows), one_axes(partial(_by_size, record.summary, terms_of(record))))


def paths(record: RunData) -> Chart | None:
    if not (found := candidates.paths(record.summary)):
        return None
    table = _table([{"search": name, **step} for name, path in found.items() for step in path])
    return Chart(table, one_axes(partial(_paths, record.summary, terms_of(record), found)))


def by_count(record: RunData) -> Chart | None:
    if not (lines := selectors.by_count(record)):
        return None
    return Chart(pd.concat(lines.values()), one_axes(partial(_by_count, record.summary, lines)))


def _upset(summary: Summary, terms: Terms, sets: pd.DataFrame, figure: Figure) -> None:
    """Draw a column for each set, with its score above, and its views beneath."""
    members = [set(each.split("+")) for each in sets["views"]]
    views = [view for view in summary["views"] if any(view in each for each in members)]
    inside = np.array([[view in each for each in members] for view in views])
    order = np.argsort(inside.argmax(axis=1) - inside.mean(axis=1), kind="stable")
    inside, names = inside[order], labels(views[at] for at in order)
    left, across = max(room_for(names), 0.9), np.arange(len(sets))
    width = max(min(9 - left - 0.1, 0.55 * len(sets)), 4.6)
    below = min(pitch(names) * len(names), 12) + 0.05
    whole = np.array([left + width + 0.1, below + 2.85] * 2)
    figure.set_layout_engine("none")
    figure.set_size_inches(*whole[:2])
    scores = figure.add_axes(tuple((left, below + 0.1, width, 2.35) / whole))
    matrix = figure.add_axes(tuple((left, 0.05, width, below - 0.05) / whole))
    single = inside.sum(axis=0) == 1
    value, low, high = sets[["value", "low", "high"]].to_numpy(float).T
    for name, at, colour, mark in (
        ("Combination", ~single, COLOURS[1], "o"),
        (f"Single {terms.view}", single, COLOURS[0], "s"),
    ):
        scores.vlines(across[at], low[at], high[at], colour, linewidth=3, alpha=0.35)
        scores.plot(across[at], value[at], mark, color=colour, markersize=6, label=name)
        line, column = np.nonzero(inside & at)
        matrix.plot(column, line, mark, color=colour, markersize=8, zorder=3)
    if summary["estimate"] and (estimate := summary["estimate"]["value"]) is not None:
        scores.axhline(estimate, color=INK, linewidth=1, label="Honest score", zorder=1.5)
    if (chance := chance_of(summary)) is not None:
        scores.axhline(chance, label="Chance", **GUIDE)
    _score_by("", summary, scores)
    figure.legend(loc="upper left", ncols=4, fontsize=9, handlelength=1.4, columnspacing=1.2)
    matrix.plot(*np.nonzero(~inside)[::-1], "o", color=PALE, markersize=7)
    last = len(names) - 1 - inside[::-1].argmax(axis=0)
    matrix.vlines(across, inside.argmax(axis=0), last, COLOURS[1], linewidth=1.5, zorder=2.5)
    name_lines(matrix, names)
    matrix.spines[:].set_visible(False)
    for axes in (scores, matrix):
        axes.set(xlim=(-0.6, len(sets) - 0.4), xticks=[])


def _table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        [{**row} | {"views": "+".join(row["views"]), "size": len(row["views"])} for row in rows]
    )


def _by_size(summary: Summary, terms: Terms, axes: Axes) -> None:
    sizes, value, low, high = _columns(summary["best_by_size"])
    axes.vlines(sizes, low, high, color=COLOURS[0], linewidth=3, alpha=0.3)
    axes.plot(sizes, value, marker="o", **line_style(0))
    _score_by_views(summary, terms, axes)


def _paths(
    summary: Summary, terms: Terms, paths: Mapping[str, Sequence[Row]], axes: Axes
) -> Legend:
    legend = {}
    for at, (name, path) in enumerate(paths.items()):
        legend[name] = axes.plot(*_columns(path)[:2], marker=".", **line_style(at))[0]
    _score_by_views(summary, terms, axes)
    if summary["search"] == "backward":
        axes.invert_xaxis()
    return legend


def _by_count(summary: Summary, lines: Mapping[str, pd.DataFrame], axes: Axes) -> Legend:
    legend = {}
    for at, (name, rows) in enumerate(islice(lines.items(), MOST_SELECTORS)):
        legend[name] = axes.plot(rows["keep"], rows["value"], marker=".", **line_style(at))[0]
    counts = sorted({count for rows in lines.values() for count in rows["keep"]})
    if counts[-1] > 2 * counts[len(counts) // 2]:
        axes.set_xscale("log")
    ticks = counts[:: ceil(len(counts) / 8)]
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    _score_by("Number of features", summary, axes)
    return legend


def _columns(rows: Sequence[Row]) -> Floats:
    """Return the number of views, the value, and its low and high ends."""
    return np.array([[len(r["views"]), r["value"], r["low"], r["high"]] for r in rows], float).T


def _score_by_views(summary: Summary, terms: Terms, axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    _score_by(f"Number of {terms.views}", summary, axes)


def _score_by(what: str, summary: Summary, axes: Axes) -> None:
    axes.grid(axis="y", color=PALE)
    axes.set_axisbelow(True)
    axes.set_xlabel(what)
    axes.set_ylabel(label(f"{metric_name(summary['metric'])}, for exploring"))
