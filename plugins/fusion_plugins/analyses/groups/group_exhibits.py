"""The group tests, and the matrix of z-scored features."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.special import stdtrit

from fusion import Exhibit, LabelledRows
from fusion.drawing import COLOURS, GREY, INK, label, labels, room_for
from fusion_plugins.analyses.groups.arrays import starts, varies, z_scores
from fusion_plugins.analyses.groups.choose_tests import Tests, select_label_tests

MOST_TESTS, MOST_SCATTERS, MOST_NAMED, MOST_COLUMNS, MOST_BANDS = 8, 3, 50, 800, 20
Z_LIMIT = 3


def tests_exhibit(tests: Tests) -> Exhibit:
    main, classes = select_label_tests(tests), tests.means.classes
    caption = _findings(tests)
    if tests.within:
        caption += " Labels are compared within each subject."
    draw = None
    if len(tested := main.dropna(subset="p")) and len(classes) <= len(COLOURS):
        draw = partial(_dots if classes else _scatters, tests.means, tested)
        caption += " The figure shows the features with the smallest p. A dot is a subject's mean"
        caption += "; a bar is its class's mean with a 95% interval." if classes else "."
    return Exhibit(
        "group_tests",
        "Group tests",
        caption,
        _filled(tests.table),
        draw,
        reading="Each dot is a subject, and a feature follows the label where the dots "
        "shift along the horizontal axis.",
    )


def site_exhibit(tests: Tests) -> Exhibit:
    caption = (
        f"Two-way analysis of variance, which adjusts the label for the site. {_findings(tests)} "
        "A feature cannot be tested where the site settles the label."
    )
    return Exhibit("group_tests_by_site", "Group tests by site", caption, _filled(tests.table))


def matrix_exhibit(means: LabelledRows, subjects: list[str]) -> Exhibit:
    """Show the z-score of every feature in every subject. `subjects` names the `means`."""
    rows = np.argsort(means.label, kind="stable")
    channel = pd.factorize(means.channels)[0]
    columns = np.argsort(channel, kind="stable")
    scores = z_scores(means.values)[np.ix_(rows, columns)]
    labels = [means.classes[int(n)] if means.classes else n for n in means.label[rows]]
    if means.times is not None:
        labels = [f"{time:g}{'' if event else '+'}" for time, event in means.times[rows]]
    about = pd.DataFrame({"subject": np.array(subjects)[rows], "label": labels})
    table = pd.concat([about, pd.DataFrame(scores, columns=means.names[columns])], axis=1)
    drawn = np.flatnonzero(varies(scores))
    caption = (
        "Each line is a subject's mean for one label, and each column a feature, in standard "
        "deviations from its mean. Grey is missing, and constant features are not drawn."
    )
    if len(drawn) > MOST_COLUMNS:
        caption += f" Of {len(drawn):,} features, {MOST_COLUMNS} evenly spaced ones are drawn."
        drawn = drawn[np.linspace(0, len(drawn) - 1, MOST_COLUMNS).astype(int)]
    draw = partial(
        _matrix, table.iloc[:, 2 + drawn], labels, means.channels[columns][drawn].tolist()
    )
    return Exhibit(
        "feature_matrix",
        "Features by subject",
        caption,
        table,
        draw if len(drawn) else None,
        reading="Look for columns that change colour from one label to the next, since "
        "those features follow the label.",
    )


def _findings(tests: Tests) -> str:
    q, subjects = select_label_tests(tests)["q"].dropna(), len(set(tests.means.subject))
    text = (
        f"In {subjects:,} subjects, {(q < 0.05).sum():,} of the {len(q):,} features that could be "
        "tested follow the label at a false-discovery rate of 5% (q < 0.05)."
    )
    if tests.left_out:
        text += (
            f" Left out: {tests.left_out:,} more, since subjects with one label or site and "
            "subjects with several do not fit one test."
        )
    return text


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table if (table["pair"] != "").any() else table.drop(columns=["term", "pair"])


def _dots(means: LabelledRows, tested: pd.DataFrame, figure: Figure) -> None:
    """Draw each feature on a scale of its own, in its unit."""
    top, count = tested.head(MOST_TESTS), len(means.classes)
    units = (means.units.get(name) for name in top["feature"])
    names = [
        f"{name}\n({label(unit)})" if unit else name
        for name, unit in zip(labels(top["feature"]), units, strict=True)
    ]
    left, above, tall = room_for(names), 0.2 + 0.22 * -(-count // 3), 0.1 + 0.16 * count
    pitch = tall + 0.3
    height = above + len(top) * pitch
    figure.set_size_inches(9, height)
    figure.set_layout_engine("none")
    for line, (name, row) in enumerate(zip(names, top.to_dict("records"), strict=True)):
        bottom = height - above - line * pitch - tall
        axes = figure.add_axes((left / 9, bottom / height, (7.7 - left) / 9, tall / height))
        values, marks = means.values[:, means.names == row["feature"]][:, 0], []
        for number in range(count):
            own = pd.Series(values[means.label == number])
            y = np.full(len(own), number)
            marks += axes.plot(own, y, "o", color=COLOURS[number], alpha=0.55, mew=0)
            half = stdtrit(own.count() - 1, 0.975) * own.std() / np.sqrt(own.count())
            axes.errorbar(own.mean(), number, xerr=half, fmt="|", color=INK, lw=1, markersize=8)
        axes.set(ylim=(count - 0.25, -0.75), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=5)
        axes.xaxis.set_major_formatter("{x:.5g}")
        axes.tick_params(labelsize=8)
        axes.text(-0.02, 0.5, name, ha="right", va="center", transform=axes.transAxes)
        verdict = f"q = {row['q']:.2g}\n{row['test']}"
        axes.text(1.01, 0.5, verdict, va="center", size=8, transform=axes.transAxes)
    legend = figure.legend(marks, [""] * count, loc="upper right", ncols=3, frameon=False)
    for text, name in zip(legend.get_texts(), means.classes, strict=True):
        text.set_text(label(name))


def _scatters(means: LabelledRows, tested: pd.DataFrame, figure: Figure) -> None:
    top = tested.head(MOST_SCATTERS)
    figure.set_size_inches(9, 3)
    panels = figure.subplots(1, len(top), squeeze=False)[0]
    for axes, name, title, q, rho in zip(
        panels, top["feature"], labels(top["feature"]), top["q"], top["effect_size"], strict=True
    ):
        values = means.values[:, means.names == name]
        axes.set_ylabel(label(means.units.get(name, "")))
        if means.times is None:
            axes.plot(means.label, values, "o", alpha=0.6, mew=0)
            axes.set_title(f"{title}\nrho = {rho:.2f}, q = {q:.2g}", size=8)
            axes.set_xlabel("Label")
        else:
            durations, happened = means.times[:, 0], means.times[:, 1] == 1
            axes.plot(durations[~happened], values[~happened], "+", color=GREY)
            axes.plot(durations[happened], values[happened], "o", alpha=0.6, mew=0)
            axes.set_title(f"{title}\nlog hazard ratio = {rho:.2f}, q = {q:.2g}", size=8)
            axes.set_xlabel("Duration (+ is censored)")


def _matrix(
    scores: pd.DataFrame, rows: list[str | float], channels: list[str], figure: Figure
) -> None:
    named = scores.shape[1] <= MOST_NAMED
    figure.set_size_inches(9, min(2 + 0.09 * len(scores), 6) + 1.8 * named)
    axes = figure.subplots()
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    picture = axes.imshow(scores, colours, aspect="auto", vmin=-Z_LIMIT, vmax=Z_LIMIT)
    picture.set_interpolation("nearest")
    figure.colorbar(picture, label="z-score", extend="both", fraction=0.03, pad=0.015)
    top = axes.secondary_xaxis("top")
    for axis, names, rule in (
        (top.xaxis, channels, axes.axvline),
        (axes.yaxis, rows, axes.axhline),
    ):
        if isinstance(names[0], float):
            at = np.linspace(0, len(names) - 1, 5).astype(int)
            axis.set_ticks(at, [f"{names[each]:.3g}" for each in at])
            continue
        first = starts(pd.factorize(np.array(names))[0])
        step = -(-len(first) // MOST_BANDS)
        middles = (first + np.append(first[1:], len(names)) - 1) / 2
        axis.set_ticks(middles[::step], [label(str(names[each])) for each in first[::step]])
        for edge in first[1:] if step == 1 else ():
            rule(edge - 0.5, color=INK, linewidth=1)
    if len(set(channels)) * max(map(len, channels)) > 80:
        top.tick_params(labelrotation=90, labelsize=8)
        figure.set_figheight(figure.get_figheight() + 0.8 * room_for(map(label, set(channels))))
    shown = [name.replace("\n", "") for name in labels(scores.columns)] if named else []
    figure.set_figheight(figure.get_figheight() + 0.055 * max([0, *(len(n) - 40 for n in shown)]))
    axes.set_xticks(range(len(shown)), shown, rotation=90, size=7)
