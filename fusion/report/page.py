"""Writes `report.html`, and the part of it that a notebook shows."""

import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from hashlib import sha256
from math import inf
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fusion.interfaces.analysis import ReportSection, format_cell
from fusion.report import wording
from fusion.report.drawing.render_exhibits import describe_failed_exhibit
from fusion.report.drawing.style import WIDTH
from fusion.report.figures.catalogue import charts, written
from fusion.report.methods.document import methods_of
from fusion.report.opening.story import story_of
from fusion.report.sections import (
    acquisition,
    added_value,
    candidates,
    misclassified,
    predictions,
    reference,
    selectors,
    simple_measures,
)
from fusion.report.sections.analyses import render_commands, render_markup, sections_of
from fusion.report.sections.bar_axis import Scale
from fusion.report.survival import tables as survival_tables
from fusion.report.survival import wording as survival_wording
from fusion.report.survival.risk_groups import risk_groups
from fusion.results.record import Explanation, RunData
from fusion.spelling import capitalise

LARGEST_SVG = 150_000
"""In bytes. The page holds the PNG of a figure whose SVG is larger than both."""


def write_report(record: RunData, folder: Path) -> None:
    """Write `report.html`, `methods.md` and `figures/` into `folder`."""
    figures = written(charts(record), folder)
    singles, combinations = candidates.leaders(record)
    page = environment().get_template("report.html")
    sections = sections_of(record)
    blocks = [block for section in sections for block in section.blocks]
    placed = [block["name"] for block in blocks if block["kind"] == "exhibit"]
    by_chapter: dict[str, list[Markup]] = {}
    for section in sections:
        by_chapter.setdefault(section.chapter, []).append(_render_section(section, record))
    thumbnails = record.explanations.get(misclassified.NAME)
    if thumbnails and thumbnails.title == misclassified.TITLE:
        placed.append(misclassified.NAME)
    else:  # An analysis may have given its own exhibit that name.
        thumbnails = None
    methods, story = methods_of(record), story_of(record)
    text = page.render(
        story=story,
        terms=story.terms,
        methods=methods,
        summary=record.summary,
        figures=figures,
        thumbnails=thumbnails,
        mistakes=misclassified.ranked(record.predictions),
        explanations=record.explanations,
        placed=placed,
        sections=by_chapter,
        singles=singles,
        combinations=combinations,
        ranking=candidates.ranking(record),
        size_ties=candidates.ties_by_size(record),
        paths=candidates.paths(record.summary),
        confusion=predictions.confusion(record),
        view_confusions=predictions.view_confusions(record, singles),
        risks=risk_groups(record),
        by_model=selectors.by_model(record),
        failures=candidates.failures(record.summary),
    )
    (folder / "report.html").write_text(text, encoding="utf-8", newline="\n")
    (folder / "methods.md").write_text(methods.markdown(), encoding="utf-8", newline="\n")


def _render_section(section: ReportSection, record: RunData) -> Markup:
    """Render a section by itself, so that one that cannot be drawn does not cost the run."""
    template = environment().get_template("section.html")
    try:
        return Markup(template.render(section=section, explanations=record.explanations))
    except Exception as error:
        told = replace(section, blocks=()).text(describe_failed_exhibit(error))
        return Markup(template.render(section=told))


def for_notebook(record: RunData) -> str:
    """Return the answers and the leading sets of views, as a fragment of HTML."""
    singles, combinations = candidates.leaders(record)
    fragment = environment().get_template("notebook.html")
    leaders = combinations[:5] + singles[:10]
    return fragment.render(summary=record.summary, story=story_of(record), leaders=leaders)


@cache
def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("fusion.report"),
        autoescape=True,
        optimized=False,  # Each template runs once, so compiling is most of its cost.
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(wording=wording, acquisition=acquisition, Scale=Scale)
    templates.globals.update(simple_measures=simple_measures)
    templates.filters.update(upper_first=capitalise)
    templates.globals.update(added_value=added_value, reference=reference)
    templates.globals.update(survival_wording=survival_wording, survival_tables=survival_tables)
    templates.filters.update(largest_first=_largest_first, metric_name=wording.metric_name)
    templates.filters.update(commands=render_commands)
    templates.filters.update(data_uri=_data_uri, digest=_digest, inches=_inches)
    templates.filters.update(
        markup=render_markup, cell=format_cell, format_count=predictions.format_count
    )
    return templates


def _largest_first(rows: Iterable[Any], column: str | int) -> list[Any]:
    """Sort rows by a column, largest first. Rows without a value come last."""
    return sorted(rows, key=lambda row: inf if row[column] is None else -row[column])


def _data_uri(figure: Explanation) -> str:
    """Return a figure as an image, which keeps its styles and ids apart from the page's."""
    image, kind = figure.png or b"", "png"
    if figure.svg and len(figure.svg) < max(len(image), LARGEST_SVG):
        image, kind = figure.svg, "svg+xml"
    return f"data:image/{kind};base64,{b64encode(image).decode()}"


def _inches(figure: Explanation) -> float:
    """Return the width at which a figure was drawn."""
    points = re.search(rb'<svg [^>]*?width="([\d.]+)pt"', figure.svg or b"")
    return round(float(points[1]) / 72, 1) if points else WIDTH


def _digest(script: str) -> str:
    """Return the hash by which the page's policy allows its one script, and no other."""
    return b64encode(sha256(script.encode()).digest()).decode()
