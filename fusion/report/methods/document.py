"""A run's methods and reporting checklists, for the report, for `methods.md` and for Python."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from fusion.report.methods import checklist_items
from fusion.report.methods import paragraphs as methods_wording
from fusion.report.methods.settings import all_settings
from fusion.results.record import RunData

_MARKUP = re.compile(r"[\\`*<>\[\]|&$~]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True, eq=False, repr=False)
class Methods:
    """What was run, in words for a paper."""

    paragraphs: dict[str, str]
    """By topic."""
    checklist: pd.DataFrame
    """For each item of METRICS and CLEAR: `guideline`, `item`, `topic`, `status` and `note`."""
    entries: pd.DataFrame
    """Each entry that was used: `kind`, `name`, `applies_to`, `settings` and `source`."""
    versions: dict[str, str]
    inputs: pd.DataFrame
    """`sha256`, `kind` and `name`."""
    caution: str = checklist_items.CAUTION
    title: str = ""

    @property
    def text(self) -> str:
        return "\n\n".join(self.paragraphs.values())

    @property
    def guidelines(self) -> list[tuple[str, str, pd.DataFrame]]:
        """Each one's name, a line that cites it and counts its items, and its table."""
        return [
            (name, checklist_items.tally(name, table), table.drop(columns="guideline"))
            for name in checklist_items.SOURCES
            for table in [self.checklist[self.checklist["guideline"] == name]]
        ]

    def markdown(self) -> str:
        """The text of `methods.md`."""
        parts = [as_markdown(self.paragraphs, self.title).rstrip()]
        parts += ["## Settings", _table(self.entries)]
        parts += ["## Versions", _plain(methods_wording.versions(self.versions)) + "."]
        parts += ["## Reporting checklists", self.caution]
        for name, about, table in self.guidelines:
            parts += [f"### {name}", about, _table(table)]
        return "\n\n".join(parts) + "\n"

    def __repr__(self) -> str:
        return self.text


def methods_of(record: RunData) -> Methods:
    made = record.provenance
    entries = [(e.kind, e.name, e.scope, all_settings(e), e.source) for e in made.entries]
    return Methods(
        paragraphs=methods_wording.paragraphs(record, made),
        checklist=checklist_items.checklist(record, made),
        entries=pd.DataFrame(entries, columns=["kind", "name", "applies_to", "settings", "source"]),
        versions=made.software | made.installed,
        inputs=pd.DataFrame(made.inputs, columns=["sha256", "kind", "name"]),
        title=record.summary["title"] or "",
    )


def as_markdown(paragraphs: Mapping[str, str], title: str) -> str:
    """The title stays with the text, since it may be all that says that a cohort is simulated."""
    parts = ["# Methods", *[f"Study: {_plain(title)}"] * bool(title)]
    parts += [f"**{topic}.** {_plain(text)}" for topic, text in paragraphs.items()]
    return "\n\n".join(parts) + "\n"


def _plain(text: str) -> str:
    """Users' names stay text, whatever they mean in Markdown."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _table(frame: pd.DataFrame) -> str:
    header = [str(name).replace("_", " ").capitalize() for name in frame]
    rows = [header, ["---"] * len(header), *frame.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(_plain(str(cell)) for cell in row)} |" for row in rows)
