"""How features change over ordered classes: the trends, and the segmental feature map."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure

from fusion import Exhibit, LabelledRows
from fusion.drawing import COLOURS, INK, label, labels
from fusion_plugins.analyses.groups.choose_tests import Tests
from fusion_plugins.analyses.groups.trend import by_stage, scale_to_largest

EACH_WAY, MOST_SEGMENTS, MOST_LEVEL_LETTERS = 3, 32, 32


def trend_exhibit(tests: Tests) -> Exhibit:
    table, tested = tests.table, tests.table.dropna(subset="p")
    found = tested[tested["monotonic"]]
    rising = int((found["direction"] == "rises").sum())
    caption = (
        f"In {len(set(tests.means.subject)):,} subjects, {rising:,} of the {len(tested):,} "
        f"features that could be tested rise with stage, and {len(found) - rising:,} fall: they "
        "have a trend at a false-discovery rate of 5% (q < 0.05), and their mean moves the same "
        "way at every step."
    )
    if tests.within:
        caption += " Stages are compared within each subject."
    if tests.left_out:
        caption += (
            f" Left out: {tests.left_out:,} with {'one stage' if tests.within else 'several'}."
        )
    shown = found.groupby("direction").head(EACH_WAY) if len(found) else tested.head(EACH_WAY)
    draw = None
    if len(shown):
        draw = partial(_trends, tests.means, shown.sort_values("direction", kind="stable"))
        which = "strongest of each direction" if len(found) else "smallest p all the same"
        caption += f" The figure shows the {which}. A dot is a subject; the line joins the means."
    return Exhibit(
        "stage_trends",
        "Features that change with stage",
        caption,
        table,
        draw,
        reading="A line that climbs or falls steadily marks a feature that changes with stage.",
    )


def map_exhibit(tests: Tests, groups: Mapping[str, str], grouping: str) -> Exhibit:
    """Show the segmental map. `groups` gives each feature's value of the tag `grouping`."""
    names = tests.table["feature"]
    shares = by_stage(scale_to_largest(tests.means)).loc[names].reset_index(drop=True)
    about = pd.DataFrame({"feature": names, "group": names.map(groups)})
    table = pd.concat([about, shares.add_prefix("share ")], axis=1)
    drawn = table[tests.table["p"].notna()].head(MOST_SEGMENTS)
    caption = (
        f"Each segment is a feature's mean at one stage. Its colour is the feature's {grouping}, "
        "and its depth the share of the largest value in any subject, counted from 0, or from the "
        "lowest value if that is negative."
    )
    if len(drawn) < len(table):
        caption += (
            f" Of {len(table):,} features, the {len(drawn)} with the clearest trend are drawn."
        )
    draw = partial(_segments, drawn, tests.means.classes) if len(drawn) else None
    return Exhibit(
        "segmental_map",
        "Segmental feature map",
        caption,
        table,
        draw,
        reading="Follow one feature across the stages: a deeper colour means a higher mean.",
    )


def _trends(means: LabelledRows, shown: pd.DataFrame, figure: Figure) -> None:
    lines = -(-len(shown) // EACH_WAY)
    figure.set_size_inches(9, 2.9 * lines)
    spread = np.random.default_rng(0).uniform(-0.15, 0.15, len(means.label))
    centres, stages = by_stage(means), np.arange(len(means.classes))
    about = zip(labels(shown["feature"]), shown.to_dict("records"), strict=True)
    for place, (title, row) in enumerate(about, 1):
        axes = figure.add_subplot(lines, -(-len(shown) // lines), place)
        values = means.values[:, means.names == row["feature"]]
        colour = COLOURS[row["direction"] == "rises"]
        axes.plot(means.label + spread, values, "o", color=colour, alpha=0.55, mew=0)
        axes.plot(stages, centres.loc[row["feature"]], "_-", color=INK, markersize=14, lw=1.2)
        axes.set_title(f"{title}\n{row['direction']}, q = {row['q']:.2g}", size=8)
        axes.set_xticks(stages, map(label, means.classes), rotation=_slant(means.classes))
        axes.set_xlim(-0.5, len(stages) - 0.5)
        axes.set_ylabel(label(means.units.get(row["feature"], "")))
        axes.tick_params(labelsize=8)
        axes.yaxis.set_major_formatter("{x:.4g}")


def _segments(drawn: pd.DataFrame, classes: tuple[str, ...], figure: Figure) -> None:
    groups = drawn.groupby("group")
    heights = groups.size().tolist()
    figure.set_size_inches(9, 0.8 + 0.29 * len(drawn) + 0.1 * len(heights))
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for number, (axes, (name, group)) in enumerate(zip(panels, groups, strict=True)):
        colour = COLOURS[number % len(COLOURS)]
        shades = LinearSegmentedColormap.from_list("", [to_rgba(colour, a) for a in (0.03, 0.75)])
        shares = group.iloc[:, 2:].to_numpy(float)
        axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=2)
        for line, stage in np.argwhere(~np.isnan(shares)) if len(classes) <= 12 else ():
            text = f"{shares[line, stage]:.2f}"
            axes.text(stage + 0.5, line + 0.5, text, ha="center", va="center", size=8)
        axes.set_yticks(np.arange(len(group)) + 0.5, labels(group["feature"]), size=8)
        axes.set_xticks(np.arange(len(classes)) + 0.5, map(label, classes))
        axes.tick_params("x", labeltop=not number, labelbottom=False, rotation=_slant(classes))
        axes.tick_params(length=0)
        axes.text(1.01, 0.5, label(str(name), 24), va="center", transform=axes.transAxes)
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)


def _slant(classes: tuple[str, ...]) -> int:
    return 90 * (len(classes) * max(map(len, classes)) > MOST_LEVEL_LETTERS)
