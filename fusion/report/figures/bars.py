"""The figures that give each name a line: a bar, or a score with its interval."""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fusion.report.drawing.style import (
    COLOURS,
    GUIDE,
    INK,
    SIDE,
    Chart,
    label,
    labels,
    name_lines,
    one_axes,
    pitch,
    room_for,
)
from fusion.report.terms import terms_of
from fusion.report.wording import honest_chance, interval, metric_name, number, places_for
from fusion.results.record import RunData

MOST_LINES = 30


def shapley(record: RunData) -> Chart | None:
    if not (shares := record.summary["contributions"]):
        return None
    table = _largest_first(shares["shapley"], "shapley")
    values = table["shapley"].head(MOST_LINES)
    places = places_for(values.dropna())

    def plot(axes: Axes) -> None:
        _bars(axes, values, [number(each, True, places) for each in values])
        axes.axvline(0, **GUIDE)
        axes.use_sticky_edges = False
        axes.margins(x=0.22)
        axes.xaxis.set_major_locator(MaxNLocator(4))

    return _lines(table, labels(table["view"]), plot, f"Shapley value, in {_metric(record)}")


def picked(record: RunData) -> Chart | None:
    summary = record.summary
    if not summary["picked"] or len(summary["views"]) < 2 or summary["scheme"] == "external":
        return None
    table = _largest_first(summary["picked"], "share")
    return _shares(table, labels(table["view"]), f"Splits that picked the {terms_of(record).view}")


def stability(record: RunData) -> Chart | None:
    if not (selection := record.summary["selection"]) or not selection["selected"]:
        return None
    table, several = pd.DataFrame(selection["selected"]), len(selection["candidate"]["views"]) > 1
    table["name"] = [
        f"{view}: {feature}" if several and not feature.startswith(view) else feature
        for view, feature in zip(table["view"], table["feature"], strict=True)
    ]
    return _shares(table, labels(table["name"].head(MOST_LINES)), "Folds that selected the feature")


def honest(record: RunData) -> Chart | None:
    """Chart the nested scores: of picking among all candidates, and among each view's own."""
    summary = record.summary
    if not summary["estimate"]:
        return None
    alone = (summary["alone"] or {}) if len(summary["views"]) > 1 else {}
    ways = [("Honest score", summary["estimate"]), ("Blend", summary["blend"])]
    ways += [(f"{view} alone", figure) for view, figure in alone.items()]
    table = pd.DataFrame([{"of": name, **figure} for name, figure in ways if figure])
    colours = [INK, INK, *[COLOURS[0]] * len(alone)]
    how = "on test subjects" if summary["scheme"] == "external" else "on unseen subjects"
    return _scores(table, table["of"], colours, f"{_metric(record)}, {how}", honest_chance(summary))


def differences(record: RunData) -> Chart | None:
    if not (rows := record.summary["differences"]):
        return None
    table = pd.DataFrame([row | {"views": " over ".join(row["views"])} for row in rows])
    axis = f"{'Gain' if record.summary['higher_is_better'] else 'Fall'} in {_metric(record)}"
    return _scores(table, table["views"], [COLOURS[1]] * len(rows), axis, 0, signed=True)


def budgets(record: RunData) -> Chart | None:
    if not (rows := record.summary["best_by_budget"]):
        return None
    table = pd.DataFrame([row | {"views": "+".join(row["views"])} for row in rows])
    names = pd.Series([f"Cost {row['cost']:,.10g}: {' + '.join(row['views'])}" for row in rows])
    colours = [COLOURS[len(row["views"]) > 1] for row in rows]
    return _scores(table, names, colours, f"{_metric(record)}, for exploring", None)


def _metric(record: RunData) -> str:
    return metric_name(record.summary["metric"])


def _largest_first(by_view: Mapping[str, float | None], column: str) -> pd.DataFrame:
    values = pd.Series(dict(by_view), dtype=float).sort_values(ascending=False, kind="stable")
    return values.rename_axis("view").reset_index(name=column)


def _bars(axes: Axes, values: "pd.Series[float]", texts: list[str]) -> None:
    lengths = values.fillna(0)
    bars = axes.barh(range(len(texts)), lengths, 0.65, color=[COLOURS[n < 0] for n in lengths])
    axes.bar_label(bars, texts, padding=3, size=9)


def _shares(table: pd.DataFrame, names: list[str], axis: str) -> Chart:
    shares = table["share"].head(MOST_LINES)

    def plot(axes: Axes) -> None:
        _bars(axes, shares, [f"{share:.0%}" for share in shares])
        axes.set(xlim=(0, 1.12), xticks=(0, 0.5, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    return _lines(table, names, plot, axis)


def _scores(
    table: pd.DataFrame,
    names: "pd.Series[str]",
    colours: Sequence[str],
    axis: str,
    mark: float | None,
    signed: bool = False,
) -> Chart:
    shown = table.head(MOST_LINES)[["value", "low", "high"]].astype(float)
    numbers = [interval(dict(row), signed) for _, row in shown.iterrows()]

    def plot(axes: Axes) -> None:
        at, used = range(len(shown)), colours[:MOST_LINES]
        axes.hlines(at, shown["low"], shown["high"], used, linewidth=3, alpha=0.35)
        axes.scatter(shown["value"], at, 30, used)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        if mark is not None:
            axes.axvline(mark, **GUIDE)

    texts = [f"{name}   {text}" for name, text in zip(labels(names), numbers, strict=False)]
    return _lines(table, texts, plot, axis)


def _lines(table: pd.DataFrame, names: list[str], plot: Callable[[Axes], None], axis: str) -> Chart:
    names = names[:MOST_LINES]

    def named(axes: Axes) -> None:
        plot(axes)
        axes.set_xlabel(label(axis))
        name_lines(axes, names)

    return Chart(table, one_axes(named, (SIDE, pitch(names) * len(names)), room_for(names)))
