"""Draws the learning curve, and the subjects that each open question needs."""

from math import isinf

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from fusion.analysis.planning.size_plan import PlanData
from fusion.report.drawing.style import COLOURS, GREY, GUIDE, INK, WIDTH, Draw, label, line_style
from fusion.report.planning.wording import curve_name, questions_to_show
from fusion.report.wording import chance_of, fixed_scale, metric_name

LONGEST_QUESTION = 50


def draw_plan(plan: PlanData) -> Draw | None:
    """Return the drawing, or None if there is neither a curve nor an open question."""
    shown = questions_to_show(plan)
    shown, has_curve = shown[~shown["settled"]], bool(len(plan.learning_curve))
    if not (panels := has_curve + bool(len(shown))):
        return None

    def draw(figure: Figure) -> None:
        figure.set_size_inches(WIDTH * (0.3 + 0.35 * panels), max(3.8, 1.2 + 0.45 * len(shown)))
        axes = figure.subplots(1, panels, squeeze=False)[0]
        if has_curve:
            _curve(axes[0], plan)
        if len(shown):
            _sizes(axes[-1], shown, plan)

    return draw


def _curve(axes: Axes, plan: PlanData) -> None:
    lines, names = [], []
    for number, (views, rows) in enumerate(plan.learning_curve.groupby("views", sort=False)):
        sizes = rows["training_subjects"]
        lines += axes.plot(sizes, rows["value"], marker="o", **line_style(number))
        names.append(label(curve_name(str(views))))
        if not number:
            axes.fill_between(sizes, rows["low"], rows["high"], color=COLOURS[0], alpha=0.15, lw=0)
    scale = fixed_scale(plan.pilot)
    if (chance := scale[0] if scale else chance_of(plan.pilot)) is not None:
        axes.axhline(chance, **GUIDE)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    metric = metric_name(plan.pilot["metric"])
    axes.set(xlabel="Training subjects", ylabel=f"Held-out {metric}", title="Learning curve")
    columns = 1 if max(map(len, names)) > 22 else 2
    legend = axes.legend(
        lines, ["name"] * len(lines), loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # A legend drops labels that start with an underscore.


def _sizes(axes: Axes, questions: pd.DataFrame, plan: PlanData) -> None:
    pilot = plan.pilot["subjects"]
    sizes = np.append(questions[["subjects", "low", "high"]].to_numpy(float), pilot)
    finite = sizes[np.isfinite(sizes)]
    left, right = finite.min() / 1.3, max(finite.max() * 2, pilot * 10)
    for line, row in enumerate(questions.to_dict("records")):
        text = label(row["question"], LONGEST_QUESTION)
        text += ": no estimate" if isinf(row["subjects"]) else f": {row['subjects']:,.0f}"
        axes.text(left * 1.05, line - 0.15, text, va="bottom", bbox={"fc": "w", "lw": 0, "pad": 1})
        axes.plot(np.minimum([row["low"], row["high"]], right), [line] * 2, color=GREY)
        if isinf(row["high"]):
            axes.plot(right, line, ">", color=GREY, clip_on=False)
        if not isinf(row["subjects"]):
            axes.plot(row["subjects"], line, "o", color=INK)
    axes.axvline(pilot, **GUIDE)
    axes.set(xscale="log", xlim=(left, right), yticks=[], ylim=(len(questions) - 0.6, -0.7))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if right < 300 * left else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.spines["left"].set_visible(False)
    axes.set_title(f"Subjects for {plan.power * 100:.4g}% power, with a 90% range")
    axes.set_xlabel("Subjects (dashed: the pilot; arrow: unbounded)")
