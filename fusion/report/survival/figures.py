"""The figures of a time to an event."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from fusion.report.drawing.style import (
    COLOURS,
    GUIDE,
    SIDE,
    Chart,
    label,
    name_lines,
    one_axes,
    room_for,
)
from fusion.report.survival.risk_groups import risk_groups
from fusion.report.survival.wording import CONTRASTS, compare_groups, hazard_ratio, horizon_of
from fusion.results.hazard_ratios import GROUPS
from fusion.results.record import RunData

_STYLES = dict(zip(GROUPS, [(COLOURS[0], "-"), (COLOURS[5], (0, (5, 1)))], strict=True))


def kaplan_meier(record: RunData) -> Chart | None:
    if not (found := risk_groups(record)):
        return None
    summary = record.summary
    plot = partial(_kaplan_meier, found.curves, compare_groups(summary), summary["unit"])
    return Chart(found.curves, one_axes(plot, (4.4, 3.0), left=1.15, below=1.3))


def hazard_ratios(record: RunData) -> Chart | None:
    ratios: Mapping[str, Any] = record.summary["hazard_ratios"] or {}
    if all(each["value"] is None for each in ratios.values()):
        return None
    table = pd.DataFrame(ratios.values(), dtype=float)
    table.insert(0, "contrast", [CONTRASTS[name] for name in ratios])
    names = [f"{CONTRASTS[name]}\n{hazard_ratio(each)}" for name, each in ratios.items()]
    return Chart(table, one_axes(partial(_ratios, table, names), (2.6, 1.1), room_for(names)))


def calibration(record: RunData) -> Chart | None:
    if not (found := risk_groups(record)) or found.calibration.empty:
        return None
    plot = partial(_calibration, found.calibration, horizon_of(record.summary))
    return Chart(found.calibration, one_axes(plot, (SIDE, SIDE)))


def _kaplan_meier(curves: pd.DataFrame, title: str, unit: str | None, axes: Axes) -> None:
    last = curves["time"].max() or 1
    ticks = np.array(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, last))
    ticks = ticks[(ticks >= 0) & (ticks <= last)]
    for name, steps in curves.groupby("group", sort=False):
        colour, dashes = _STYLES[str(name)]
        times = np.append(0, steps["time"])
        survival, low, high = (np.append(1, steps[each]) for each in ("survival", "low", "high"))
        named = f"{name} risk".capitalize()
        axes.step(times, survival, where="post", color=colour, linestyle=dashes, label=named)
        axes.fill_between(times, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
        censored = steps[steps["censored"] > 0]
        axes.plot(censored["time"], censored["survival"], "|", color=colour, ms=6, mew=0.7)
        at_risk = np.append(steps["at_risk"], 0)[steps["time"].searchsorted(ticks)]
        counts = dict(zip(ticks, map("{:,}".format, at_risk), strict=True))
        _line_beneath(axes, len(axes.collections), named, counts, colour)
    _line_beneath(axes, 0, "At risk", {}, None)
    axes.set(xlim=(0, 1.02 * last), ylim=(0, 1.02), xticks=ticks)
    axes.set(xlabel=f"Time ({unit})" if unit else "Time", ylabel="Share free of the event")
    axes.set_title(title, pad=3)
    axes.legend(loc="best")


def _line_beneath(
    axes: Axes, line: int, name: str, texts: dict[float, str], colour: str | None
) -> None:
    """Write a line of the table beneath the axes: its name, and a text at each of some times."""
    figure, down = axes.get_figure(root=True), -48 - 15 * line
    margin = offset_copy(axes.transAxes, figure, -22, down, "points")
    axes.text(0, 0, name, transform=margin, ha="right", color=colour)
    beneath = offset_copy(axes.get_xaxis_transform(), figure, 0, down, "points")
    for time, text in texts.items():
        axes.text(time, 0, text, transform=beneath, ha="center", color=colour)


def _ratios(table: pd.DataFrame, names: list[str], axes: Axes) -> None:
    axes.axvline(1, **GUIDE)
    axes.hlines(table.index, table["low"], table["high"], COLOURS[0], linewidth=3, alpha=0.3)
    axes.plot(table["value"], table.index, "o", color=COLOURS[0])
    name_lines(axes, names)
    ends = np.log2([min(table["low"].min(), 0.5), max(table["high"].max(), 2)])
    powers = MaxNLocator(4, integer=True).tick_values(*ends)
    axes.set(xscale="log", xlabel="Hazard ratio (95% interval)")
    axes.set_xticks(ticks := 2.0 ** np.array(powers), [f"{tick:.4g}" for tick in ticks])
    axes.set_xlim(*2 ** (ends + np.ptp(ends) * np.array([-0.05, 0.05])))
    axes.xaxis.set_minor_locator(NullLocator())


def _calibration(bins: pd.DataFrame, horizon: str, axes: Axes) -> None:
    axes.axline((0, 0), (1, 1), **GUIDE)
    axes.vlines(bins["predicted"], bins["low"], bins["high"], COLOURS[0], linewidth=3, alpha=0.3)
    axes.plot(bins["predicted"], bins["observed"], marker="o", color=COLOURS[0])
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), ylabel="Observed (Kaplan-Meier)")
    axes.set_xlabel(label(f"Predicted free of the event at {horizon}", 48))
