"""The sections that analyses add to the report."""

import re
from collections.abc import Sequence

from markupsafe import Markup, escape

from fusion.interfaces import Analysis, RecallsSections, ReportSection
from fusion.registry import BUILT_IN, catalogue, create
from fusion.results.record import RunData


def standard_analyses(skipped: Sequence[str] | None = None) -> list[Analysis]:
    """Return the built-in analyses that a run has unless they are `skipped`."""
    return [
        create(Analysis, each.name)
        for each in catalogue().listings
        if (each.kind, each.source, each.runs) == ("analysis", BUILT_IN, "always")
        and each.name not in (skipped or ())
    ]


def sections_of(record: RunData) -> Sequence[ReportSection]:
    """Return the run's stored sections, or make those of a run from before they were stored."""
    if record.sections is not None:
        return record.sections
    able = [each for each in standard_analyses() if isinstance(each, RecallsSections)]
    return [section for each in able for section in each.recall_sections(record)]


def render_markup(text: str) -> Markup:
    """Escape the text, and then set off what is in double asterisks or backticks."""
    html = re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", str(escape(text)))
    return Markup(re.sub(r"`([^`<]+)`", r"<code>\1</code>", html))


def render_commands(text: str) -> Markup:
    """Escape text that holds users' names, and set off only the commands and settings in it."""
    return Markup(re.sub(r"`([\w. ()-]+)`", r"<code>\1</code>", str(escape(text))))
