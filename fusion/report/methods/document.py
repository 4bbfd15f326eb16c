"""A run's methods and reporting checklists, for the report, for `methods.md` and for Python."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from fusion.interfaces.analysis_hooks import FillsChecklists
from fusion.report.methods.paragraphs import comparison_paragraphs
from fusion.report.methods.settings import all_settings
from fusion.report.methods.software import versions
from fusion.report.sections.analyses import standard_analyses
from fusion.results.record import RunData

_MARKUP = re.compile(r"[\\`*<>\[\]|&$~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True, eq=False, repr=False)
class Methods:
    """What was run, in words for a paper.

    Attributes
    ----------
    paragraphs : dict of str to str
        A paragraph for each topic.
    entries : DataFrame
        Each entry that was used: `kind`, `name`, `applies_to`, `settings` and `source`.
    versions : dict of str to str
        The versions of Python and of the packages.
    inputs : DataFrame
        Each input's `sha256`, `kind` and `name`.
    guidelines : list of (str, str, DataFrame)
        Each guideline's name, a line that cites it and counts its items, and its checklist.
    caution : str
        What to keep in mind when reading the checklists.
    title : str
        The title of the study.
    """

    paragraphs: dict[str, str]
    entries: pd.DataFrame
    versions: dict[str, str]
    inputs: pd.DataFrame
    guidelines: list[tuple[str, str, pd.DataFrame]]
    caution: str
    title: str

    @property
    def text(self) -> str:
        """The paragraphs as one text."""
        return "\n\n".join(self.paragraphs.values())

    @property
    def checklist(self) -> pd.DataFrame:
        """Every guideline's items in one table: `guideline`, `item`, `topic`, `status`, `note`."""
        rows = [(name, *row) for name, _, table in self.guidelines for row in table.to_numpy()]
        return pd.DataFrame(rows, columns=["guideline", "item", "topic", "status", "note"])

    def markdown(self) -> str:
        """Return the text of `methods.md`."""
        parts = [as_markdown(self.paragraphs, self.title).rstrip()]
        parts += ["## Settings", _table(self.entries)]
        parts += ["## Versions", _escape(versions(self.versions)) + "."]
        if self.guidelines:
            parts += ["## Reporting checklists", self.caution]
        for name, about, table in self.guidelines:
            parts += [f"### {name}", about, _table(table)]
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        return self.text


def methods_of(record: RunData) -> Methods:
    """Write the methods of a run, with the checklists that its analyses fill in."""
    made = record.provenance
    skipped = record.study.compare.skipped_analyses if record.study else None
    checkers = [each for each in standard_analyses(skipped) if isinstance(each, FillsChecklists)]
    entries = [(e.kind, e.name, e.scope, all_settings(e), e.source) for e in made.entries]
    return Methods(
        paragraphs=comparison_paragraphs(record, made),
        guidelines=[table for each in checkers for table in each.fill_checklists(record)],
        caution=" ".join(each.caution for each in checkers),
        entries=pd.DataFrame(entries, columns=["kind", "name", "applies_to", "settings", "source"]),
        versions=made.software | made.installed,
        inputs=pd.DataFrame(made.inputs, columns=["sha256", "kind", "name"]),
        title=record.summary["title"] or "",
    )


def as_markdown(paragraphs: Mapping[str, str], title: str) -> str:
    """Return the paragraphs under the title, which may be the only sign of a simulated cohort."""
    parts = ["# Methods", f"Study: {_escape(title)}"] if title else ["# Methods"]
    parts += [f"**{topic}.** {_escape(text)}" for topic, text in paragraphs.items()]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    """Escape the text, so that Markdown shows names with underscores or asterisks as they are."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _table(frame: pd.DataFrame) -> str:
    header = [str(name).replace("_", " ").capitalize() for name in frame]
    rows = [header, ["---"] * len(header), *frame.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(_escape(str(cell)) for cell in row)} |" for row in rows)
