"""The forward and the backward greedy path through the views."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fusion import Analysis, Candidate, Exhibit, Findings, Range, RunView
from fusion.drawing import fit_label, line_style
from fusion.wording import metric_name, plural
from fusion_plugins.analyses.captions import name_feature_set

MOST_NAMED_STEPS = 12


class GreedyPaths(Analysis):
    """Adds and drops views one at a time, with the best candidate's method."""

    strategy: str = "concatenation"
    """The strategy to use if the best one was not tried on subsets of the views."""

    def analyse(self, run: RunView) -> Findings:
        candidate = run.candidate()
        if len(candidate.views) < 2:
            return Findings()
        # A strategy that chooses its own views would search again within each step.
        chooses = run.strategies[candidate.family.strategy].chooses_views
        if chooses or run.search == "together":
            candidate = run.candidate(strategy=self.strategy)
        quick = chooses or run.search != "exhaustive"  # Otherwise the run has every score.
        steps, family = _walk_paths(run, candidate, quick), candidate.family
        caption = (
            f"Forward adds the {run.view_noun} that helps most (+), and backward drops the one "
            "that is missed least (\N{MINUS SIGN}); in a tie, the first. Scores are those of "
            f"{family.model} with {family.strategy}{name_feature_set(family)} over "
            f"{len(run.first_splits if quick else run.splits)} splits, which also chose the steps, "
            "so the peak is too high to quote."
        )
        name, metric = next(iter(run.metrics.items()))
        draw = partial(_draw_paths, steps, name, metric.limits, run.view_noun)
        return Findings(
            exhibits=[
                Exhibit(
                    "greedy_paths",
                    "Greedy paths",
                    caption,
                    steps,
                    draw,
                    reading="Follow each line from step to step: where it levels off, adding more "
                    "no longer helps.",
                )
            ]
        )


def _walk_paths(run: RunView, candidate: Candidate, quick: bool) -> pd.DataFrame:
    steps = []
    for direction in ("forward", "backward"):
        path = run.search_views(candidate, direction, quick)
        before = run.describe(candidate)["views"] if direction == "backward" else []
        for step, value in zip(path, run.score(path, quick), strict=True):
            views = run.describe(step)["views"]
            steps.append(
                {
                    "direction": direction,
                    "size": len(views),
                    "changed": "".join(set(views) ^ set(before)),
                    "views": "+".join(views),
                    "value": value,
                }
            )
            before = views
    return pd.DataFrame(steps)


def _draw_paths(steps: pd.DataFrame, metric: str, limits: Range, noun: str, figure: Figure) -> None:
    figure.set_layout_engine("none")
    axes = figure.add_axes((0.1, 0.14, 0.88, 0.76))
    sizes = int(steps["size"].max())
    letters = 9 if sizes < 8 else 7
    looks = [("forward", "+", "o", 9), ("backward", "\N{MINUS SIGN}", "x", -16)]
    for number, (direction, sign, marker, rise) in enumerate(looks):
        path, style = steps[steps["direction"] == direction], line_style(number)
        axes.plot(path["size"], path["value"], marker=marker, label=direction, **style)
        for size, value, view in path[["size", "value", "changed"]].itertuples(index=False):
            if view and sizes <= MOST_NAMED_STEPS:
                axes.annotate(
                    fit_label(sign + view, min(6.4 / max(sizes - 1, 1) - 0.1, 1.3), letters),
                    (size, value),
                    (0, rise),
                    textcoords="offset points",
                    ha="center",
                    color=style["color"],
                    fontsize=letters,
                    bbox={"color": "white", "pad": 0},
                )
    axes.set(
        xlabel=f"Number of {plural(noun)}",
        ylabel=metric_name(metric),
        xticks=range(1, sizes + 1, 1 + sizes // 20),
    )
    axes.margins(x=0.1, y=0.15)
    low, high = np.clip(axes.get_ylim(), *limits)
    axes.set_yticks([tick for tick in axes.get_yticks() if low <= round(tick, 9) <= high])
    figure.legend(loc="upper right", ncols=2, frameon=False)
