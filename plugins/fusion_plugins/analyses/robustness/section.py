"""The report's section on robustness, and its figure."""

from __future__ import annotations

from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fusion import Exhibit, ReportSection
from fusion.wording import interval, metric_name, number
from fusion_plugins.analyses.robustness import wording
from fusion_plugins.analyses.robustness.wording import EXCELLENT, GOOD, About

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_ROWS, MOST_PANELS, PANELS_ABREAST = 48, 8, 4


def make_section(about: About, iccs: pd.DataFrame, metric: str) -> ReportSection:
    section = ReportSection("robustness", "Robustness", "Checks").text(
        "The intraclass correlation (ICC) is 1 if a feature's repeats agree with the original, and "
        f"0 if they differ as much as subjects do. From {GOOD} it is usually called good, and from "
        f"{EXCELLENT} excellent."
    )
    section = section.table(_by_view(about), numbers=6)
    forms = dict.fromkeys(each["form"] for each in about["sources"])
    remarks = [f"{form}: {wording.FORMS[form]}." for form in forms]
    if undefined := max(each["undefined"] for each in about["sources"]):
        remarks.append(f"Up to {undefined:,} more features are constant or have too few values.")
    section = section.note(" ".join([*remarks, "A view that was not repeated has no ICC."]))
    caption = (
        f"Each dot is a feature, and the bar is the median. The lines mark {GOOD} and {EXCELLENT}, "
        "and an ICC below 0 is drawn at 0. explanations/icc.csv has every ICC with its interval."
    )
    defined = iccs.dropna(subset="icc")
    if len(about["sources"]) > MOST_PANELS or defined["view"].nunique() > MOST_ROWS:
        caption += f" The figure has room for {MOST_PANELS} panels and {MOST_ROWS} views."
    draw = partial(_draw, defined) if len(defined) else None
    section = section.exhibit(
        Exhibit(
            "icc",
            "ICC by view and family",
            caption,
            iccs,
            draw,
            reading="A feature whose dot is near 1 gives nearly the same value when the "
            "measurement is repeated.",
        )
    )
    if len(families := _by_family(about)):
        section = section.table(families, numbers=5)
    if used := about["filter"]:
        section = section.heading("The filter").text(wording.describe_filter(used))
        section = section.table(_filtered(used), numbers=3)
    if about["predictions"]:
        section = section.heading("How far the predictions move").text(
            "Each repeat was predicted by the models behind the estimate that had held its subject "
            "out. The shift is the median change of the score; compare it with the score's "
            "standard deviation (SD) between subjects."
        )
        moves = _moves(about, metric_name(metric))
        section = section.table(moves, numbers=moves.shape[1] - 1)
    return section


def _by_view(about: About) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Repeat": wording.title(source),
            "View": view,
            "Form": source["form"],
            "Subjects": source["subjects"],
            **_counts(tally),
        }
        for source in about["sources"]
        for view, tally in source["views"].items()
    )


def _by_family(about: About) -> pd.DataFrame:
    """Return the rows of the views that have several families."""
    return pd.DataFrame(
        {"Repeat": wording.title(source), "View": view, "Family": family, **_counts(tally)}
        for source in about["sources"]
        for view, whole in source["views"].items()
        for family, tally in whole["families"].items()
        if len(whole["families"]) > 1
    )


def _counts(tally: About) -> dict[str, str]:
    return {
        "Features": f"{tally['features']:,}",
        "Median ICC": number(tally["median"] and round(tally["median"], 2)),
        f"≥\N{NO-BREAK SPACE}{GOOD}": f"{tally['good']:,}",
        f"≥\N{NO-BREAK SPACE}{EXCELLENT}": f"{tally['excellent']:,}",
        f"Lower bound ≥\N{NO-BREAK SPACE}{GOOD}": f"{tally['surely_good']:,}",
    }


def _filtered(used: About) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "View": each["view"],
            "Features": f"{each['features']:,}",
            "Kept in the folds": " to ".join(
                f"{n:,}" for n in sorted({each["fewest"], each["most"]})
            ),
            "Kept by the saved predictor": f"{each['kept']:,}",
        }
        for each in used["views"]
    )


def _moves(about: About, metric: str) -> pd.DataFrame:
    rows = []
    for each in about["predictions"]:
        changed = each["changed_calls"]
        rows.append(
            {
                "Repeat": each["repeat"],
                "Subjects": each["subjects"],
                "ICC of the score": interval(each["icc"]),
                "Shift": each["shift"],
                "SD": each["spread"],
                **({} if changed is None else {"Calls that change": f"{changed:.0%}"}),
                f"{metric}, original": number(each["original"]),
                f"{metric}, repeat": number(each["repeated"]),
            }
        )
    return pd.DataFrame(rows)


def _draw(iccs: pd.DataFrame, figure: Figure) -> None:
    from fusion.drawing import WIDTH, label

    if len(iccs.groupby(["view", "family"])) > MOST_ROWS:
        iccs = iccs.assign(family="all")
    rows = list(set(zip(iccs["view"], iccs["family"], strict=True)))
    views = list(dict.fromkeys(iccs["view"]))
    rows = sorted(rows, key=lambda row: (views.index(row[0]), row[1]))[:MOST_ROWS]
    panels = list(iccs.groupby(["source", "group"], sort=False))[:MOST_PANELS]
    abreast = min(len(panels), PANELS_ABREAST)
    lines = ceil(len(panels) / abreast)
    figure.set_size_inches(WIDTH, lines * (1.2 + 0.24 * len(rows)))
    grid = figure.subplots(lines, abreast, sharey=True, squeeze=False).ravel()
    for axes, ((source, group), own) in zip(grid, panels, strict=False):
        _draw_panel(axes, own, rows, views)
        axes.set_title("\n".join(label(str(each), 24) for each in (source, group) if each), size=10)
    for axes in grid[len(panels) :]:
        axes.set_visible(False)
    names = [
        label(view, 20) + ("" if family in ("all", "other", view) else f": {label(family, 20)}")
        for view, family in rows
    ]
    grid[0].set_yticks(range(len(rows)), names)
    grid[0].set_ylim(len(rows) - 0.5, -0.5)


def _draw_panel(
    axes: Axes, iccs: pd.DataFrame, rows: list[tuple[str, str]], views: list[str]
) -> None:
    from fusion.drawing import COLOURS, GREY, INK

    generator = np.random.default_rng(0)
    for mark in (GOOD, EXCELLENT):
        axes.axvline(mark, color=GREY, linewidth=0.8, linestyle="--")
    for at, (view, family) in enumerate(rows):
        values = iccs.loc[(iccs["view"] == view) & (iccs["family"] == family), "icc"].clip(lower=0)
        if len(values):
            heights = at + generator.uniform(-0.27, 0.27, len(values))
            colour = COLOURS[views.index(view) % len(COLOURS)]
            alpha = 0.7 if len(values) < 50 else 0.3
            axes.scatter(values, heights, 10, color=colour, alpha=alpha, lw=0, rasterized=True)
            axes.vlines(values.median(), at - 0.4, at + 0.4, color=INK, linewidth=2)
    axes.set(xlim=(-0.03, 1.03), xlabel=iccs["form"].iloc[0])
    axes.set_xticks([0, 0.5, GOOD, 1], ["0", "0.5", str(GOOD), "1"])
