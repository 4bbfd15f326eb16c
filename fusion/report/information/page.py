"""Writes the information report: `report.html` and its figures."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusion import __version__
from fusion.analysis.information.measures import Content
from fusion.report.drawing.style import COLOURS, GREY, INK, Chart, label
from fusion.report.figures.catalogue import written
from fusion.report.information import wording
from fusion.report.methods.document import as_markdown
from fusion.report.page import environment
from fusion.results.information import InformationResult


def write_report(measured: InformationResult, folder: Path) -> None:
    figures, sections = written(charts(measured), folder), []
    for file, ((name, extractor), content) in zip(figures, measured.contents.items(), strict=True):
        rows, pairs = (each.to_dict("records") for each in (content.table, content.redundancy))
        sections.append(
            {"name": name, "extractor": extractor, "file": file, "rows": rows, "pairs": pairs}
        )
    page = environment().get_template("information.html")
    text = page.render(
        about=measured.about,
        findings=wording.findings(measured.contents, measured.about["metrics"][0]),
        sections=sections,
        figures=figures,
        methods=measured.methods,
        definitions=measured.definitions,
        explanations=measured.explanations,
        words=wording,
        version=__version__,
    )
    (folder / "report.html").write_text(text, encoding="utf-8", newline="\n")
    if measured.methods:
        text = as_markdown(measured.methods, measured.about["title"])
        (folder / "methods.md").write_text(text, encoding="utf-8", newline="\n")


def charts(measured: InformationResult) -> dict[str, Chart]:
    """Return one chart for each comparison and extractor."""
    metrics = measured.about["metrics"]
    return {
        f"information_{number}": Chart(_curves(content), partial(_draw, content, metrics))
        for number, content in enumerate(measured.contents.values(), 1)
    }


def _curves(content: Content) -> pd.DataFrame:
    table = content.table
    drawn = dict.fromkeys([*table.loc[table["base"] == "", "views"], table["views"].iloc[-1]])
    parts = []
    for name in drawn:
        total = content.spectra[name].cumsum()
        columns = {"components": np.arange(len(total)) + 1, "cumulative_variance": total}
        parts.append(pd.DataFrame({"views": name, **columns, "fit": content.fits.get(name)}))
    return pd.concat(parts)


def _draw(content: Content, metrics: Sequence[str], figure: Figure) -> None:
    """Draw the cumulative variance of each view, and of all views together."""
    table = content.table
    singles = table.loc[table["base"] == "", "views"].tolist()
    colours = {name: COLOURS[at % len(COLOURS)] for at, name in enumerate(singles)}
    colours.setdefault(table["views"].iloc[-1], INK)
    curves = figure.add_subplot(1, 2, 1) if len(metrics) > 2 else figure.add_subplot()
    lines = []
    for at, (name, colour) in enumerate(colours.items()):
        total = content.spectra[name].cumsum()
        ranks = np.arange(len(total)) + 1
        style = "--" if len(COLOURS) <= at < len(singles) else "-"
        lines += curves.plot(ranks, total, style, color=colour)
        if name in content.fits:
            curves.plot(ranks, content.fits[name], ":", color=colour, linewidth=1)
    curves.axhline(0.95, color=GREY, linewidth=0.8)
    curves.set(xscale="log", ylim=(0, 1.02), xlabel="Components", ylabel="Cumulative variance")
    curves.xaxis.set_major_formatter("{x:g}")
    curves.tick_params(which="minor", labelbottom=False)
    legend = curves.legend(lines, ["name"] * len(lines), frameon=False, loc="lower right")
    for text, name in zip(legend.get_texts(), colours, strict=True):
        text.set_text(label(name, 28) if name in singles else "all together")
    if len(metrics) > 2:
        values = table.set_index("views").loc[list(colours), list(metrics)].to_numpy(float)
        _radar(figure.add_subplot(1, 2, 2, polar=True), values, metrics, list(colours.values()))


def _radar(axes: Axes, values: np.ndarray, metrics: Sequence[str], colours: Sequence[str]) -> None:
    """Draw the metrics on spokes that run from 0 to their highest value.

    A metric with negative values is taken to be a logarithm, and is exponentiated first.
    """
    values = np.where((values < 0).any(axis=0), np.exp(np.minimum(values, 50)), values)
    values = np.nan_to_num(values)
    radii = values / np.maximum(values.max(axis=0), 1e-12)
    angles = np.pi / 4 + np.linspace(0, 2 * np.pi, len(metrics), endpoint=False)
    for radius, colour in zip(radii, colours, strict=True):
        axes.plot([*angles, angles[0]], [*radius, radius[0]], color=colour, marker="o", ms=3)
    axes.set_xticks(angles % (2 * np.pi), [label(name, 20) for name in metrics])
    axes.set_yticks([0.25, 0.5, 0.75, 1], [])
    axes.set_ylim(0, 1.05)
    axes.tick_params(axis="x", pad=16)
