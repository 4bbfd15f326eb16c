"""The figures of the predictions behind the honest score."""

from collections.abc import Mapping
from functools import partial
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from fusion.evaluation.outcomes import stored_outcome
from fusion.interfaces import Floats
from fusion.report.drawing.style import (
    COLOURS,
    GREY,
    GUIDE,
    INK,
    SIDE,
    Chart,
    Legend,
    label,
    labels,
    line_style,
    one_axes,
    pitch,
    room_for,
)
from fusion.report.figures.decision_curves import chart_of
from fusion.report.sections import candidates, predictions, probabilities
from fusion.report.sections.roc import FALSE_POSITIVE_RATES, roc_curves
from fusion.results.record import RunData

MOST_POINTS, MOST_NUMBERED = 2000, 12
_SQUARE, _UNIT = (SIDE, SIDE), (-0.02, 1.02)


def roc(record: RunData) -> Chart | None:
    if (table := roc_curves(record)).empty:
        return None
    point = None
    if len(counts := predictions.confusion(record)) == len(record.summary["classes"]) == 2:
        point = [line[1] / sum(line) for line in counts.values()]
    return Chart(table, one_axes(partial(_roc, table, point), _SQUARE))


def calibration(record: RunData) -> Chart | None:
    outcome = stored_outcome(record.summary)
    if "calibration" not in outcome.figures or len(outcome.outputs) > len(COLOURS):
        return None
    if not (found := probabilities.cross_fitted(record)):
        return None
    table = probabilities.reliability(found)
    return Chart(table, one_axes(partial(_calibration, table), _SQUARE))


def decision(record: RunData) -> Chart | None:
    if "decision" not in stored_outcome(record.summary).figures:
        return None
    if not (found := probabilities.cross_fitted(record)):
        return None
    return chart_of(probabilities.net_benefit(found), {"model": "Act by the model"})


def confusion(record: RunData) -> Chart | None:
    if not (matrix := predictions.confusion(record)):
        return None
    return _matrices(record, {"": matrix})


def view_confusions(record: RunData) -> Chart | None:
    found = predictions.view_confusions(record, candidates.leaders(record)[0])
    return _matrices(record, {row["views"][0]: matrix for row, matrix in found}) if found else None


def predicted(record: RunData) -> Chart | None:
    if not len(points := predictions.true_and_predicted(record)):
        return None
    table = pd.DataFrame(points, columns=["true", "predicted"])
    return Chart(table, one_axes(partial(_predicted, points), _SQUARE))


def _matrices(record: RunData, matrices: Mapping[str, predictions.Confusion]) -> Chart:
    """Draw the confusion matrices one beneath the other, each with its view's name, if any."""
    classes = list(record.summary["classes"])
    lines = {(view, true): row for view, each in matrices.items() for true, row in each.items()}
    counts = pd.DataFrame(list(lines.values()), pd.MultiIndex.from_tuples(list(lines)), classes)
    table = counts.stack().rename_axis(["view", "true", "predicted"]).reset_index()
    table.columns = pd.Index(["view", "true", "predicted", "count"])
    table["share"] = table["count"] / table.groupby(["view", "true"])["count"].transform("sum")
    names = labels(f"{view}: {true}" if view else true for view, true in lines)
    room = room_for(labels(classes))
    side = min(
        max(2.2, (0.55 if "" in matrices else 1) * len(classes), min(room * len(classes), SIDE)), 8
    )
    upright = room * len(classes) > side + 0.1 * len(classes)
    height = side if "" in matrices else min(max(pitch(names) * len(names), 2.5), 20)
    whole = np.allclose(counts, counts.round())
    about = "Predicted class" if whole else "Predicted class\n(mean count of the repeats)"
    below = (room + 0.3 if upright else 0.7) + (0 if whole else 0.2)
    plot = partial(_confusion, counts, names, upright, about)
    draw = one_axes(plot, (side, height), room_for(names) + 0.3, below)
    return Chart(table.drop(columns="view") if "" in matrices else table, draw)


def _calibration(table: pd.DataFrame, axes: Axes) -> Legend:
    axes.axline((0, 0), (1, 1), **GUIDE)
    slopes, legend, one_curve = [], {}, table["class"].nunique() == 1
    for number, ((name, kind), bins) in enumerate(table.groupby(["class", "kind"], sort=False)):
        style = line_style(number)
        if kind == probabilities.CALIBRATED:
            ends = bins["predicted"], bins["low"], bins["high"]
            axes.vlines(*ends, style["color"], linewidth=3, alpha=0.3)
        (line,) = axes.plot(bins["predicted"], bins["observed"], marker="os"[number % 2], **style)
        title = str(kind).capitalize() if one_curve else str(name)
        legend[title] = line
        if not np.isnan((first := bins.iloc[0])["slope"]):
            slope = "Slope {slope:.2f} ({slope_low:.2f} to {slope_high:.2f})".format_map(first)
            slopes.append((slope.replace("-", "\N{MINUS SIGN}"), style["color"]))
    for place, (slope, colour) in enumerate(slopes):
        where = 0.03, 0.97 - 0.06 * place
        axes.text(*where, slope, color=colour, size=8, va="top", transform=axes.transAxes)
    observed = label(f"Observed share of {table['class'].iloc[0] if one_curve else 'the class'}")
    axes.set(xlim=_UNIT, ylim=_UNIT, xlabel="Predicted", ylabel=observed)
    return legend


def _confusion(
    counts: pd.DataFrame, names: list[str], upright: bool, about: str, axes: Axes
) -> None:
    shares = counts.div(counts.sum(axis=1), axis=0)
    shades = LinearSegmentedColormap.from_list("", ["white", COLOURS[0]])
    axes.pcolormesh(shares.to_numpy(), cmap=shades, vmin=0, vmax=1, edgecolors="white")
    views = shares.index.get_level_values(0)
    axes.hlines(np.flatnonzero(views[1:] != views[:-1]) + 1, 0, shares.shape[1], "white", lw=5)
    numbered = shares.shape[1] <= MOST_NUMBERED
    for (line, column), share in np.ndenumerate(shares) if numbered else ():
        colour = "white" if share > 0.7 else INK
        count = predictions.format_count(float(counts.to_numpy()[line, column]))
        text = f"{count} ({share:.0%})" if views[0] else f"{count}\n({share:.0%})"
        axes.text(column + 0.5, line + 0.5, text, ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(shares.shape[1]) + 0.5, labels(shares.columns), rotation=90 * upright)
    axes.set_yticks(np.arange(len(shares)) + 0.5, names)
    axes.set(xlabel=about, xlim=(0, shares.shape[1]), ylim=(len(shares), 0))
    axes.set_ylabel("True class, for exploring" if views[0] else "True class")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _roc(table: pd.DataFrame, point: list[float] | None, axes: Axes) -> Legend:
    rates, curves = np.append(0, FALSE_POSITIVE_RATES), table.groupby("class", sort=False)
    axes.axline((0, 0), (1, 1), **GUIDE)
    axes.set(xlim=_UNIT, ylim=_UNIT, xlabel="1 \N{MINUS SIGN} specificity")
    axes.set_ylabel("Sensitivity")
    named = {str(name): np.append(0, curve["sensitivity"]) for name, curve in curves}
    legend = {}
    if len(named) > len(COLOURS):
        every = np.array(list(named.values()))
        legend["Each class"] = axes.plot(rates, every.T, color=GREY, linewidth=0.7)[0]
        named = {"Mean of the classes": every.mean(axis=0)}
    for number, (name, curve) in enumerate(named.items()):
        legend[name] = axes.plot(rates, curve, **line_style(number))[0]
    for number, (_, band) in enumerate(curves if table["low"].notna().any() else ()):
        ends = FALSE_POSITIVE_RATES, band["low"], band["high"]
        shade = 0.2 if len(named) == 1 else 0.08
        axes.fill_between(*ends, color=line_style(number)["color"], alpha=shade, linewidth=0)
    if point:
        return {
            "At the chosen threshold": axes.plot(
                *point, "o", color=INK, markersize=7, markeredgecolor="white"
            )[0]
        }
    return legend if len(curves) > 1 else {}


def _predicted(points: Floats, axes: Axes) -> None:
    true, predicted = points[:: ceil(len(points) / MOST_POINTS)].T
    ends = [points.min(), points.max()]
    axes.plot(ends, ends, **GUIDE)
    axes.plot(true, predicted, "o", color=COLOURS[0], alpha=0.6, markeredgewidth=0)
    axes.set(xlabel="True value", ylabel="Predicted value")
